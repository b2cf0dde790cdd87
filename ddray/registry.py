"""Extractors, descriptors and experiments by name. ddray's own and a user's are registered alike."""

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Protocol

from ddray.code_digest import code_digest
from ddray.errors import DdrayError, InputError, did_you_mean

ENTRY_POINTS = "ddray.plugins"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)


class Registry[Item]:
    """The package that owns one registers its own items on import, and then calls `seal`."""

    def __init__(self, noun: str, reserved: Iterable[str] = ()) -> None:
        self.noun, self._reserved = noun, set(reserved)
        self._items: dict[str, Item] = {}
        self._is_sealed = False

    def add(self, item: Item, names: tuple[str, ...], code: object) -> None:
        for name in names:
            if not _NAME.fullmatch(name):  # It becomes the name of a file.
                raise InputError(f'"{name}" cannot name a {self.noun}. Use letters, digits, dots and hyphens.')
            if name.lower() in self._reserved:
                raise InputError(f'"{name}" is a name of ddray\'s own. Give your {self.noun} another.')
        self._items |= dict.fromkeys(names, item)
        if self._is_sealed:
            _from_outside.items[self.noun, names] = item
            _from_outside.digests |= dict.fromkeys(((self.noun, name) for name in names), code_digest(code))

    def seal(self) -> None:
        self._reserved |= self._items.keys()
        self._is_sealed = True

    def digest(self, name: str) -> str | None:
        """Return a key of the code that a user registered under `name`, or None for ddray's own."""
        return _from_outside.digests.get((self.noun, name))

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """A slip in a user's code stops the job and is named, where it would pass for the fault of each video."""
        try:
            yield
        except Exception as error:
            if isinstance(error, DdrayError) or not self.digest(name):
                raise
            line = traceback.extract_tb(error.__traceback__)[-1]
            raise DdrayError(
                f'Your {self.noun} "{name}" failed in {line.name}, line {line.lineno}: {type(error).__name__}: {error}'
            ) from error

    def __getitem__(self, name: str) -> Item:
        if name not in self._items and name not in self.names():
            raise InputError(
                f'There is no {self.noun} "{name}".{did_you_mean(name, self._items)} '
                f"The {self.noun}s are {', '.join(self._items)}. One of your own must be registered first."
            )
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def names(self) -> list[str]:
        _import_plugins()
        return list(self._items)

    def named(self, names: Iterable[str]) -> list[Item]:
        """Return the items in the order of their registration."""
        wanted = {name: self[name] for name in names}
        return [wanted[name] for name in self._items if name in wanted]


class Plugin(Protocol):
    def add_to_registry(self) -> None: ...


@dataclass
class Registrations:
    """What users have registered, which travels to the workers with each job."""

    items: dict[tuple[str, tuple[str, ...]], Any] = field(default_factory=dict)
    digests: dict[tuple[str, str], str] = field(default_factory=dict)

    def adopt(self) -> None:
        """A worker has the code without its source, so it keeps the digests that the job's own process made."""
        for item in self.items.values():
            register(item)
        _from_outside.digests |= self.digests


_from_outside = Registrations()


def register[Item: Plugin](item: Item) -> Item:
    """Make an extractor, a descriptor or an experiment known by its name, here and on every worker.

    Args:
        item: A subclass of `Extractor`, a `Descriptor` or an `Experiment`. It replaces an earlier one of yours
            that has the same name.

    Returns:
        The item, so that this can decorate a class.
    """
    if not hasattr(item, "add_to_registry"):
        raise InputError(f"{item!r} is not a subclass of ddray.Extractor, a ddray.Descriptor or a ddray.Experiment.")
    item.add_to_registry()
    return item


def from_outside() -> Registrations:
    return _from_outside


@cache
def _import_plugins() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            raise DdrayError(f'The plugin "{entry.name}" ({entry.value}) cannot be imported: {error}') from error
