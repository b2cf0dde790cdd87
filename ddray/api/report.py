"""`ddray report`."""

from typing import Any

import pyarrow as pa

from ddray import storage
from ddray.data import run as runs
from ddray.data.run import Run
from ddray.evaluation.metrics import summary_table
from ddray.report import formats
from ddray.settings.home import home
from ddray.storage import PathLike


def open_run(run: Run | PathLike | None = None) -> Run:
    """Return a saved run, by default the latest."""
    if isinstance(run, Run):
        return run
    return runs.open_run(storage.absolute(run) if run else runs.latest_run_path(home()))


def summary(run: Run | PathLike | None = None) -> pa.Table:
    """Return a run's scores, with a row for each experiment and protocol."""
    return summary_table(open_run(run))


def render_report(run: Run | PathLike | None = None, format: Any = "table", frames: bool = False) -> str:
    """Return a run's report as table, json, csv, markdown, latex or html. `frames` adds video frames to the html."""
    return formats.render(open_run(run), format, frames)
