"""`ddray report`."""

from typing import Literal

import pyarrow as pa

from ddray import storage
from ddray.errors import InputError
from ddray.evaluation import runs
from ddray.evaluation.metrics import summary_table
from ddray.evaluation.runs import Run
from ddray.report import formats
from ddray.report.formats import ReportFormat
from ddray.settings import home
from ddray.storage import PathLike
from ddray.storage.output import Output
from ddray.wording import some_of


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


def write_figures(
    run: Run | PathLike | None,
    out: PathLike,
    format: Literal["pdf", "svg"] = "pdf",
    frames: bool = False,
    overwrite: bool = False,
) -> list[str]:
    """Write each figure of a run's HTML page as a file, and return their paths.

    Args:
        run: A run or its folder. None is the latest.
        out: The folder for the files.
        format: `pdf` or `svg`.
        frames: Whether the example clips show video frames, and so faces.
        overwrite: Whether to replace files of the same names that differ.
    """
    from ddray.report.figure_files import figure_files  # matplotlib is slow to import

    if format not in ("pdf", "svg"):
        raise InputError(f'Figures are written as "pdf" or "svg", and not as "{format}".')
    if str(out).lower().endswith((".pdf", ".svg")):
        raise InputError("Each figure is a file of its own, so --out names a folder, such as figures.")
    files = figure_files(open_run(run), format, frames)
    output = Output.claim(out, overwrite, inputs=(), files=list(files))
    contents = dict(zip(output.files, files.values(), strict=True))
    if others := [path for path in contents if storage.exists(path) and storage.read_bytes(path) != contents[path]]:
        output.refuse_to_replace(f"other figures, such as {some_of(others[:1])}")
    for path, content in contents.items():
        storage.write_bytes(path, content)
    return list(contents)
