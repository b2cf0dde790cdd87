"""Telling which labelling tool saved a file, and reading it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ddray.datasets.documents import expecting, read_json, read_xml, read_zipped_xml
from ddray.datasets.draft import Draft
from ddray.datasets.exports import boris, cvat, elan, label_studio, via
from ddray.datasets.exports.labels import Export, Label, NoVideoError
from ddray.datasets.listing import suffix
from ddray.datasets.table import TABLE_EXTENSIONS, headings_among
from ddray.datasets.video_search import VideoSearch
from ddray.errors import InputError, StorageError
from ddray.storage import FileInfo


class Format(NamedTuple):
    tool: str
    fits: Callable[[Any], bool]
    """Takes a JSON document, an XML element, or the set of a table's headings."""
    labels: Callable[[Export, Any], Iterable[Label]]


def _has(headings: set[str]) -> Callable[[Any], bool]:
    """A table that has a manifest's own heading is a manifest, whatever else it was given."""
    return lambda document: isinstance(document, set) and headings <= document and "path" not in document


FORMATS = (
    Format("BORIS", boris.is_project, boris.project_labels),
    Format("BORIS", _has(boris.AGGREGATED), boris.table_labels),
    Format("BORIS", _has(boris.TABULAR), boris.table_labels),
    Format("ELAN", elan.is_document, elan.labels),
    Format("VIA", via.is_project, via.project_labels),
    Format("VIA", _has(via.COLUMNS), via.table_labels),
    Format("CVAT", cvat.is_document, cvat.labels),
    Format("Label Studio", label_studio.is_export, label_studio.json_labels),
    Format("Label Studio", _has(label_studio.COLUMNS), label_studio.table_labels),
)
SAMPLED_FILES = 20
"""Of each suffix in a folder, before the rest are taken for something else."""

_HEADINGS = {"path", *boris.AGGREGATED, *boris.TABULAR, *via.COLUMNS, *label_studio.COLUMNS}
_OWN_SUFFIXES = (".eaf", ".boris")
_DOCUMENTS: dict[str, Callable[[str], Any]] = {
    ".boris": read_json,
    ".json": read_json,
    ".eaf": read_xml,
    ".xml": read_xml,
    ".zip": partial(read_zipped_xml, name=cvat.ZIPPED_NAME),
}


def recognised(draft: Draft, path: str) -> bool:
    """Return whether the file is to be read as an export. One that can be nothing else is, even if it is damaged."""
    if suffix(path) in TABLE_EXTENSIONS:
        return not draft.settings.columns.start and _fits(draft, path)
    return _is_document(path)


def _is_document(path: str) -> bool:
    return suffix(path) in _DOCUMENTS and not path.lower().endswith("_keypoints.json")


def exports_among(draft: Draft, files: Sequence[FileInfo]) -> list[str]:
    by_suffix = defaultdict(list)
    for file in files:
        if file.size and (_is_document(file.path) or suffix(file.path) in TABLE_EXTENSIONS):
            by_suffix[suffix(file.path)].append(file.path)
    found = [path for own in _OWN_SUFFIXES for path in by_suffix.pop(own, [])]
    for paths in by_suffix.values():
        sampled = sorted(paths, key=lambda path: path.count("/"))[:SAMPLED_FILES]
        if any(_fits(draft, path) for path in sampled):
            found += [path for path in paths if _fits(draft, path)]
    return sorted(found)


def read_exports(draft: Draft, paths: Sequence[str]) -> bool:
    """Add their clips, and return whether any labels a video. In a folder, one about pictures is passed over."""
    search, tools = VideoSearch(draft), set()
    draft.tables += paths
    for path in paths:
        shown = draft.shown(path)
        with draft.collecting(shown), draft.forgiving(shown, () if path == draft.path else NoVideoError):
            with expecting("a labelling tool's export"):
                format, document = _open(draft, path)
            if format is None:
                raise InputError("it is not a video project or export of BORIS, ELAN, VIA, CVAT or Label Studio.")
            export = Export(draft, path, search)
            with expecting(f"as {format.tool} saves it"):
                export.add(labels := list(format.labels(export, document)))
            if labels or export.tallies:
                tools.add(format.tool)
    if tools:
        draft.notes.insert(0, f"Read as labels from {' and '.join(sorted(tools))}.")
    return bool(tools or draft.problems)


def _open(draft: Draft, path: str) -> tuple[Format | None, Any]:
    read = _DOCUMENTS.get(suffix(path))
    document = read(path) if read else headings_among(path, draft.shown(path), _HEADINGS)
    return next((each for each in FORMATS if each.fits(document)), None), document


def _fits(draft: Draft, path: str) -> bool:
    try:
        with suppress(InputError), expecting("an export"):
            return _open(draft, path)[0] is not None
    except StorageError:
        raise
    except OSError:
        pass
    return False
