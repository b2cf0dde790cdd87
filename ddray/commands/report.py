"""`ddray report`."""

import pyarrow as pa

from ddray import storage
from ddray.evaluation import runs
from ddray.evaluation.metrics import summary_table
from ddray.evaluation.runs import Run
from ddray.report import formats
from ddray.report.formats import ReportFormat
from ddray.settings import home
from ddray.storage import PathLike


def open_run(run: Run | PathLike | None = None) -> Run:
    """Return a saved run.

    Args:
        run: Its folder. By default, the latest run.
    """
    if isinstance(run, Run):
        return run
    return runs.read_run(storage.absolute(run) if run else runs.latest_run_path(home()))


def summary(run: Run | PathLike | None = None) -> pa.Table:
    """Return a run's scores, with a row for each experiment and protocol.

    Args:
        run: A run or its folder. By default, the latest.
    """
    return summary_table(open_run(run))


def render_report(run: Run | PathLike | None = None, format: ReportFormat = "table", frames: bool = False) -> str:
    """Return a run's report as text.

    Args:
        run: A run or its folder. By default, the latest.
        format: `table`, `json`, `csv`, `markdown`, `latex` or `html`.
        frames: Whether the HTML page shows video frames, and so faces.
    """
    return formats.render(open_run(run), format, frames)
