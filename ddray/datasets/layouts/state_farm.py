"""State Farm Distracted Driver Detection: still frames, listed in the order of recording."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ddray import storage
from ddray.datasets.draft import Draft
from ddray.datasets.recordings import frames_source
from ddray.datasets.table import read_table
from ddray.errors import InputError
from ddray.storage import FileInfo
from ddray.wording import some_of

LIST_NAME = "driver_imgs_list.csv"
ACTIONS = {
    "c0": "safe_driving",
    "c1": "texting_right",
    "c2": "phone_right",
    "c3": "texting_left",
    "c4": "phone_left",
    "c5": "radio",
    "c6": "drinking",
    "c7": "reaching_behind",
    "c8": "hair_makeup",
    "c9": "talking_to_passenger",
}


def annotation_files(files: Sequence[FileInfo]) -> list[str]:
    return [file.path for file in files if posixpath.basename(file.path) == LIST_NAME]


def read(draft: Draft, annotations: Sequence[str], files: Sequence[FileInfo]) -> None:
    """Add one clip for each run of rows with the same subject and class."""
    path = min(annotations, key=len)
    table = read_table(path, draft.shown(path), ("subject", "classname", "img"), is_published=True)
    draft.notes += table.problems
    images = {tuple(file.path.split("/")[-3:]): file for file in files}
    stills, missing = [], []
    for number, row in table:
        subject, classname, name = row["subject"], row["classname"], posixpath.basename(row["img"].replace("\\", "/"))
        with draft.forgiving(f"{draft.shown(path)}, row {number}"):
            if not subject or classname not in ACTIONS:
                raise InputError(f'"{subject}", "{classname}" is not a subject and a class from c0 to c9.')
            if image := images.get(("train", classname, name)):
                stills.append((f"{subject}/{ACTIONS[classname]}", number, image))
            else:
                missing.append(f"{classname}/{name}")
    runs: Counter[str] = Counter()
    for name, run in groupby(stills, key=lambda still: still[0]):
        _, numbers, frames = zip(*run, strict=True)
        runs[name] += 1
        place = storage.join(draft.root, f"{name}_{runs[name]}" if runs[name] > 1 else name)
        origin = f"{draft.shown(path)}, rows {numbers[0]} to {numbers[-1]}"
        subject, _, action = name.rpartition("/")
        draft.add(frames_source(place, "images", frames, draft.settings.frame_rate), origin, subject, action)
    if missing:
        lack = f"{draft.shown(path)}: {some_of(missing)} not found in imgs/train/ or train/."
        if len(missing) > len(stills):
            draft.problems.append(f"{lack} Unpack the images beside the list.")
        else:
            draft.notes.append(f"{lack} Their rows are left out.")
    draft.notes.append("Read as State Farm: each run of stills with one subject and class is a clip.")
