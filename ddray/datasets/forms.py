"""Telling which form of data a path holds."""

import os
import posixpath
from collections.abc import Sequence

from ddray import storage
from ddray.datasets import folders
from ddray.datasets.dataset import Dataset
from ddray.datasets.draft import Draft
from ddray.datasets.exports.tools import exports_among, read_exports, recognised
from ddray.datasets.layouts import dmd, drive_and_act, hundred_driver, state_farm, syndd
from ddray.datasets.listing import escaped, suffix
from ddray.datasets.manifest import read_manifest
from ddray.datasets.recordings import recording_of_file
from ddray.datasets.table import TABLE_EXTENSIONS
from ddray.errors import InputError
from ddray.settings import DatasetSettings
from ddray.storage import FileInfo
from ddray.video.source import VIDEO_EXTENSIONS
from ddray.wording import MAX_NAMED, some_of

MANIFEST_NAMES = ("manifest.csv", "manifest.tsv", "manifest.xlsx")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
PUBLIC_DATA_SETS = (state_farm, drive_and_act, syndd, dmd, hundred_driver)
FORMS = (
    "a manifest (.csv, .tsv or .xlsx), a folder that holds manifest.csv, a folder of <performer>/<action>/<clip>, "
    "or an export of BORIS, ELAN, VIA, CVAT or Label Studio"
)


def read_dataset(path: storage.PathLike, settings: DatasetSettings) -> Dataset:
    """Return clips that each have a performer and an action, and every problem found on the way.

    Raises InputError only when nothing can be read.
    """
    return _read(os.fspath(path), settings, labelled=True)


def read_inputs(path: storage.PathLike, settings: DatasetSettings) -> Dataset:
    """Like `read_dataset`, but labels are optional, and one recording or a folder of them will do.

    Folder names are not taken for labels, since `truck7/monday/0815.mp4` only looks like a labelled clip.
    """
    return _read(os.fspath(path), settings, labelled=False)


def read_truth(path: storage.PathLike, settings: DatasetSettings) -> Dataset:
    """Like `read_inputs`, but a folder's exports of labelling tools are read in place of its recordings."""
    return _read(os.fspath(path), settings, labelled=False, seeks_exports=True)


def _read(given: str, settings: DatasetSettings, labelled: bool, seeks_exports: bool = False) -> Dataset:
    draft = Draft(given, storage.is_folder(storage.absolute(given)), settings, labelled)
    read_into(draft, labelled or seeks_exports)
    if not draft.entries and not draft.problems:
        forms = f" A data set is {FORMS}." if labelled else ""
        skipped = [f"{draft.shown(each.path)}: {each.reason}" for each in draft.listing.skipped[:MAX_NAMED]]
        reasons = [*skipped, *draft.notes[:MAX_NAMED]]
        raise InputError(escaped("\n".join([f'"{given}" holds no clips.{forms}', *reasons])))
    return draft.finish()


def read_into(draft: Draft, seeks_exports: bool = False) -> None:
    if draft.is_folder:
        _read_folder(draft, seeks_exports)
    else:
        _read_file(draft)


def _read_folder(draft: Draft, seeks_exports: bool) -> None:
    if manifest := draft.preferred_file(MANIFEST_NAMES):
        read_manifest(draft, manifest)
        return
    files = draft.listing.tree(draft.root)
    for reader in PUBLIC_DATA_SETS:
        if annotations := reader.annotation_files(files):
            draft.tables += annotations
            draft.is_published = True
            reader.read(draft, annotations, files)
            return
    if seeks_exports and read_exports(draft, exports_among(draft, files)):
        _note_unlabelled(draft, files)
    else:
        folders.read(draft, files)


def _note_unlabelled(draft: Draft, files: Sequence[FileInfo]) -> None:
    """One export that was left in a folder of labelled clips must not make the others vanish."""
    read = {entry.source.path for entry in draft.entries}
    left = [
        draft.relative(file.path) for file in files if suffix(file.path) in VIDEO_EXTENSIONS and file.path not in read
    ]
    if left and not draft.problems:
        draft.notes.append(f"No export labels {some_of(left)}. Beside an export, folder names are not labels.")


def _read_file(draft: Draft) -> None:
    if not storage.exists(draft.path):
        _read_named_frames(draft)
    elif posixpath.basename(draft.path) == state_farm.LIST_NAME:
        draft.is_published = True
        state_farm.read(draft, [draft.path], draft.listing.tree(draft.root))
    elif recognised(draft, draft.path):
        read_exports(draft, [draft.path])
    elif suffix(draft.path) in TABLE_EXTENSIONS:
        read_manifest(draft, draft.path)
    elif suffix(draft.path) in OTHER_SPREADSHEETS:
        raise InputError(f'"{draft.given}" cannot be read as a manifest. Save it as .xlsx or .csv.')
    elif draft.labelled:
        raise InputError(f'"{draft.given}" is not a data set. Give {FORMS}.')
    else:
        draft.add(recording_of_file(storage.file_info(draft.path), draft.settings.frame_rate), draft.given)


def _read_named_frames(draft: Draft) -> None:
    """Read `folder/<video name>`, which stands for numbered files and is no file itself."""
    source = None if draft.labelled else draft.finder.find(draft.path)
    if source is None:
        draft.refuse_skipped(draft.path)
        near = draft.listing.near(draft.path)
        hint = f' Did you mean "{draft.shown(near)}"?' if near else ""
        raise InputError(f'"{draft.given}" does not exist.{hint}')
    draft.add(source, draft.given)
