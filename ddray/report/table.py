"""A table of finished text, which each format only lays out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ddray.wording import printable


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str
    words: tuple[int, ...]
    """The columns of words, which may wrap. The rest hold figures, and are aligned to the right."""

    def columns(self, chosen: Sequence[int]) -> Table:
        return replace(
            self,
            header=[self.header[column] for column in chosen],
            rows=[[row[column] for column in chosen] for row in self.rows],
            words=tuple(index for index, column in enumerate(chosen) if column in self.words),
        )


def table(
    title: str, header: Iterable[str], rows: Iterable[Iterable[object]], note: str = "", words: tuple[int, ...] = (0,)
) -> Table:
    """Build a table in which no cell holds a control character."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    return Table(printable(title), [printable(name) for name in header], cells, printable(note), words)


def counts_table(counts: pa.Table) -> Table:
    clips = {(row["performer"], row["action"]): row["clips"] for row in counts.to_pylist()}
    performers, actions = sorted({performer for performer, _ in clips}), sorted({action for _, action in clips})
    rows = [[action, *(clips.get((performer, action), "-") for performer in performers)] for action in actions]
    return table("Clips of each action by each performer", ["Action", *performers], rows)
