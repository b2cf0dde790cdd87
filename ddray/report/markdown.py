"""A document as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from ddray.report.document import Document
from ddray.report.table import Table

# Inline markup, what makes a bare address a link, and what starts a block at the start of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#@]|:(?=\S)|(?<=www)\.|^[-+=](?![\d.]|$)")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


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
