"""Pieces of messages about data sets."""

from collections.abc import Sequence

MAX_NAMED = 5
MAX_QUOTED_LENGTH = 200


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= MAX_QUOTED_LENGTH else f'"{text[:MAX_QUOTED_LENGTH]}…"'


def some_of(names: Sequence[str]) -> str:
    """Return the first few of `names`, quoted, and how many more there are."""
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(map(quoted, names[:MAX_NAMED])) + more
