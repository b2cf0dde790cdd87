"""Times as people type them."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

from dateutil.parser import parse

from ddray.errors import InputError
from ddray.wording import quoted

_DURATION = re.compile(
    r"(?:(?:(?P<hours>\d{1,4}):)?(?P<minutes>\d{1,6}):)?"
    r"(?P<seconds>(?=[.,]?\d)\d{0,12}(?:[.,]\d*)?(?:e[-+]?\d\d?)?) ?s?",
    re.IGNORECASE,
)
_CLEAR_THOUSANDS = re.compile(r"(?<=\d)(?:,(?=\d{3}\.)|\.(?=\d{3},)|[\s'](?=\d{3}))")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
_TIME_OF_DAY = re.compile(r"\d:\d\d|\d{8}[T _]\d{4}")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?")
_YEAR_FIRST = re.compile(r"^(\d{4})[-:.](\d\d)[-:.](\d\d)[ T_](\d\d)([-:._])(\d\d)\5(\d\d)")
"""As EXIF writes it, or a file's name, which can hold no colon."""
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])\d\d?[^\w:]+\d\d?[^\w:]+\d{4}")
_NAME_BEFORE_OFFSET = re.compile(r"(?:Z|UTC?|[A-Z]{2,4}T) *(?=[+-]\d\d?(?::?\d\d)?$)")
_END_OF_DAY = re.compile(r"(?<=[ T])24(?=(?::00)+(?![:.,\d]))")


def decimal_marks(times: Iterable[str], delimiter: str | None) -> str:
    """Return the marks that a table uses before decimals, which settle whether 1,500 is one and a half."""
    clear = "".join(_CLEAR_THOUSANDS.sub("", time) for time in times if time and not _MAYBE_THOUSANDS.fullmatch(time))
    return "".join(mark for mark in ".," if mark in clear) or (".," if delimiter == ";" else ".")


def parse_seconds(text: str, marks: str = ".") -> float:
    """Return the seconds in `90`, `1:30` or `0:01:30`, each with or without decimals."""
    text = unicodedata.normalize("NFKC", text)  # Asian keyboards type wide digits.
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
    return _parse_moment(text, needs_time=True)


def parse_day_or_time(text: str, is_end: bool) -> datetime:
    """Like `parse_clock_time`, but a date alone stands for the start of that day or, if `is_end`, for its end."""
    moment = _parse_moment(text, needs_time=False)
    if not is_end or _TIME_OF_DAY.search(text) or moment.date() == date.max:
        return moment
    lacks_hour = _parse_moment(text, needs_time=False, default_hour=1) != moment  # `1 Mar 2024 5pm` has one.
    return moment + timedelta(days=lacks_hour)


def clock_s(moment: datetime, time_zone: str | None) -> float:
    """Return the seconds since 1970 on a wall clock: that of `time_zone` for an aware time, else the time's own."""
    if time_zone and moment.tzinfo:
        with suppress(OverflowError):  # The year 9999 stands for never.
            moment = moment.astimezone(ZoneInfo(time_zone))
    return moment.replace(tzinfo=UTC).timestamp()


def seconds_after(moment: datetime, other: datetime) -> float:
    """Where either has no time zone, both are read off the same wall clock."""
    zone = "UTC" if moment.tzinfo and other.tzinfo else None
    return clock_s(moment, zone) - clock_s(other, zone)


def _parse_moment(text: str, needs_time: bool, default_hour: int = 0) -> datetime:
    text = _YEAR_FIRST.sub(r"\1-\2-\3 \4:\6:\7", text)
    if _ISO_TIME.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)  # dateutil would take most of the time that a long table costs.
    try:
        # dateutil would take UTC+2 for two hours behind, as POSIX does, and UTC +2 for UTC.
        tidy = _NAME_BEFORE_OFFSET.sub(" ", text.upper().replace("_", " "))
        tidy, days_on = _END_OF_DAY.subn("00", tidy)
        found = parse(tidy, default=datetime(1, 1, 1, default_hour), tzinfos=_zone)
        lacks_day = found.day == 1 and parse(tidy, default=datetime(1, 1, 2), tzinfos=_zone).day != 1
        is_whole = not lacks_day and f"{found.year:04}" in text and (not needs_time or _TIME_OF_DAY.search(text))
        moment = found + timedelta(days=days_on)
    except ValueError, ArithmeticError:
        is_whole = False
    if is_whole and not (_DAY_AND_MONTH.search(text) and found.month != found.day <= 12):
        return moment
    expected, other = (" and a time of day", "2024-03-01 08:15:00+01:00") if needs_time else ("", "2024-03-01")
    fault = "may have the day or the month first" if is_whole else f"is not a whole date{expected}"
    raise InputError(f'{quoted(text)} {fault}. Write it like "2024-03-01 08:15:00" or "{other}".')


def _zone(name: str | None, offset_s: int | None) -> Any:
    if name and offset_s is None:
        raise ValueError(f"{name} is the name of more than one zone")
    return None if offset_s is None else timezone(timedelta(seconds=offset_s))
