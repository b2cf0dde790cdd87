"""SynDD, from track 3 of the AI City Challenge: one table of timed activities for each driver."""

import posixpath
import re
from collections.abc import Sequence

from ddray.datasets.draft import Draft
from ddray.datasets.layouts.annotations import choose_view
from ddray.datasets.listing import stem, suffix
from ddray.datasets.recordings import video_source
from ddray.datasets.table import plain, read_table
from ddray.datasets.times import parse_seconds
from ddray.errors import InputError
from ddray.storage import FileInfo
from ddray.video.source import VIDEO_EXTENSIONS, Source
from ddray.wording import quoted

_FIRST = ("normal_driving", "drinking", "phone_right", "phone_left", "eating", "texting_right", "texting_left")
_MIDDLE = (
    *("reaching_behind", "control_panel", "picking_up_driver_side", "picking_up_passenger_side"),
    *("talking_to_right", "talking_to_back_seat", "yawning", "hand_on_head"),
)
ACTIONS_BY_COLUMN = {
    "Label (Primary)": (*_FIRST, *_MIDDLE, "singing_or_dancing"),  # since 2023
    "Label/Class ID": (*_FIRST, "hair_makeup", *_MIDDLE, "singing", "dancing"),  # 2022
}
COLUMNS = ("User ID", "Filename", "Start Time", "End Time")
VIEWS = {"dash": "dashboard", "rear": "rear_view", "right": "right_window"}
_RECORDING = re.compile(rf"(?P<view>{'|'.join(VIEWS)})[a-z]*?user(?:id)?(?P<take>\d+)")


def annotation_files(files: Sequence[FileInfo]) -> list[str]:
    folders = {folder for folder, _, _ in _videos(files)}
    tables = [file.path for file in files if suffix(file.path) == ".csv" and stem(file.path).lower() != "video_ids"]
    return [path for path in tables if posixpath.dirname(path) in folders]


def read(draft: Draft, annotations: Sequence[str], files: Sequence[FileInfo]) -> None:
    videos = _videos(files)
    view = choose_view(draft, "SynDD", {view for _, view, _ in videos}, "dashboard")
    for path in annotations:
        with draft.collecting():
            _read_driver(draft, path, view, videos)
    if not draft.labelled:
        labelled = {entry.source.path for entry in draft.entries}
        if left := sum(key[1] == view and source.path not in labelled for key, source in videos.items()):
            draft.notes.append(f"Videos without labels that were left out: {left:,}. Give their folder to read them.")


def _read_driver(draft: Draft, path: str, view: str, videos: dict[tuple[str, str, str], Source]) -> None:
    shown = draft.shown(path)
    table = read_table(path, shown, COLUMNS, tuple(ACTIONS_BY_COLUMN))
    draft.problems += table.problems
    label_column = next((name for name in ACTIONS_BY_COLUMN if name in table.columns), None)
    if label_column is None:
        raise InputError(f'{shown}: the header has neither "Label (Primary)" nor "Label/Class ID".')
    actions = {str(number): action for number, action in enumerate(ACTIONS_BY_COLUMN[label_column])}
    row = dict.fromkeys(table.columns, "")
    for number, cells in table:
        row |= {name: cell for name, cell in cells.items() if cell}  # a blank repeats the cell above
        origin = f"{shown}, row {number}"
        recording, label = _recording(row["Filename"]), plain(row[label_column]).removeprefix("class")
        if label == "na" or (recording and recording[0] != view):
            continue
        with draft.collecting(origin):
            source = recording and videos.get((posixpath.dirname(path), *recording))
            if not source:
                raise InputError(f"no video for {quoted(row['Filename'])} lies beside the table.")
            if label not in actions:
                raise InputError(f"{quoted(row[label_column])} is not a class from 0 to {len(actions) - 1}.")
            if not row["User ID"]:
                raise InputError("the User ID is empty. Fill it in.")
            start_s, end_s = parse_seconds(row["Start Time"]), parse_seconds(row["End Time"])
            if end_s > start_s:
                draft.add(source, origin, row["User ID"], actions[label], (start_s, end_s))
            else:
                draft.notes.append(f"{origin}: left out, since it does not end after it starts.")


def _videos(files: Sequence[FileInfo]) -> dict[tuple[str, str, str], Source]:
    """Return the videos by folder, view and take."""
    return {
        (posixpath.dirname(file.path), *recording): video_source(file, None)
        for file in files
        if suffix(file.path) in VIDEO_EXTENSIONS and (recording := _recording(file.path))
    }


def _recording(name: str) -> tuple[str, str] | None:
    """Return the view and the take, which tables and videos spell in many ways."""
    match = _RECORDING.fullmatch(plain(stem(name)).replace("noaudio", ""))
    return (VIEWS[match["view"]], match["take"]) if match else None
