"""Times as people type them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from ddray.errors import InputError
from ddray.wording import quoted

_DURATION = re.compile(
    r"(?:(?:(?P<hours>\d{1,4}):)?(?P<minutes>\d{1,6}):)?"
    r"(?P<seconds>(?=[.,]?\d)\d{0,12}(?:[.,]\d*)?(?:e[-+]?\d\d?)?) ?s?",
    re.IGNORECASE,
)
_CLEAR_THOUSANDS = re.compile(r"(?<=\d)(?:,(?=\d{3}\.)|\.(?=\d{3},)|[\s'](?=\d{3}))")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
_CLOCK_TIME = re.compile(
    r"(\d{1,4})[./-](\d\d?)[./-](\d{1,4}),?[ T]+(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?([AP]M)? ?(?:(?:UTC|GMT)?([+-]\d\d(?::?\d\d)?)|(Z|UTC|GMT))?"
)


def decimal_marks(times: Iterable[str], delimiter: str | None) -> str:
    """Return the marks that a table uses before decimals, which settle whether 1,500 is one and a half."""
    clear = "".join(_CLEAR_THOUSANDS.sub("", time) for time in times if time and not _MAYBE_THOUSANDS.fullmatch(time))
    return "".join(mark for mark in ".," if mark in clear) or (".," if delimiter == ";" else ".")


def parse_seconds(text: str, marks: str = ".") -> float:
    """Return the seconds in `90`, `1:30` or `0:01:30`, each with or without decimals."""
    match = _DURATION.fullmatch(_CLEAR_THOUSANDS.sub("", text))
    if not match:
        raise InputError(f"{quoted(text)} is not a time into the recording. Write seconds, m:ss or h:mm:ss.")
    if (unclear := _MAYBE_THOUSANDS.fullmatch(text)) and unclear["mark"] not in marks:
        raise InputError(f'"{text}" may hold decimals or thousands. Write "{text}0" or "{re.sub("[.,]", "", text)}".')
    hours, minutes = int(match["hours"] or 0), int(match["minutes"] or 0)
    seconds = float(match["seconds"].replace(",", "."))
    if (match["minutes"] and seconds >= 60) or (match["hours"] and minutes >= 60):
        raise InputError(f'"{text}" has more than 59 minutes or seconds. Write seconds, m:ss or h:mm:ss.')
    return round(3600 * hours + 60 * minutes + seconds, 6) if match["minutes"] else seconds


def parse_clock_time(text: str) -> datetime:
    """Return a date and time of day, in its time zone if it has one. Day and month are never guessed."""
    readings = set()
    for candidate in _iso_forms(" ".join(text.upper().split())):
        with suppress(ValueError):
            readings.add(datetime.fromisoformat(candidate))
    if len(readings) == 1:
        return readings.pop()
    fault = "may have the day or the month first" if readings else "is not a date and a time of day in figures"
    raise InputError(f'{quoted(text)} {fault}. Write it like "2024-03-01 08:15:00" or "2024-03-01 08:15:00+01:00".')


def _iso_forms(text: str) -> list[str]:
    match = _CLOCK_TIME.fullmatch(text)
    if not match:
        return [text] if re.match(r"\d{8}[T _]\d{4}", text) else []
    first, second, third, hour, rest, half_day, offset, utc = match.groups("")
    if half_day:
        hour = str(int(hour) % 12 + 12 * (half_day == "PM"))
    dates = [(first, second, third)] if len(first) == 4 else [(third, first, second), (third, second, first)]
    return [f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{offset}{utc and 'Z'}" for year, month, day in dates]
