"""Text to lay over video, in any script."""

import logging
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from anyascii import anyascii
from matplotlib.font_manager import findSystemFonts
from matplotlib.ft2font import FT2Font
from PIL import Image as Plot
from PIL import ImageDraw, ImageFont, features

from ddray.arrays import Image
from ddray.wording import printable

log = logging.getLogger(__name__)

OWN_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
PAPER_RGB, INK_RGB = (20, 20, 20), (255, 255, 255)


def caption(action: str, confidence: float | None, height: int, most_width: int) -> Image:
    """Return the action and its confidence on a dark strip. A name that does not fit loses its middle."""
    size, margin = round(0.65 * height), height // 4
    name, font_path = _drawable(action)
    font, figures_font = ImageFont.truetype(font_path, size), ImageFont.truetype(OWN_FONT, size)
    # Drawn apart, since the name may run from right to left, in a font without figures.
    figures = "" if confidence is None else f"  {confidence:.0%}"
    around = 2 * margin + figures_font.getlength(figures)
    name = _shortened(name, font, most_width - around)
    strip = Plot.new("RGB", (min(most_width, round(font.getlength(name) + around)), height), PAPER_RGB)
    draw, baseline = ImageDraw.Draw(strip), round(0.73 * height)
    draw.text((margin, baseline), name, INK_RGB, font, anchor="ls")
    draw.text((strip.width - margin, baseline), figures, INK_RGB, figures_font, anchor="rs")
    return np.asarray(strip)


@cache
def _drawable(action: str) -> tuple[str, str]:
    """Return the text and a font that has all its characters."""
    text = unicodedata.normalize("NFC", printable(action))
    if features.check("raqm") or not any(map(_needs_shaping, text)):
        for path in _fonts():
            if _covers(path, text):
                return text, path
    spelt = anyascii(text) or ascii(text)
    log.warning('"%s" is shown as "%s". To draw it, install FriBiDi and a font for it, such as Noto.', text, spelt)
    return spelt, OWN_FONT


def _needs_shaping(character: str) -> bool:
    return unicodedata.bidirectional(character) in ("R", "AL") or unicodedata.category(character).startswith("M")


def _fonts() -> Iterator[str]:
    """Plain styles come before bold and italic ones, whose names are longer."""
    yield OWN_FONT
    yield from sorted(findSystemFonts(), key=lambda path: ("regular" not in path.lower(), len(path), path))


def _covers(path: str, text: str) -> bool:
    try:
        font = FT2Font(path)
    except OSError, RuntimeError:
        return False
    is_placeholder = "lastresort" in font.family_name.lower().replace(" ", "")  # It has a box for every character.
    visible = (character for character in text if unicodedata.category(character) != "Cf")
    return font.scalable and not is_placeholder and all(font.get_char_index(ord(each)) for each in visible)


def _shortened(text: str, font: ImageFont.FreeTypeFont, width: float) -> str:
    shown, half = text, len(text) // 2
    while font.getlength(shown) > width and half > 1:
        half -= 1
        shown = f"{text[:half]}…{text[-half:]}"
    return shown
