"""A document laid out for the terminal."""

from collections.abc import Iterable, Iterator
from itertools import count, zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ddray.report.document import Document
from ddray.report.table import Table

MIN_WIDTH = 80
MAX_WIDTH = 120
MIN_WORDS_WIDTH = 32
GAP = 2


def to_terminal(document: Document) -> str:
    """Return the text, with colours when standard output is a terminal."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(max(console.width, MIN_WIDTH), MAX_WIDTH)
    with console.capture() as capture:
        console.print(document.title, style="bold")
        for line in document.summary:
            console.print(line, soft_wrap=True)  # so that the path can be copied
        for warning in document.warnings:
            console.print(warning, style="bold yellow")
        for table in document.tables:
            console.print("\n" + table.title, style="bold cyan")
            for part in _parts_that_fit(table, console.width):
                console.print(_grid(part, console), soft_wrap=True)
            if table.note:
                console.print(table.note, style="dim")
        console.print("", *document.notes, sep="\n")
    return "".join(line.rstrip() + "\n" for line in capture.get().splitlines())


def _widths(table: Table) -> list[int]:
    """Of each column, when only the header wraps."""
    return [
        max(map(cell_len, [*name.split(), *(row[column] for row in table.rows)]))
        for column, name in enumerate(table.header)
    ]


def _parts_that_fit(table: Table, width: int) -> Iterator[Table]:
    """Continue a table below itself, with its first column again, where its figures would not fit."""
    widths = [min(each, MIN_WORDS_WIDTH) if index in table.words else each for index, each in enumerate(_widths(table))]
    columns = [0]
    for column in range(1, len(widths)):
        if sum(widths[each] + GAP for each in columns) + widths[column] > width:
            yield table.columns(columns)
            columns = [0]
        columns.append(column)
    yield table.columns(columns)


def _grid(table: Table, console: Console) -> str:
    """Lay the cells out. Rich's own tables would take a fifth of the time that the command has."""
    widths = _widths(table)
    for _ in range(sum(widths) + GAP * (len(widths) - 1) - console.width):
        widths[max(table.words, key=widths.__getitem__)] -= 1

    def wrapped(cell: str, width: int) -> list[str]:
        if cell_len(cell) <= width:
            return [cell]
        return [line.plain.rstrip() for line in Text(cell).wrap(console, width, overflow="fold")]

    def padded(cell: str, column: int) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if column in table.words else padding + cell

    def lines(cells: Iterable[list[str]]) -> list[str]:
        return [(" " * GAP).join(map(padded, line, count())) for line in zip_longest(*cells, fillvalue="")]

    # The header is aligned at the bottom.
    header = lines(cell[::-1] for cell in map(wrapped, table.header, widths, strict=True))[::-1]
    body = (line for row in table.rows for line in lines(map(wrapped, row, widths, strict=True)))
    return "\n".join([*header, ("-" if console.options.ascii_only else "─") * cell_len(header[0]), *body])
