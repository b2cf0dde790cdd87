"""Folders of recordings, with or without labels in their names."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Sequence

from ddray.datasets.draft import Draft
from ddray.datasets.levels import wrong_level
from ddray.datasets.listing import escaped, stem, suffix
from ddray.datasets.recordings import recordings_in
from ddray.datasets.table import TABLE_EXTENSIONS
from ddray.errors import InputError
from ddray.storage import FileInfo
from ddray.video.source import IMAGE_EXTENSIONS, VIDEO_EXTENSIONS, Source
from ddray.wording import some_of

LAYOUT = "<performer>/<action>/<clip>"
_KNOWN_EXTENSIONS = frozenset({*VIDEO_EXTENSIONS, *IMAGE_EXTENSIONS, *TABLE_EXTENSIONS, ".json", ".md", ".yaml", ""})


def read(draft: Draft, files: Sequence[FileInfo], known: Container[str] = ()) -> None:
    """Add the recordings. A video or a folder that cannot be reached is an input too, to be listed as failed.

    The paths in `known` are read already, so their suffix needs no note.
    """
    files = [file for file in files if file.path not in known or suffix(file.path) in _KNOWN_EXTENSIONS]
    closed = [each for each in draft.listing.skipped if each.hides_files]
    videos = [each for each in draft.listing.skipped if suffix(each.path) in VIDEO_EXTENSIONS and not each.hides_files]
    draft.unreadable |= {each.path: each.reason for each in [*closed, *videos]}
    files = [*files, *(FileInfo(each.path, 0, "") for each in videos)]
    if draft.labelled:
        _read_labelled(draft, files)
    else:
        _read_unlabelled(draft, files)
    for each in closed:
        draft.add(Source(each.path, 0, ""), draft.shown(each.path))


def _read_unlabelled(draft: Draft, files: Sequence[FileInfo]) -> None:
    for source in _recordings(draft, files):
        draft.add(source, draft.shown(source.path))


def _read_labelled(draft: Draft, files: Sequence[FileInfo]) -> None:
    misplaced = []
    for source in _recordings(draft, files):
        folders = draft.relative(source.parts[0] if source.parts else source.path).split("/")[:-1]
        # Deeper clips are refused: in day/anna/drink/1.mp4, "day" would be the performer and "anna" the action.
        if len(folders) == 2 or (source.parts and len(folders) == 3):
            draft.add(source, draft.shown(source.path), performer=folders[0], action=folders[1])
        else:
            misplaced.append(source.path)
    if misplaced and not draft.entries:
        names = list(draft.listing.folder(draft.root).files)
        tables = [name for name in names if suffix(name) in TABLE_EXTENSIONS and suffix(name) != ".txt"]
        hint = f' If "{tables[0]}" is that manifest, give its path.' if tables else ""
        raise InputError(
            f'"{draft.given}" has no manifest.csv and is not laid out {LAYOUT}: it holds '
            f'"{escaped(draft.relative(misplaced[0]))}". List the clips in a manifest with the columns path, '
            f"performer and action.{escaped(hint)}"
        )
    performers, actions = (
        {getattr(entry, role) for entry in draft.entries} - {None} for role in ("performer", "action")
    )
    if fault := wrong_level(performers, actions):
        raise InputError(
            f'"{draft.given}" is not laid out {LAYOUT}: {fault}. List the clips in a manifest with the columns path, '
            "performer and action. A public data set needs its annotation files in this folder too."
        )
    draft.problems += [
        f"{draft.shown(path)}: it does not lie at {LAYOUT}. Move it, or list the clips in a manifest."
        for path in misplaced
    ]


def _recordings(draft: Draft, files: Sequence[FileInfo]) -> list[Source]:
    """Return the recordings at any depth, each once though it be there as a video, frames and keypoints."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[posixpath.dirname(file.path)].append(file)
    found = {folder: recordings_in(folder, inside, draft.settings.frame_rate) for folder, inside in by_folder.items()}
    videos = {(folder, stem(source.path)) for folder in found for source in found[folder] if source.kind == "video"}
    kept, copies, pictures = [], [], []
    for folder, sources in found.items():
        only_images = all(source.kind == "images" for source in sources)
        for source in sources:
            name = posixpath.basename(source.path)
            if source.kind == "images" and not only_images:
                pictures.append(draft.shown(folder))
            elif source.parts and videos & {(folder, name), (posixpath.dirname(folder), name)}:
                copies.append(draft.shown(source.path))
            else:
                kept.append(source)
    if copies:
        draft.notes.append(
            f"A video is read in place of the images or OpenPose files of the same name: {some_of(copies)}. "
            "To read those, give such a path, or list them in a manifest."
        )
    if pictures:
        folders = list(dict.fromkeys(pictures))
        draft.notes.append(f"Images beside videos or OpenPose files are not taken for clips, in {some_of(folders)}.")
    _note_unknown_files(draft, files, videos)
    return sorted(kept, key=lambda source: source.path)


def _note_unknown_files(draft: Draft, files: Sequence[FileInfo], videos: set[tuple[str, str]]) -> None:
    """A camera's own suffix must not make a clip vanish. A file named like a video beside it only describes it."""
    unknown = [
        draft.relative(file.path)
        for file in files
        if suffix(file.path) not in _KNOWN_EXTENSIONS and (posixpath.dirname(file.path), stem(file.path)) not in videos
    ]
    if unknown:
        draft.notes.append(
            f"Not read, as their suffix is not that of a video or an image that ddray knows: {some_of(unknown)}. "
            "A manifest can list a video with any suffix."
        )
