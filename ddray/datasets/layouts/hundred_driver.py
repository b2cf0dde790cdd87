"""100-Driver: still frames by day and by night from four cameras, with the driver in each file's name."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ddray.datasets.draft import Draft
from ddray.datasets.layouts.annotations import choose_view
from ddray.datasets.listing import suffix
from ddray.datasets.recordings import frames_source
from ddray.storage import FileInfo
from ddray.video.source import IMAGE_EXTENSIONS
from ddray.wording import some_of

_FOLDER = re.compile(r".*?(?:/(?P<view>Cam\d))?/C\d+_(?P<action>[^/]+)/(?=[^/]*$)", re.IGNORECASE)
_NAME = re.compile(r"(?P<session>(?P<driver>P\d+)_V\d+_S\d+)_(?P<number>\d+)\.\w+", re.IGNORECASE)
_TAKE_DIGITS = 6


def annotation_files(files: Sequence[FileInfo]) -> list[str]:
    """The names are the annotation. One stands for all."""
    return next(([file.path] for file in files if (at := _FOLDER.match(file.path)) and _name(file, at)), [])


def read(draft: Draft, annotations: Sequence[str], files: Sequence[FileInfo]) -> None:
    """Add one clip for each take."""
    images = [
        (file, at) for file in files if suffix(file.path) in IMAGE_EXTENSIONS and (at := _FOLDER.match(file.path))
    ]
    view = choose_view(draft, "100-Driver", {at["view"] or "Cam1" for _, at in images}, "Cam1")
    sessions, misnamed = defaultdict(list), []
    for file, at in images:
        if (at["view"] or "Cam1") != view:
            continue
        if name := _name(file, at):
            session = at[0] + name["session"], name["driver"].upper(), at["action"].lower()
            sessions[session].append((name["number"], file))
        else:
            misnamed.append(draft.relative(file.path))
    for (start, driver, action), numbered in sorted(sessions.items()):
        for take, frames in sorted(_takes(numbered).items()):
            source = frames_source(f"{start}_{take}".rstrip("_"), "images", frames, draft.settings.frame_rate)
            draft.add(source, draft.shown(source.path), driver, action)
    if misnamed:
        draft.notes.append(f"Left out, since their names do not give a driver: {some_of(misnamed)}.")


def _takes(numbered: Sequence[tuple[str, FileInfo]]) -> dict[str, list[FileInfo]]:
    """A number is a take's five to eight digits and then the frame's, unpadded. Or it is one counter of six digits."""
    lengths = [len(number) for number, _ in numbered]
    digits = min(_TAKE_DIGITS, min(lengths) - 1) if max(lengths) > _TAKE_DIGITS else 0
    takes = defaultdict(list)
    for number, file in sorted(numbered, key=lambda pair: int(pair[0])):
        takes[number[:digits]].append(file)
    return takes


def _name(file: FileInfo, folder: re.Match[str]) -> re.Match[str] | None:
    return _NAME.fullmatch(file.path, folder.end())
