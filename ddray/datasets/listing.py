"""What folders hold, asked of the storage as seldom as possible, and names that tables cannot hold."""

import os
import posixpath
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from itertools import islice

from ddray import storage
from ddray.storage import FileInfo, local
from ddray.storage.local import Skipped

CLUTTER = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"})
MAX_SINGLE_REQUESTS = 16
"""Once so many folders of a bucket have been listed singly, the tree that holds them is listed at once."""
MAX_COMPARISONS = 5_000
"""Of names, for all suggestions together. Slips of letter case or extension are found without any."""

_RAW_BYTES = re.compile("[\udc80-\udcff]+")


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def composed(name: str) -> str:
    """Return one spelling for names that look alike: macOS stores "é" as "e" and an accent."""
    return unicodedata.normalize("NFC", name).strip()


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in CLUTTER or name.endswith(".mhi.png")  # `ddray segment` draws those.


@dataclass
class Folder:
    files: dict[str, FileInfo] = field(default_factory=dict)
    subfolders: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.files or self.subfolders)

    def spelling(self, name: str) -> str | None:
        return name if name in self.files or name in self.subfolders else self._by_composed.get(composed(name))

    def loose_spelling(self, name: str) -> str | None:
        """Return the name that differs from `name` only in letter case or extension."""
        folded = composed(name).casefold()
        return self.by_folded.get(folded) or self._by_stem.get(folded) or self._by_stem.get(stem(folded))

    @cached_property
    def _by_composed(self) -> dict[str, str]:
        return {composed(name): name for name in [*sorted(self.subfolders), *self.files]}

    @cached_property
    def by_folded(self) -> dict[str, str]:
        return {key.casefold(): name for key, name in self._by_composed.items() if not is_clutter(name)}

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        return {stem(key): name for key, name in self.by_folded.items()}


class Listing:
    """Lists a folder when it is first needed, so that a small manifest does not cost a walk of a large tree."""

    def __init__(self, guesses: bool = True) -> None:
        self._folders: defaultdict[str, Folder] = defaultdict(Folder)
        self._whole_trees: set[str] = set()
        self._requests_below: Counter[str] = Counter()
        self._comparisons_left = MAX_COMPARISONS if guesses else 0
        self._reasons: dict[str, str] = {}
        self.skipped: list[Skipped] = []
        """The broken links and closed folders that `tree` met."""
        self.left_out: list[str] = []
        """The folders that `tree` does not enter."""

    def tree(self, root: str) -> list[FileInfo]:
        """Return the files at any depth below `root`, without hidden ones and what systems leave behind."""
        skipped: list[Skipped] = []
        is_remote, left_out = storage.is_remote(root), self.left_out
        files = _bucket_tree(root, left_out) if is_remote else local.walk(root, skipped.append, left_out)
        self.skipped += sorted((each for each in skipped if _is_wanted(each.path, root)), key=lambda each: each.path)
        for file in files:
            parent, name = posixpath.split(file.path)
            self._folders[parent].files[name] = file
        for folder in {posixpath.dirname(file.path) for file in files}:
            while len(folder) > len(root):
                folder, name = posixpath.split(folder)
                self._folders[folder].subfolders.add(name)
        self._whole_trees.add(root)
        return [file for file in files if _is_wanted(file.path, root)]

    def folder(self, path: str) -> Folder:
        """Return what lies directly in `path`. A missing folder is empty."""
        if path not in self._folders and self._whole_trees.isdisjoint(_upwards(path)):
            if storage.is_remote(path) and (busy := self._busy_prefix(path)):
                self.tree(busy)
            else:
                files, subfolders = self._list_folder(path)
                self._folders[path] = Folder({posixpath.basename(file.path): file for file in files}, subfolders)
        return self._folders[path]

    def resolve(self, path: str) -> str | None:
        """Return `path` as the storage spells it, or None if nothing is there."""
        return self._respell(path, Folder.spelling)

    def near(self, path: str) -> str | None:
        """Return the existing path that was probably meant by `path`."""
        return self._respell(path, self._nearest)

    def why_skipped(self, path: str) -> str | None:
        """Return why `path` is missing from its folder though the name is there, as that of a broken link is."""
        self.folder(posixpath.dirname(path))
        return self._reasons.get(path)

    def _list_folder(self, path: str) -> tuple[list[FileInfo], set[str]]:
        if storage.is_remote(path):
            return storage.list_folder(path)
        files, subfolders = local.list_folder(path, lambda each: self._reasons.update({each.path: each.reason}))
        return [file for file in files if not file.path.endswith(storage.PARTIAL_SUFFIX)], subfolders

    def _busy_prefix(self, path: str) -> str | None:
        """Count a request for `path`, and return the narrowest prefix that most lie below once there are many."""
        self._requests_below.update(_upwards(path))
        counts = {prefix: self._requests_below[prefix] for prefix in _upwards(path)}
        most = max(counts.values())
        return next(prefix for prefix in counts if counts[prefix] > most / 2) if most > MAX_SINGLE_REQUESTS else None

    def _respell(self, path: str, choose: Callable[[Folder, str], str | None]) -> str | None:
        found = next((up for up in islice(_upwards(path), 1, None) if self.folder(up)), None)
        if found is None:
            return None
        for wanted in path[len(found) :].strip("/").split("/"):
            name = choose(self.folder(found), wanted)
            if name is None:
                return None
            found = storage.join(found, name)
        return found

    def _nearest(self, folder: Folder, wanted: str) -> str | None:
        name = folder.spelling(wanted) or folder.loose_spelling(wanted)
        if name or len(folder.by_folded) > self._comparisons_left:
            return name
        self._comparisons_left -= len(folder.by_folded)
        close = get_close_matches(wanted.casefold(), folder.by_folded, n=1, cutoff=0.75)
        return folder.by_folded[close[0]] if close else None


def _bucket_tree(root: str, left_out: list[str]) -> list[FileInfo]:
    if not any(folder.startswith(f"{root}/") for folder in left_out):
        return storage.list_files(root)
    files, names = storage.list_folder(root)
    for folder in {storage.join(root, name) for name in names} - set(left_out):
        files += _bucket_tree(folder, left_out)
    return sorted(files, key=lambda file: file.path)


def _is_wanted(path: str, root: str) -> bool:
    return not any(map(is_clutter, path[len(root) :].split("/")))


def _upwards(path: str) -> Iterator[str]:
    """Yield `path` and the folders above it, up to the root or the bucket."""
    yield path
    while (parent := posixpath.dirname(path)) not in (path, "s3:"):
        yield (path := parent)


def escaped(text: str) -> str:
    r"""Spell out, as `\xeb`, each byte of a file's name that is not UTF-8."""
    return _RAW_BYTES.sub(lambda raw: raw[0].encode(errors="surrogateescape").decode(errors="backslashreplace"), text)


def encoding_fault(path: str) -> str | None:
    """Return what is wrong with a path that is not the same text here, on a worker and in a result."""
    if path.isascii():
        return None
    try:
        path.encode()
        if not storage.is_remote(path):
            os.fsencode(path)
    except UnicodeEncodeError:
        shown = escaped(path)
        if (encoding := sys.getfilesystemencoding()) != "utf-8":
            return f'"{shown}" cannot be a file name in this locale, which is {encoding}. Set PYTHONUTF8=1.'
        return f'the name "{shown}" is not UTF-8, as when an old archive is unpacked. Rename it, such as with convmv.'
    return None
