"""Matplotlib figures as pictures inside a page, or as files."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial, wraps

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ddray.wording import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, SKY, ORANGE, GREY, INK = "#0072b2", "#56b4e9", "#e69f00", "#999999", "#222222"
LONGEST_LABEL = 40
PHOTO_DPI = 130
PRINT_DPI = 300

_NO_GLYPH = re.compile("Glyph .* missing from|Matplotlib currently does not support")
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None, "Creator": None, "Producer": None}}

_STYLE = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the Type 3 fonts that are the default.
    "savefig.bbox": "tight",
    "svg.fonttype": "none",  # The browser draws the text, and has fonts for scripts that matplotlib lacks.
    "svg.hashsalt": "ddray",
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn when it is asked for, in the pages' style whatever the user's matplotlibrc says."""

    draw: Callable[[], Figure]

    @cached_property
    def data_uri(self) -> str:
        """For the templates: SVG, or JPEG when the figure is rasterized, as one that holds video frames should be."""
        with _drawing():
            figure, content = self.draw(), io.BytesIO()
            if figure.get_rasterized():
                figure.set_rasterized(False)
                figure.savefig(content, format="jpeg", dpi=PHOTO_DPI, pil_kwargs={"quality": 85})
                kind = "jpeg"
            else:
                figure.savefig(content, format="svg", metadata=_UNDATED["svg"])
                kind = "svg+xml"
        return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"

    def file(self, format: str) -> tuple[bytes, bool]:
        """Return a file with vector lines and text, and whether it can show every character of its labels."""
        with _drawing() as warned:
            figure, content = self.draw(), io.BytesIO()
            figure.set_rasterized(False)
            figure.savefig(content, format=format, dpi=PRINT_DPI, metadata=_UNDATED[format])
        return content.getvalue(), format == "svg" or not any(_NO_GLYPH.match(str(each.message)) for each in warned)


@contextmanager
def _drawing() -> Iterator[list[warnings.WarningMessage]]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as warned:
        warnings.filterwarnings("always", _NO_GLYPH.pattern)
        yield warned


def plot[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Plot]:
    @wraps(draw)
    def planned(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Plot:
        return Plot(partial(draw, *args, **kwargs))

    return planned


def new_axes(width_inches: float, height_inches: float) -> tuple[Figure, Axes]:
    """Return axes of exactly this size. The picture grows around them to hold their labels."""
    figure = Figure((width_inches, height_inches))
    return figure, figure.add_axes((0, 0, 1, 1))


def label(text: str) -> str:
    """Return a user's text fit for an axis. A long one loses its middle, since names often differ at an end."""
    text, half = printable(text), LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
