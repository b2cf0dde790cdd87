"""Findings for programs and spreadsheets, with unrounded figures."""

import json
from typing import Any

from ddray.data.csv_output import csv_bytes
from ddray.evaluation.answers import BY_PERFORMER
from ddray.evaluation.metrics import SUMMARY, Confusion
from ddray.report.findings import Findings
from ddray.report.text import printable

CSV_FAILURES = 50
"""A spreadsheet's cell holds 32,767 characters."""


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
