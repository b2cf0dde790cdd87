"""SynDD, from track 3 of the AI City Challenge: one table of timed activities for each driver."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from ddray.datasets.draft import Draft
from ddray.datasets.layouts.annotations import choose_view
from ddray.datasets.listing import stem, suffix
from ddray.datasets.recordings import video_source
from ddray.datasets.table import Sheet, plain, read_table
from ddray.datasets.times import parse_seconds
from ddray.errors import InputError
from ddray.storage import FileInfo
from ddray.video.source import VIDEO_EXTENSIONS
from ddray.wording import quoted, some_of

_FIRST = ("normal_driving", "drinking", "phone_right", "phone_left", "eating", "texting_right", "texting_left")
_MIDDLE = (
    *("reaching_behind", "control_panel", "picking_up_driver_side", "picking_up_passenger_side"),
    *("talking_to_right", "talking_to_back_seat", "yawning", "hand_on_head"),
)
ACTIONS_BY_COLUMN = {
    "Label (Primary)": (*_FIRST, *_MIDDLE, "singing_or_dancing"),  # since 2023
    "Label/Class ID": (*_FIRST, "hair_makeup", *_MIDDLE, "singing", "dancing"),  # 2022
}
COLUMNS = ("Filename", "Start Time", "End Time")
REPEATED = ("User ID", "Filename", "Camera View", *ACTIONS_BY_COLUMN)
"""The columns in which a blank repeats the cell above."""
VIEWS = {"dash": "dashboard", "rear": "rear_view", "right": "right_window"}
_USER = re.compile(r"user[\W_]*(?:id)?[\W_]*(\d+)", re.IGNORECASE)
_CLASS = re.compile(r"(?:class)?[\s_]*0*(\d{1,2})(?:\.0)?", re.IGNORECASE)


class Video(NamedTuple):
    """As a name gives it. A part that it lacks is empty."""

    driver: str
    view: str
    take: str


class _Span(NamedTuple):
    origin: str
    action: str
    start_s: float
    end_s: float


def annotation_files(files: Sequence[FileInfo]) -> list[str]:
    folders = {posixpath.dirname(file.path) for _, file in _videos(files)}
    tables = [file.path for file in files if suffix(file.path) == ".csv" and "videoids" not in plain(stem(file.path))]
    return [path for path in tables if posixpath.dirname(path) in folders or (folders and _USER.match(stem(path)))]


def read(draft: Draft, annotations: Sequence[str], files: Sequence[FileInfo]) -> None:
    folders = set(map(posixpath.dirname, annotations))
    found = sorted(_videos(files), key=lambda pair: posixpath.dirname(pair[1].path) in folders)
    videos = dict(found)  # Of a video and its cropped or smaller copies, the one beside a table stays.
    view = choose_view(draft, "SynDD", {video.view for video in videos}, "dashboard")
    if copies := [draft.relative(file.path) for video, file in found if video.view == view and videos[video] != file]:
        draft.notes.append(f"Not read, since another video has their driver, view and take: {some_of(copies)}.")
    drivers = {video.driver for video in videos}
    without_table = drivers - set(map(_driver_of, annotations))
    without_videos = []
    for path in annotations:
        with draft.collecting():
            table = _Table(draft, path, videos, drivers & {_driver_of(path)} or without_table)
            if not table.add_spans(view):
                without_videos.append(draft.relative(path))
    if without_videos:  # The videos come in several archives.
        draft.notes.append(f"Left out, since their driver's videos are not here: {some_of(without_videos)}.")
    labelled = {entry.source.path for entry in draft.entries}
    if left := sum(video.view == view and file.path not in labelled for video, file in videos.items()):
        draft.notes.append(f"Videos without labels that were left out: {left:,}. Give their folder to read them.")


class _Table:
    """Finds each row's video although its Filename may have a slip: the other cells and rows tell which is meant."""

    def __init__(self, draft: Draft, path: str, videos: Mapping[Video, FileInfo], drivers: set[str]) -> None:
        """`drivers` are those whom it may be about."""
        self._draft, self._shown, self._videos, self._drivers = draft, draft.shown(path), videos, drivers
        self._own_driver = _driver_of(path)
        headings = {"Label (Primary)": ("Label (Primary)", "Label")}
        # A row with a cell too many may name the video of the rows below it, which would else go to the one before.
        sheet = read_table(path, self._shown, COLUMNS, REPEATED, headings, is_published=True, keeps_long_rows=True)
        self._label_column = next((name for name in ACTIONS_BY_COLUMN if name in sheet.columns), "")
        if not self._label_column:
            raise InputError(f'{self._shown}: the header has neither "Label (Primary)" nor "Label/Class ID".')
        self._rows = list(_filled_down(sheet))
        named = [(_named(row["Filename"]), _view(row["Camera View"])) for _, row in self._rows]
        self._agreed = {(video.view, video.take) for video, view in named if view in (video.view, "")}
        self._takes = {video.take for video, _ in named}
        self._views_by_span: defaultdict[tuple[str, str, str], set[str]] = defaultdict(set)
        for (video, _), (_, row) in zip(named, self._rows, strict=True):
            self._views_by_span[video.take, row["Start Time"], row["End Time"]].add(video.view)

    def add_spans(self, view: str) -> bool:
        """Return whether it is about any driver whose videos are here."""
        noted, has_driver = set(), False
        last_view, last_start = "", ""
        spans: defaultdict[Video, list[_Span]] = defaultdict(list)
        for place, (number, row) in enumerate(self._rows):
            origin, named = f"{self._shown}, row {number}", _named(row["Filename"])
            candidates = self._own_driver, row["User ID"], named.driver
            if not (driver := next((each for each in candidates if each in self._drivers), None)):
                if has_driver:
                    self._draft.notes.append(f"{origin} is left out: the videos of its driver are not here.")
                continue
            start = row["Start Time"].zfill(8)
            goes_on = start > last_start
            last_view = self._view_of(row, named, last_view, goes_on)
            has_driver, last_start = True, start
            video = Video(driver, last_view, self._take_of(driver, self._take_by_times(place, named, goes_on)))
            file = self._videos.get(video)
            if file and (video, row["Filename"]) not in noted and not (named == video and _is_tidy(row["Filename"])):
                noted.add((video, row["Filename"]))
                name = posixpath.basename(file.path)
                self._draft.notes.append(f'{origin}: {quoted(row["Filename"])} is taken to mean "{name}".')
            if video.view in (view, "") and plain(row[self._label_column]) != "na":
                with self._draft.forgiving(origin):
                    span = self._span(row, origin, file)
                    spans[video].append(span)
        for video, own in spans.items():
            self._add(video, own)
        return has_driver

    def _add(self, video: Video, spans: Sequence[_Span]) -> None:
        """A driver does one thing after another, so a mistyped minute shows against the video's other spans."""
        source, strays = video_source(self._videos[video]), _out_of_order(spans)
        others = [(span.start_s, span.end_s) for span in spans if span not in strays]
        for span in spans:
            times = span.start_s, span.end_s
            with self._draft.forgiving(span.origin):
                if span in strays:
                    raise InputError("it is out of order with the rows around it, so a time must be mistyped.")
                if any(span.start_s <= start and end <= span.end_s and (start, end) != times for start, end in others):
                    raise InputError("it covers the whole of another span, so a time must be mistyped.")
                self._draft.add(source, span.origin, video.driver, span.action, times)

    def _view_of(self, row: Mapping[str, str], named: Video, last_view: str, goes_on: bool) -> str:
        """Of two views that disagree, take one that has no rows of its own, or else go by whether the times go on."""
        views = list(filter(None, [_view(row["Camera View"]), named.view]))
        fits = {view: ((view, named.take) not in self._agreed, (view == last_view) == goes_on) for view in views}
        return max(views, key=fits.__getitem__, default="")

    def _take_by_times(self, place: int, named: Video, goes_on: bool) -> str:
        """A Filename may change a row early or late. Then another view has the span in the neighbouring row's take."""
        beside = place - 1 if goes_on else place + 1
        if not 0 <= beside < len(self._rows):
            return named.take
        row, take = self._rows[place][1], _named(self._rows[beside][1]["Filename"]).take
        views = self._views_by_span[take, row["Start Time"], row["End Time"]]
        return take if views and named.view not in views else named.take

    def _take_of(self, driver: str, take: str) -> str:
        takes = {video.take for video in self._videos if video.driver == driver}
        unnamed, unknown = takes - self._takes, self._takes - takes
        # Where rows name a take that has no video, and one video has no rows, they belong together.
        return unnamed.pop() if unknown == {take} and len(unnamed) == 1 else take

    def _span(self, row: Mapping[str, str], origin: str, file: FileInfo | None) -> _Span:
        actions, label = ACTIONS_BY_COLUMN[self._label_column], _CLASS.fullmatch(row[self._label_column])
        if not file:
            raise InputError(f"no video for {quoted(row['Filename'])} is here.")
        if not label or int(label[1]) >= len(actions):
            raise InputError(f"{quoted(row[self._label_column])} is not a class from 0 to {len(actions) - 1}.")
        start_s, end_s = parse_seconds(row["Start Time"]), parse_seconds(row["End Time"])
        if end_s <= start_s:
            raise InputError("it does not end after it starts.")
        return _Span(origin, actions[int(label[1])], start_s, end_s)


def _out_of_order(spans: Sequence[_Span]) -> set[_Span]:
    """Return those that do not start between their neighbours, unless the table is not sorted by time anyway."""
    strays = {
        span
        for before, span, after in zip(spans, spans[1:], spans[2:], strict=False)
        if before.start_s < after.start_s and not before.start_s <= span.start_s <= after.start_s
    }
    starts = [span.start_s for span in spans if span not in strays]
    return strays if starts == sorted(starts) else set()


def _filled_down(sheet: Sheet) -> Iterator[tuple[int, dict[str, str]]]:
    above = dict.fromkeys(REPEATED, "")
    for number, row in sheet:
        if row["Filename"] not in ("", above["Filename"]):
            above["Camera View"] = ""
        above |= {name: row[name] for name in REPEATED if row.get(name)}
        yield number, row | above


def _videos(files: Sequence[FileInfo]) -> list[tuple[Video, FileInfo]]:
    return [
        (video._replace(driver=_number(posixpath.dirname(file.path)) or video.driver), file)
        for file in files
        if suffix(file.path) in VIDEO_EXTENSIONS and re.search("user|noaudio", plain(stem(file.path)))
        if all(video := _named(stem(file.path)))
    ]


def _driver_of(table: str) -> str:
    return _number(posixpath.dirname(table)) or _number(table)


def _number(path: str) -> str:
    """Return the driver's number in a file or folder named like `user_id_11111`."""
    return match[1] if (match := _USER.match(stem(path))) else ""


def _named(name: str) -> Video:
    """Tables and videos spell `<view>_user_id_<driver>_NoAudio_<take>` in many ways."""
    driver, take, *_ = [*re.findall(r"\d+", stem(name)), "", ""]
    return Video(driver, _view(name), take)


def _view(name: str) -> str:
    word = plain(name)
    near = get_close_matches(re.split(r"user|id\d|\d", word)[0], VIEWS.values(), n=1)
    return next((view for start, view in VIEWS.items() if word.startswith(start)), near[0] if near else "")


def _is_tidy(name: str) -> bool:
    return bool(re.match(r"(dashboard|rearview|right(side)?window)userid", plain(name)))
