"""Extractors, descriptors and experiments by name. ddray's own and a user's are registered alike."""

import inspect
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Protocol

from ddray.errors import DdrayError, InputError, did_you_mean
from ddray.keys import make_key

ENTRY_POINTS = "ddray.plugins"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)


class Registry[Item]:
    """The package that owns one registers its own items on import, and then calls `seal`."""

    def __init__(self, noun: str, reserved: Iterable[str] = ()) -> None:
        self.noun, self._reserved = noun, set(reserved)
        self._items: dict[str, Item] = {}
        self._is_sealed = False

    def add(self, item: Item, *names: str) -> None:
        for name in names:
            if not _NAME.fullmatch(name):  # It becomes the name of a file.
                raise InputError(f'"{name}" cannot name a {self.noun}. Use letters, digits, dots and hyphens.')
            if name.lower() in self._reserved:
                raise InputError(f'"{name}" is a name of ddray\'s own. Give your {self.noun} another.')
        self._items |= dict.fromkeys(names, item)
        if self._is_sealed:
            _from_outside[self.noun, names] = item

    def seal(self) -> None:
        self._reserved |= self._items.keys()
        self._is_sealed = True

    def is_from_outside(self, name: str) -> bool:
        return name not in self._reserved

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


_from_outside: dict[tuple[str, tuple[str, ...]], Any] = {}


def register[Item: Plugin](item: Item) -> Item:
    """Make an extractor, a descriptor or an experiment known by its name, here and on every worker.

    Args:
        item: A subclass of `Extractor`, a `Descriptor` or an `Experiment`. It replaces an earlier one of yours
            that has the same name.

    Returns:
        The item, so that this can decorate a class.
    """
    item.add_to_registry()
    return item


def from_outside() -> list[Plugin]:
    """Return what users have registered, which travels to the workers with each job."""
    return list(_from_outside.values())


def source_digest(*code: Any) -> str | None:
    """Stands in for the version that a user forgets to raise, so that edited code is not answered from the store."""
    try:
        return make_key([inspect.getsource(each) for each in code])
    except OSError, TypeError:
        return None


@cache
def _import_plugins() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            raise DdrayError(f'The plugin "{entry.name}" ({entry.value}) cannot be imported: {error}') from error
