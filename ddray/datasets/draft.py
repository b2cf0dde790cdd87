"""A data set while it is being read."""

import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from ddray import storage
from ddray.datasets.dataset import Dataset, EarlierAnswer, Entry
from ddray.datasets.listing import Listing, composed, encoding_fault, escaped
from ddray.datasets.recordings import USUAL_FRAME_RATE, Finder
from ddray.errors import InputError, StorageError
from ddray.settings import DatasetSettings
from ddray.video.source import Source
from ddray.wording import MAX_NAMED, some_of

SYNTHETIC_MARKER = "SYNTHETIC"
_AS_TYPED = str.maketrans("\u2018\u2019\u2010\u2013\u2014", "''---", "\u00ad\u200b\u200e\u200f\ufeff")
"""Undoes the apostrophes and dashes of autocorrection, and the invisible marks that come with pasted text."""


class FileGoneError(InputError):
    """A table lists a recording that is not there."""


class Draft:
    """Collects entries, problems and notes, and holds what every reader needs."""

    def __init__(
        self, given: str, is_folder: bool, settings: DatasetSettings, labelled: bool, files_expire: bool = False
    ) -> None:
        self.given = given
        self.path = storage.absolute(given)
        self.is_folder = is_folder
        self.root = self.path if is_folder else posixpath.dirname(self.path)
        self.settings = settings
        self.labelled = labelled
        self.files_expire = files_expire
        """Whether a listed file that is gone goes to `missing`, where otherwise it is a problem."""
        self.missing: dict[str, str] = {}
        self.listing = Listing(guesses=not files_expire)  # A dashcam's next file is near in name, but was not meant.
        self.finder = Finder(self.listing, settings.frame_rate)
        self.entries: list[Entry] = []
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.unreadable: dict[str, str] = {}
        self.tables: list[str] = []
        self.is_published = False
        """A slip in a public data set's row is a note, where in the user's own table it is a problem."""
        self._given_root = given if is_folder else posixpath.dirname(given)

    def relative(self, path: str) -> str:
        return path.removeprefix(self.root.rstrip("/") + "/")

    def shown(self, path: str) -> str:
        """Return `path` starting as the user typed it."""
        if path == self.root:
            return self._given_root or "."
        return path if self.relative(path) == path else posixpath.join(self._given_root, self.relative(path))

    def files_named(self, names: Sequence[str]) -> list[str]:
        """Return the paths of the files directly in the folder that have one of `names`, in any letter case."""
        top = self.listing.folder(self.root).files
        return [file.path for wanted in names for name, file in top.items() if name.lower() == wanted]

    def preferred_file(self, names: Sequence[str]) -> str | None:
        """Return the first of `files_named`, as a table that is read. A broken link of such a name is an error."""
        paths, usual = self.files_named(names), [storage.join(self.root, name) for name in names]
        self.tables += [*paths, *usual]
        if len(paths) > 1:
            self.notes.append(f"{self.shown(paths[0])} was read, and not {self.shown(paths[1])}.")
        for path in () if paths else usual:  # Without it, the folder would be read with other labels.
            self.refuse_skipped(path)
        return next(iter(paths), None)

    def refuse_skipped(self, path: str) -> None:
        if reason := self.listing.why_skipped(path):
            raise InputError(escaped(f'"{self.shown(path)}" cannot be read: {reason}'))

    @contextmanager
    def collecting(self, origin: str | None = None) -> Iterator[None]:
        """Record an InputError, or one file that cannot be read, as a problem, and go on after the block."""
        try:
            yield
        except StorageError:
            raise
        except (InputError, OSError) as error:
            self.problems.append(f"{origin}: {error}" if origin else str(error))

    @contextmanager
    def forgiving(self, origin: str, kind: type[InputError] | tuple[()] = InputError) -> Iterator[None]:
        """Leave out one row or file, with a note, if the block raises that kind of error about it."""
        try:
            yield
        except kind as error:
            self.notes.append(f"{origin} is left out: {error}")

    def add(
        self,
        source: Source,
        origin: str,
        performer: str | None = None,
        action: str | None = None,
        span: tuple[float | None, float | None] = (None, None),
        fold: str | None = None,
        started_at: datetime | None = None,
        name: str | None = None,
        vehicle: str | None = None,
        found: EarlierAnswer | None = None,
    ) -> None:
        name = name or (posixpath.basename(self.root) if source.path == self.root else self.relative(source.path))
        if fault := encoding_fault(source.path):
            if encoding_fault(self.path):  # Then no input could be read.
                self.problems.append(fault)
                return
            # It is only ever shown, so it goes by a name that tables can hold. A folder so named gives no label.
            source = Source(escaped(source.path), source.size, source.stamp)
            name, origin = escaped(name), escaped(origin)
            performer, action = (label if label and label == escaped(label) else None for label in (performer, action))
            self.unreadable[source.path] = fault
        start_s, end_s = span
        if span != (None, None):
            start_s = start_s or 0.0
            name += f" [{_short(start_s)}-{'end' if end_s is None else _short(end_s) + ' s'}]"
        fold = fold if self.settings.own_folds else None
        details = fold, started_at, self.is_published, vehicle, found
        self.entries.append(Entry(name, source, origin, performer, action, start_s, end_s, *details))

    def finish(self) -> Dataset:
        for column in ("performer", "action", "fold", "vehicle"):
            self._unify_spellings(column)
        self._drop_repeats()
        self._note_skipped()
        if self.settings.frame_rate is None and any(len(e.source.parts) > 1 for e in self.entries):
            self.notes.append(
                f"Numbered images and OpenPose files carry no time, so {USUAL_FRAME_RATE:g} frames per second "
                "are assumed. Set dataset.frame_rate to the camera's."
            )
        synthetic = storage.exists(storage.join(self.root, SYNTHETIC_MARKER))
        problems, notes = tuple(map(escaped, self.problems)), tuple(map(escaped, self.notes))
        unreadable = {path: escaped(why) for path, why in self.unreadable.items() if path == escaped(path)}
        return Dataset(self.path, tuple(self.entries), problems, notes, synthetic, unreadable, tuple(self.tables))

    def _note_skipped(self) -> None:
        skipped = [each for each in self.listing.skipped if each.path not in self.unreadable]
        self.notes += [f"{self.shown(each.path)} is not read: {each.reason}" for each in skipped[:MAX_NAMED]]
        if rest := [self.relative(each.path) for each in skipped[MAX_NAMED:]]:
            self.notes.append(f"Not read either, for reasons like these: {some_of(rest)}.")

    def _unify_spellings(self, column: str) -> None:
        """Give names that count as one their commonest spelling."""
        counts = Counter(getattr(entry, column) for entry in self.entries)
        groups = defaultdict(list)
        for name in filter(None, counts):
            groups[folded(name)].append(name)
        chosen: dict[str, Any] = {}
        for names in groups.values():
            usual = tidy(max(names, key=lambda name: (counts[name], name)))
            chosen.update({name: usual for name in names if name != usual})
            if others := {tidy(name) for name in names} - {usual}:
                self.notes.append(f'The {column} "{usual}" is also spelt {some_of(sorted(others))}. They count as one.')
        for place, entry in enumerate(self.entries if chosen else ()):
            if (name := getattr(entry, column)) in chosen:
                self.entries[place] = replace(entry, **{column: chosen[name]})

    def _drop_repeats(self) -> None:
        """Keep the first listing of each clip, so that none is counted twice and names are unique."""
        firsts: dict[tuple[str, str], Entry] = {}
        repeats = []
        for entry in self.entries:
            span = "" if entry.start_s is None else entry.name[entry.name.rindex("[") :]
            first = firsts.setdefault((entry.source.path, span), entry)
            if first is entry:
                continue
            if differences := " and ".join(_differences(first, entry)):
                clash = (
                    f'{entry.origin}: "{entry.name}" is the same footage as in {first.origin}, but has {differences}.'
                )
                if self.is_published:
                    self.notes.append(f"{clash} It is left out.")
                else:
                    self.problems.append(f"{clash} Correct or remove one of them.")
            else:
                repeats.append(entry.name)
        if repeats:
            self.notes.append(f"Listed more than once and counted once: {some_of(repeats)}.")
        self.entries = list(firsts.values())


def _differences(first: Entry, second: Entry) -> Iterable[str]:
    for column in ("performer", "action", "fold", "started_at", "vehicle"):
        if getattr(first, column) != getattr(second, column):
            yield f'the {column} "{getattr(second, column) or ""}" instead of "{getattr(first, column) or ""}"'


def folded(name: str) -> str:
    """Return one spelling for names that differ only in letter case, letter width, spaces or typography."""
    return tidy(unicodedata.normalize("NFKC", name).translate(_AS_TYPED)).casefold()


def tidy(name: str) -> str:
    return " ".join(composed(name).split())


def _short(time_s: float) -> str:
    return f"{time_s:.3f}".rstrip("0").rstrip(".")
