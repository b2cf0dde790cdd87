"""A run as text in each format. A format imports only what it needs, so that the plain ones answer at once."""

from typing import Literal, get_args

from ddray.data.run import Run
from ddray.errors import InputError, did_you_mean
from ddray.report.data_formats import to_csv, to_json
from ddray.report.document import document_of
from ddray.report.findings import findings_of
from ddray.report.latex import to_latex
from ddray.report.markdown import to_markdown

Format = Literal["table", "json", "csv", "markdown", "latex", "html"]
FORMATS: tuple[str, ...] = get_args(Format)


def render(run: Run, format: Format = "table", frames: bool = False) -> str:
    """Return the report, ending in a line break. `frames` puts video frames, and so faces, into the HTML page."""
    if format not in FORMATS:
        raise InputError(f'"{format}" is not one of {", ".join(FORMATS)}.{did_you_mean(format, FORMATS)}')
    if frames and format != "html":
        raise InputError(f'The "{format}" format cannot show video frames. Ask for html.')
    findings = findings_of(run)
    match format:
        case "json":
            return to_json(findings)
        case "csv":
            return to_csv(findings)
        case "markdown":
            return to_markdown(document_of(findings))
        case "latex":
            return to_latex(document_of(findings))
        case "table":
            from ddray.report.terminal import to_terminal

            return to_terminal(document_of(findings, brief=True))
        case "html":
            from ddray.report.evaluation_page import to_html

            return to_html(run, findings, frames)
