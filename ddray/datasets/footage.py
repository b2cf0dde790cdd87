"""The input of a nightly job: a folder that gains recordings and loses old ones, whatever its manifest says."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ddray import storage
from ddray.datasets import folders
from ddray.datasets.dashcams import full_size_original
from ddray.datasets.dataset import Dataset, Entry
from ddray.datasets.draft import Draft
from ddray.datasets.forms import MANIFEST_NAMES, read_into
from ddray.datasets.listing import escaped
from ddray.settings import REVIEWED_CLIP, DatasetSettings
from ddray.video.source import Source
from ddray.wording import some_of

ROSTER_NAMES = ("roster.csv", "roster.tsv", "roster.xlsx")
SAVED_CLIP = re.compile(r"/clips/[^/]+-[0-9a-f]{24}\.mp4$")
"""What a detection has cut out of the footage."""
_SNAPSHOTS = re.compile(r"/DCIM/PHOTOS?(/|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Footage:
    dataset: Dataset
    missing: dict[str, str]
    """Why some paths of the manifest, as it lists them, are not in `dataset`."""
    unlisted: list[str]
    """The names of the entries that the folder's manifest does not list."""
    roster: str | None
    """The path of a roster that lies directly in the folder."""


def read_footage(
    path: storage.PathLike,
    settings: DatasetSettings,
    results: Iterable[storage.PathLike] = (),
    has_expired: bool = False,
) -> Footage:
    """Like `read_inputs`, but recordings may be gone, or be newer than the manifest, and there may be none.

    The folders of the job's own `results` are not looked into, should they lie inside it. One that
    `has_expired` is an empty folder.
    """
    given = os.fspath(path)
    is_folder = has_expired or storage.is_folder(storage.absolute(given))
    draft = Draft(given, is_folder, settings, labelled=False, files_expire=True)
    draft.listing.left_out = [storage.absolute(folder) for folder in results]
    read_into(draft)
    listed = len(draft.entries) if not is_folder or draft.files_named(MANIFEST_NAMES) else None
    if is_folder and listed is not None:
        _add_unlisted(draft)
    if not draft.is_published:
        _drop_by_products(draft, listed or 0)
    unlisted = [] if listed is None else [entry.name for entry in draft.entries[listed:]]
    roster = draft.preferred_file(ROSTER_NAMES) if is_folder else None
    missing = {escaped(name): escaped(reason) for name, reason in draft.missing.items()}
    return Footage(draft.finish(), missing, unlisted, roster)


def _add_unlisted(draft: Draft) -> None:
    listed, draft.entries = draft.entries, []
    paths = {entry.source.path for entry in listed} | {storage.join(draft.root, name) for name in draft.missing}
    # A manifest may reach the folder's files by another way, such as a link.
    copies = {_likeness(entry.source) for entry in listed if draft.relative(entry.source.path) == entry.source.path}
    folders.read(draft, draft.listing.tree(draft.root), known=paths)
    draft.entries = listed + [
        entry for entry in draft.entries if entry.source.path not in paths and _likeness(entry.source) not in copies
    ]


def _likeness(source: Source) -> tuple[str, int, str]:
    return posixpath.basename(source.path), source.size, source.stamp


def _is_in_detection(clip: str) -> bool:
    return storage.is_folder(storage.join(posixpath.dirname(posixpath.dirname(clip)), "history"))


def _drop_by_products(draft: Draft, first: int) -> None:
    """Leave out, from entry `first` on, clips of events, a dashcam's snapshots and its small copies of videos."""
    paths = {entry.source.path for entry in draft.entries}
    kept: list[Entry] = []
    dropped: list[str] = []
    for entry in draft.entries[first:]:
        source = entry.source
        if SAVED_CLIP.search(source.path, len(draft.root)) and _is_in_detection(source.path):
            continue
        if REVIEWED_CLIP.search(source.path, len(draft.root)):
            continue
        if full_size_original(source.path) in paths or (
            source.parts and _SNAPSHOTS.search(source.path[len(draft.root) :])
        ):
            dropped.append(entry.name)
        else:
            kept.append(entry)
    draft.entries[first:] = kept
    if dropped:
        draft.notes.append(f"A dashcam's snapshots and small copies of its videos are not read: {some_of(dropped)}.")
