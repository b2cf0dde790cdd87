"""Columns that look like a span. Ignoring one would quietly make each row a whole recording."""

import re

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
    rf"[tf]?({_EDGE}|beg|until|till|started|starts|starting|beginning|ended|ends|ending|stopped|finished)({_UNIT})*\d?"
    r"|in|out|(in|out)point|t[012]|tmin|tmax|anfang|beginn|von|bis|ende|d[ée]but|fin|in[ií]cio|inizio|fine|fim"
    r"|\w+(start|begin)\w*|(clip|seg|segment|event|action|span|video)(end|stop)\w*|.*(开始|结束|開始|終了|시작|종료).*"
)
_FRAME_EDGE = re.compile(r"(first|last|initial|final|min|max)(frame|time)|(frame|time)(first|last|min|max|[012])$")
_LENGTH_WORD = re.compile(f"(duration|dur|length|len|nframes)({_UNIT})*")
_RANGE_WORD = re.compile(r"(segment|span|interval|range|window|period|temporal|time|timestamp|timecode|frame|second)s?")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[^\W_][^\W_A-Z]*")
_TIME = r"-?\d[\d:.,]*(?:e[-+]?\d+)? ?(?:ms|s|sec|[AP]M)?"
_ONE_TIME = re.compile(rf"(?:\d{{4}}-\d\d-\d\d[ T])?{_TIME}", re.IGNORECASE)
_TWO_TIMES = re.compile(rf"[\[(]*{_TIME}(?: ?(?:-+>?|[–~;]|to) ?|, ){_TIME}[\])]*|[\[(]+{_TIME},{_TIME}[\])]+")


def unread_spans(table: Sheet) -> list[str]:
    """Return the other columns that seem to give the span of a row for which none is read in full."""
    edges = {"start_s", "end_s", "duration"}.intersection(table.columns)
    open_rows = [row for _, row in table if sum(bool(row[name]) for name in edges) < 2] if table.other_columns else []
    return [
        heading
        for heading in table.other_columns
        if _is_like_a_span(heading, [row[heading] for row in open_rows if row[heading]], has_one_edge=len(edges) == 1)
    ]


def _is_like_a_span(heading: str, cells: list[str], has_one_edge: bool) -> bool:
    words = [word.casefold() for word in _WORD.findall(heading)]
    is_edge = any(map(_EDGE_WORD.fullmatch, words)) or _FRAME_EDGE.search(plain(heading))
    is_length = has_one_edge and any(map(_LENGTH_WORD.fullmatch, words))  # Alone, a length is the whole clip's.
    if cells and _SURELY_AN_EDGE.fullmatch(plain(heading)):
        return True
    if (is_edge or is_length) and any(map(_ONE_TIME.fullmatch, cells)):
        return True
    return bool(is_edge or any(map(_RANGE_WORD.fullmatch, words))) and any(map(_TWO_TIMES.fullmatch, cells))
