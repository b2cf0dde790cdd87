"""Columns that look like a span. Ignoring one would quietly make each row a whole recording."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import filterfalse, permutations

from ddray.datasets.table import Sheet, plain

_STARTS, _ENDS = ("start", "begin", "onset"), ("end", "stop", "offset")
_SECONDS = [f"{time}{unit}" for time in ("_", "_time_") for unit in ("s", "sec", "secs", "seconds")]
IN_SECONDS = {
    name: (*(edge + unit for edge in edges for unit in _SECONDS), f"temporal_segment_{edges[0]}")
    for name, edges in (("start_s", _STARTS), ("end_s", _ENDS))
}
"""The headings that leave no doubt about their unit. The last is the VGG Image Annotator's."""

_EDGE = "start|begin|end|stop|finish|from|to|onset|offset"
_UNIT = "t|time|timestamp|frame|idx|index|in|s|ss|sec|secs|seconds|ms|msec|min|mm|hh"
_SURELY_AN_EDGE = re.compile(f"({_UNIT}){{0,3}}({_EDGE}|firstframe|lastframe)({_UNIT}){{0,5}}")
_EDGE_WORD = re.compile(
    rf"[tf]?(start|begin|end|stop|finish|onset|beg|started|starts|starting|beginning|ended|ends|ending|stopped|finished)"
    rf"({_UNIT})*\d?|(in|out)point|tmin|tmax|anfang|beginn|ende|d[ée]but|in[ií]cio|inizio"
    r"|(?!re)\w+(start|begin)\w*|(clip|seg|segment|event|action|span|video)(end|stop)\w*"
    r"|(start|anfangs|end)zeit|начало|конец|.*(开始|结束|起始|终止|開始|終了|시작|종료).*"
)
_EVERYDAY_WORD = re.compile(rf"[tf]?(from|to|offset|until|till)({_UNIT})*\d?|in|out|t[012]|von|bis|fin|fine|fim")
"""It names an edge in `clip_in`, or beside its opposite, and none in `phone_in_hand`."""
_SPAN_WORD = re.compile(f"({_UNIT})+|clip|seg|segment|event|action|activity|label|span|video|mark|point|cut|tc")
_FRAME_EDGE = re.compile(r"(first|last|initial|final|min|max)(frame|time)|(frame|time)(first|last|min|max|[012])$")
_LENGTH_WORD = re.compile(f"(duration|dur|length|len|nframes)({_UNIT})*")
_RANGE_WORD = re.compile(r"(segment|span|interval|range|window|period|temporal|time|timestamp|timecode|frame|second)s?")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[^\W_][^\W_A-Z]*")
_TIME = r"-?\d[\d:.,]*(?:e[-+]?\d+)? ?(?:ms|s|sec|[AP]M)?"
_ONE_TIME = re.compile(rf"(?:\d{{4}}-\d\d-\d\d[ T])?{_TIME}", re.IGNORECASE)
_TWO_TIMES = re.compile(rf"[\[(]*{_TIME}(?: ?(?:-+>?|[–~;]|to|\.\.) ?|, ){_TIME}[\])]*|[\[(]+{_TIME},{_TIME}[\])]+")
_EARLY_TIME = re.compile(r"0?0:\d\d")
"""A time into a recording starts so, and a time of day hardly ever."""
_ABOUT_TIME = "(?:t|f|time|timestamp|frame|frm|sec|ms|clip|seg|segment|span)"
_PLAIN_EDGES = (("s", "e"), ("first", "last"), ("on", "off"), ("enter", "exit"), ("entry", "exit"))
_SHORT_EDGES = (("min", "max"), ("0", "1"), ("1", "2"), ("a", "b"))
"""These are edges only beside a word about time."""
_SAMPLED_ROWS, _MAX_COLUMNS = 100, 100
_MOMENT = re.compile(r"(t|time|timestamp|frame|position|pos|seek)(s|sec|seconds|ms)?(?<!frames)")


def doubtful_spans(table: Sheet, mapped: Collection[str]) -> list[str]:
    """Return the headings that seem to give the span of a row, and cannot be read as they are."""
    edges = {"start_s", "end_s", "duration"}.intersection(table.columns)
    open_rows = [row for _, row in table if sum(bool(row[name]) for name in edges) < 2] if table.other_columns else []
    subjects = Counter(map(_subject, table.other_columns))
    unread = [
        heading
        for heading in table.other_columns
        if _is_like_a_span(heading, [row[heading] for row in open_rows if row[heading]], len(edges) == 1, subjects)
    ]
    return list(dict.fromkeys([*_unpaired(table, mapped), *unread, *_pairs(table.other_columns, open_rows)]))


def _pairs(headings: Sequence[str], rows: Sequence[Mapping[str, str]]) -> Iterator[str]:
    """Yield the headings that look like a span only beside each other."""
    sample = rows[:_SAMPLED_ROWS]
    cells = {heading: [row[heading] for row in sample if row[heading]] for heading in headings[:_MAX_COLUMNS]}
    times = [heading for heading, own in cells.items() if own and all(re.fullmatch(_TIME, cell) for cell in own)]
    early = [heading for heading in times if any(map(_EARLY_TIME.match, cells[heading]))]
    for first, second in permutations(times, 2):
        one, other = plain(first), plain(second)
        is_time_of_day = first not in early and ":" in cells[first][0]
        is_start_and_length = _MOMENT.fullmatch(one) and not is_time_of_day and _LENGTH_WORD.fullmatch(other)
        if is_start_and_length or {first, second} <= {*early} or _are_opposites(one, other):
            yield from (first, second)


def _are_opposites(one: str, other: str) -> bool:
    """Such as `ts` and `te`, `sframe` and `eframe`, or `segment_0` and `segment_1`."""
    for start, end in _PLAIN_EDGES + _SHORT_EDGES:
        match = re.fullmatch(f"({_ABOUT_TIME}?){start}({_ABOUT_TIME}?)", one)
        if match and other == match[1] + end + match[2] and (any(match.groups()) or (start, end) in _PLAIN_EDGES):
            return True
    return False


def _unpaired(table: Sheet, mapped: Collection[str]) -> list[str]:
    """Alone, `stops` may be a count. An offset ends an onset, but elsewhere it is a start or a delay."""
    start, end = (table.columns.get(name, "") for name in IN_SECONDS)
    is_pair = bool(start and (end or "duration" in table.columns)) and (
        start.startswith("onset") or "offset" not in end
    )
    return [] if is_pair else [each for each in (start, end) if each not in ("", *IN_SECONDS, *mapped)]


def _words(heading: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(heading)]


def _subject(heading: str) -> tuple[str, ...] | None:
    """Return what a heading says besides an everyday word for an edge, if it has one."""
    rest = tuple(filterfalse(_EVERYDAY_WORD.fullmatch, words := _words(heading)))
    return rest if len(rest) < len(words) else None


def _is_like_a_span(
    heading: str, cells: list[str], has_one_edge: bool, subjects: Counter[tuple[str, ...] | None]
) -> bool:
    words, subject = _words(heading), _subject(heading)
    is_edge = (
        any(map(_EDGE_WORD.fullmatch, words))
        or _FRAME_EDGE.search(plain(heading))
        or (subject is not None and (subjects[subject] > 1 or all(map(_SPAN_WORD.fullmatch, subject))))
    )
    is_length = has_one_edge and any(map(_LENGTH_WORD.fullmatch, words))  # Alone, a length is the whole clip's.
    if cells and _SURELY_AN_EDGE.fullmatch(plain(heading)):
        return True
    if (is_edge or is_length) and any(map(_ONE_TIME.fullmatch, cells)):
        return True
    if any(_EARLY_TIME.match(cell) and _TWO_TIMES.fullmatch(cell) for cell in cells):
        return True
    return bool(is_edge or any(map(_RANGE_WORD.fullmatch, words))) and any(map(_TWO_TIMES.fullmatch, cells))
