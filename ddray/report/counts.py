"""A data set's clips counted by performer and action."""

import pyarrow as pa

from ddray.report.table import Table, table


def counts_table(counts: pa.Table) -> Table:
    clips = {(row["performer"], row["action"]): row["clips"] for row in counts.to_pylist()}
    performers, actions = sorted({performer for performer, _ in clips}), sorted({action for _, action in clips})
    rows = [[action, *(clips.get((performer, action), "-") for performer in performers)] for action in actions]
    return table("Clips of each action by each performer", ["Action", *performers], rows)
