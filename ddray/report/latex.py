"""A document as LaTeX tables, to `\\input` or to paste."""

import re

from ddray.report.document import Document
from ddray.report.table import Table

PREAMBLE = r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,graphicx}."
LINES_PER_TABLE = 35
LONG_CELL = 40
"""Characters. A column with a longer cell wraps."""
UPRIGHT_COLUMNS = 8

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # At the start of a row, these would be read as an argument of the line break before it.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
    }
)
_LIGATURE = re.compile(r"([-,'])(?=\1)")


def to_latex(document: Document) -> str:
    blocks = [PREAMBLE, _paragraph(" ".join([document.title + ".", *document.summary]))]
    blocks += [rf"\noindent\textbf{{{_escape(warning)}}}" for warning in document.warnings]
    blocks += map(_paragraph, document.notes)
    for table in document.tables:
        blocks += [_float(table, rows, continued=index > 0) for index, rows in enumerate(_pages(table))]
    return "\n\n".join(blocks) + "\n"


def _pages(table: Table) -> list[list[list[str]]]:
    """Split the rows, since a float cannot run over the end of a page."""
    pages: list[list[list[str]]] = []
    room = 0
    for row in table.rows:
        lines = 1 + max(map(len, row)) // LONG_CELL
        if lines > room:
            pages.append([])
            room = LINES_PER_TABLE
        pages[-1].append(row)
        room -= lines
    return pages


def _float(table: Table, rows: list[list[str]], continued: bool) -> str:
    turn = len(table.header) > UPRIGHT_COLUMNS
    header = [
        rf"\rotatebox{{90}}{{{_escape(name)}}}" if turn and column and len(name) > 2 else _escape(name)
        for column, name in enumerate(table.header)
    ]
    caption = f"{table.title} (continued)." if continued else f"{table.title}. {table.note}".strip()
    lines = [
        r"\begin{table}[!htbp]",
        r"\centering",
        rf"\caption{{{_escape(caption)}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(_column(table, column) for column in range(len(header)))}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(" & ".join(map(_breakable, row)) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _column(table: Table, column: int) -> str:
    if column not in table.words:
        return "r"
    return r"p{0.55\linewidth}" if any(len(row[column]) > LONG_CELL for row in table.rows) else "l"


def _paragraph(text: str) -> str:
    return r"\noindent " + _breakable(text)


def _breakable(text: str) -> str:
    """Escape, and let a long path wrap at its slashes."""
    return _escape(text).replace("/", r"/\allowbreak{}") if len(text) > LONG_CELL else _escape(text)


def _escape(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", text.translate(_ESCAPES))
