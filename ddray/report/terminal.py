"""A document laid out for the terminal."""

from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable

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
                console.print(_grid(part))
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


def _grid(table: Table) -> RichTable:
    grid = RichTable(
        box=box.SIMPLE_HEAD,
        header_style=None,
        show_edge=False,
        pad_edge=False,
        padding=(0, GAP - 1),
        collapse_padding=True,
    )
    for column, (name, width) in enumerate(zip(table.header, _widths(table), strict=True)):
        is_words = column in table.words
        grid.add_column(name, justify="left" if is_words else "right", overflow="fold", max_width=width)
        grid.columns[-1].width = None if is_words else width  # Only words may wrap.
    for row in table.rows:
        grid.add_row(*row)
    return grid
