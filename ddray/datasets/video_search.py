"""Finding a video that another program named, on another machine."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from urllib.parse import unquote

from ddray import storage
from ddray.datasets.draft import Draft, FileGoneError
from ddray.datasets.listing import composed, encoding_fault, stem, suffix
from ddray.datasets.recordings import video_source
from ddray.datasets.table import plain
from ddray.errors import InputError, did_you_mean
from ddray.storage import FileInfo
from ddray.video.source import VIDEO_EXTENSIONS, Source
from ddray.wording import quoted, some_of

MAX_PATH_LENGTH = 2_000
MAX_NAME_LENGTH = 255


def is_too_long(path: str) -> bool:
    longest_name = max(map(len, path.encode(errors="replace").split(b"/")))
    return len(path) > MAX_PATH_LENGTH or longest_name > MAX_NAME_LENGTH


class VideoSearch:
    """Tries a path as it is written, and then the videos of that name below the data set or `dataset.videos`."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        folder = draft.settings.videos
        self._root = _from(draft.root, folder) if folder else draft.root
        self._first_folders: dict[tuple[str, str], str] = {}

    def has(self, name: str) -> bool:
        return _plain(unquote(name)) in self._by_name

    def find(self, written: str, table: str) -> Source:
        """`table` is the file that names the video. If it names none, the video is the one that goes with it."""
        name = re.sub(r"^file:(//)?", "", written.strip().replace("\\", "/"))
        if not name:
            return self._belonging_to(table)
        if is_too_long(name) or "\0" in name or encoding_fault(name):
            raise InputError(f"{quoted(ascii(name))} cannot be the path of a video.")
        names = list(dict.fromkeys([name, unquote(name.partition("?")[0] if "://" in name else name)]))
        folder = self._root if self._draft.settings.videos else posixpath.dirname(table)
        for each in names:
            if "://" not in each and (source := self._at(_from(folder, each))):
                self._refuse_namesakes(each, folder, source)
                return source
        for each in names:
            if source := self._named_like(each, table):
                self._refuse_namesakes(each, folder, source)
                return source
        if storage.is_remote(name) and (source := self._at(storage.absolute(name))):
            return source
        others = [] if self._draft.files_expire else self._videos[:5000]
        hint = did_you_mean(posixpath.basename(name), [posixpath.basename(file.path) for file in others])
        raise FileGoneError(
            f"the video {quoted(written)} is not in or below {self._draft.shown(self._root)}."
            + (hint or " Set dataset.videos to the folder that holds it.")
        )

    @cached_property
    def _videos(self) -> list[FileInfo]:
        return [file for file in self._draft.listing.tree(self._root) if suffix(file.path) in VIDEO_EXTENSIONS]

    @cached_property
    def _folders_with_tables(self) -> set[str]:
        return set() if self._draft.settings.videos else set(map(posixpath.dirname, self._draft.tables))

    @cached_property
    def _by_name(self) -> dict[str, list[FileInfo]]:
        """Uploads lose spaces and punctuation, and some tables the suffix."""
        found = defaultdict(list)
        for file in self._videos:
            for key in {_plain(posixpath.basename(file.path)), _plain(stem(file.path))}:
                found[key].append(file)
        return found

    def _at(self, path: str) -> Source | None:
        file = self._draft.listing.folder(posixpath.dirname(path)).files.get(posixpath.basename(path))
        return video_source(file, self._draft.settings.frame_rate) if file else None

    def _named_like(self, name: str, table: str) -> Source | None:
        own, fits = posixpath.dirname(table), {}
        for file in self._by_name.get(_plain(posixpath.basename(name)), []):
            shared, is_alike = _shared_ending(name, file.path)
            folder = posixpath.dirname(file.path)
            is_near = _is_within(folder, own) or _is_within(own, folder)
            # Where each driver's folder has its own export, a namesake in another is not the missing video.
            if shared or is_near or folder not in self._folders_with_tables:
                fits[file] = shared, _is_within(folder, own), is_alike
        top = max(fits.values(), default=None)
        best = [file for file in fits if fits[file] == top]
        if len(best) > 1:
            paths = sorted(self._draft.relative(file.path) for file in best)
            raise InputError(f"{quoted(name)} could be any of {some_of(paths)}. Set dataset.videos, or rename them.")
        return video_source(best[0], self._draft.settings.frame_rate) if best else None

    def _refuse_namesakes(self, name: str, start: str, source: Source) -> None:
        """`anna/drive.mp4` and `ben/drive.mp4` are two videos, though only one of them be here."""
        if posixpath.dirname(name) in ("", "."):
            return
        folder = posixpath.dirname(name if "://" in name else _from(start, name))
        parent, own = posixpath.split(folder)
        if (other := self._first_folders.setdefault((source.path, parent), own)) != own:
            raise InputError(
                f"{quoted(name)} and its namesake in {quoted(other)} would both be "
                f'"{self._draft.relative(source.path)}". Add the video that is missing, in a folder of its name.'
            )

    def _belonging_to(self, table: str) -> Source:
        beside = [file for file in self._videos if posixpath.dirname(file.path) == posixpath.dirname(table)]
        if source := self._named_like(posixpath.splitext(table)[0], table):
            return source
        if len(beside) == 1:
            return video_source(beside[0], self._draft.settings.frame_rate)
        raise InputError("it does not name its video. Give it the video's name, or put it in a folder with it alone.")


def _from(folder: str, name: str) -> str:
    return storage.absolute(name if "://" in name or name.startswith(("/", "~/")) else storage.join(folder, name))


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _plain(name: str) -> str:
    """Numbers stay apart, or `p1_12` would be `p11_2`."""
    return " ".join(map(plain, re.split(r"(?<=\d)[\W_]+(?=\d)", composed(name))))


def _shared_ending(name: str, path: str) -> tuple[int, bool]:
    """Return how many folders above them the two share, and whether their names are spelt alike."""
    (*own, own_name), (*other, other_name) = (composed(each).casefold().split("/") for each in (name, path))
    pairs = zip(reversed(own), reversed(other), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), own_name in (other_name, stem(other_name))
