"""A run as text in each format. A format imports only what it needs, so that the plain ones answer at once."""

import json
import re
from collections.abc import Iterable
from typing import Any, Literal, get_args

from ddray.errors import InputError, did_you_mean
from ddray.evaluation.answers import BY_PERFORMER
from ddray.evaluation.metrics import SUMMARY, Confusion
from ddray.evaluation.runs import Run
from ddray.report.document import Document, document_of
from ddray.report.findings import Findings, findings_of
from ddray.report.latex import to_latex
from ddray.report.table import Table
from ddray.storage.csv_output import csv_bytes
from ddray.wording import printable

ReportFormat = Literal["table", "json", "csv", "markdown", "latex", "html"]
FORMATS: tuple[str, ...] = get_args(ReportFormat)

CSV_FAILURES = 50
"""A spreadsheet's cell holds 32,767 characters."""
# Inline markup, what makes a bare address a link, and what starts a block at the start of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#@]|:(?=\S)|(?<=www)\.|^[-+=](?![\d.]|$)")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def render(run: Run, format: ReportFormat = "table", frames: bool = False) -> str:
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


def to_json(findings: Findings) -> str:
    return json.dumps(findings, default=vars, allow_nan=False, indent=2) + "\n"


def to_csv(findings: Findings) -> str:
    """Return one row for each experiment and protocol. What is no single value is JSON in one cell."""
    header = [*SUMMARY.names, "synthetic", "failed_clips", "chosen_settings", "confusion", "failures"]
    rows = [
        [
            *(getattr(result, name) for name in SUMMARY.names),
            findings.synthetic,
            len(findings.failures),
            _cell(findings.chosen_settings[result.experiment] if result.protocol == BY_PERFORMER else []),
            _cell(_counts_by_name(result.confusion)),
            _cell(findings.failures[:CSV_FAILURES]),
        ]
        for result in findings.results
    ]
    return csv_bytes(header, rows).decode()


def _counts_by_name(matrix: Confusion) -> dict[str, dict[str, int]]:
    return {
        action: {label: count for label, count in zip(matrix.predicted, counts, strict=True) if count}
        for action, counts in zip(matrix.actions, matrix.counts, strict=True)
    }


def _cell(value: Any) -> str:
    return printable(json.dumps(value, default=vars, allow_nan=False, ensure_ascii=False))


def to_markdown(document: Document) -> str:
    blocks = [f"# {_escape(document.title)}", _escape(" ".join(document.summary))]
    blocks += [f"**{_escape(warning)}**" for warning in document.warnings]
    for table in document.tables:
        blocks += [f"## {_escape(table.title)}", _grid(table), _escape(table.note)]
    if document.notes:
        blocks += ["## Notes", "\n".join(f"- {_escape(note)}" for note in document.notes)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _grid(table: Table) -> str:
    rule = _row(":---" if column in table.words else "---:" for column in range(len(table.header)))
    header, *rows = (_row(map(_escape, row)) for row in [table.header, *table.rows])
    return "\n".join([header, rule, *rows])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escape(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text.strip()))
