"""State Farm Distracted Driver Detection: still frames, listed in the order of recording."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ddray import storage
from ddray.datasets.draft import Draft
from ddray.datasets.recordings import frames_source
from ddray.datasets.table import read_table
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
    table = read_table(path, draft.shown(path), ("subject", "classname", "img"))
    draft.problems += table.problems
    images = {tuple(file.path.split("/")[-3:]): file for file in files}
    runs: Counter[str] = Counter()
    for (subject, classname), run in groupby(table, key=lambda row: (row[1]["subject"], row[1]["classname"])):
        rows = list(run)
        origin = f"{draft.shown(path)}, rows {rows[0][0]} to {rows[-1][0]}"
        names = [posixpath.basename(row["img"].replace("\\", "/")) for _, row in rows]
        if not subject or classname not in ACTIONS:
            draft.problems.append(f'{origin}: "{subject}", "{classname}" is not a subject and a class from c0 to c9.')
        elif missing := [name for name in names if ("train", classname, name) not in images]:
            draft.problems.append(
                f"{origin}: {some_of(missing)} not found in imgs/train/{classname}/ or train/{classname}/. "
                "Unpack the images beside the list."
            )
        else:
            name = f"{subject}/{ACTIONS[classname]}"
            runs[name] += 1
            name += f"_{runs[name]}" if runs[name] > 1 else ""
            frames = [images["train", classname, name] for name in names]
            source = frames_source(storage.join(draft.root, name), "images", frames, draft.settings.frame_rate)
            draft.add(source, origin, subject, ACTIONS[classname])
    draft.notes.append("Read as State Farm: each run of stills with one subject and class is a clip.")
