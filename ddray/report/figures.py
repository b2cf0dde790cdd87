"""Matplotlib figures as pictures inside a page."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ddray.wording import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, SKY, ORANGE, GREY, INK = "#0072b2", "#56b4e9", "#e69f00", "#999999", "#222222"
LONGEST_LABEL = 40
PHOTO_DPI = 130

_STYLE = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
    "savefig.bbox": "tight",
    "svg.fonttype": "none",  # The browser draws the text, and has fonts for scripts that matplotlib lacks.
    "svg.hashsalt": "ddray",
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Plot:
    """For the `figure` macro of the templates."""

    data_uri: str


def plot[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Plot]:
    """Make a function draw in the pages' style, whatever the user's matplotlibrc says, and return a picture.

    The picture is SVG, or JPEG when the figure is rasterized, as one that holds video frames should be.
    """

    @wraps(draw)
    def draw_picture(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Plot:
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            figure, content = draw(*args, **kwargs), io.BytesIO()
            if figure.get_rasterized():
                figure.set_rasterized(False)
                figure.savefig(content, format="jpeg", dpi=PHOTO_DPI, pil_kwargs={"quality": 85})
                kind = "jpeg"
            else:
                figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
                kind = "svg+xml"
        return Plot(f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}")

    return draw_picture


def new_axes(width_inches: float, height_inches: float) -> tuple[Figure, Axes]:
    """Return axes of exactly this size. The picture grows around them to hold their labels."""
    figure = Figure((width_inches, height_inches))
    return figure, figure.add_axes((0, 0, 1, 1))


def label(text: str) -> str:
    """Return a user's text fit for an axis. A long one loses its middle, since names often differ at an end."""
    text, half = printable(text), LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
