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
# The last number is that of a take, in six digits or more, with the frame's number after it.
_NAME = re.compile(r"(?P<take>(?P<driver>P\d+)_V\d+_S\d+_(?=(?P<number>\d+)\.)\d{0,6})\d*\.\w+", re.IGNORECASE)


def annotation_files(files: Sequence[FileInfo]) -> list[str]:
    """The names are the annotation. One stands for all."""
    return next(([file.path] for file in files if (at := _FOLDER.match(file.path)) and _name(file, at)), [])


def read(draft: Draft, annotations: Sequence[str], files: Sequence[FileInfo]) -> None:
    """Add one clip for each take."""
    images = [
        (file, at) for file in files if suffix(file.path) in IMAGE_EXTENSIONS and (at := _FOLDER.match(file.path))
    ]
    view = choose_view(draft, "100-Driver", {at["view"] or "Cam1" for _, at in images}, "Cam1")
    takes, misnamed = defaultdict(list), []
    for file, at in images:
        if (at["view"] or "Cam1") != view:
            continue
        if name := _name(file, at):
            takes[at[0] + name["take"], name["driver"].upper(), at["action"].lower()].append(
                (int(name["number"]), file)
            )
        else:
            misnamed.append(draft.relative(file.path))
    for (path, driver, action), numbered in sorted(takes.items()):
        frames = [file for _, file in sorted(numbered, key=lambda pair: pair[0])]
        draft.add(frames_source(path, "images", frames, draft.settings.frame_rate), draft.shown(path), driver, action)
    if misnamed:
        draft.notes.append(f"Left out, since their names do not give a driver: {some_of(misnamed)}.")


def _name(file: FileInfo, folder: re.Match[str]) -> re.Match[str] | None:
    return _NAME.fullmatch(file.path, folder.end())
