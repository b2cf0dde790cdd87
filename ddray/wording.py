"""Pieces of messages and reports: values as the text that a reader sees."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

MAX_NAMED = 5
MAX_QUOTED_LENGTH = 200

MISSING = "-"
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji need them


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= MAX_QUOTED_LENGTH else f'"{text[:MAX_QUOTED_LENGTH]}…"'


def some_of(names: Sequence[str]) -> str:
    """Return the first few of `names`, quoted, and how many more there are."""
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(map(quoted, names[:MAX_NAMED])) + more


def printable(text: str) -> str:
    r"""Spell out, as `\u001b`, each character that would steer a terminal, break a line or turn the text around."""
    if text.isprintable():
        return text
    return "".join(character if _is_shown(character) else _spell(character) for character in text)


def percent(share: float | None, decimals: int = 1) -> str:
    return MISSING if share is None else f"{share:.{decimals}%}"


def setting_name(name: str) -> str:
    return name.replace("_", " ")


def setting_value(value: Any) -> str:
    if isinstance(value, list):
        return "/".join(map(setting_value, value))
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value is None else str(value)


def describe_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{setting_name(name)} {setting_value(value)}" for name, value in settings.items()) or MISSING


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _is_shown(character: str) -> bool:
    return character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs"


def _spell(character: str) -> str:
    return "\\u007f" if character == "\x7f" else json.dumps(character)[1:-1]
