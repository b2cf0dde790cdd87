"""How a model's input is computed from an excerpt, and every descriptor that a model can ask for by name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from ddray.arrays import Array
from ddray.errors import InputError
from ddray.registry import Registry, source_digest
from ddray.store.samples import Excerpt

type Clip = Mapping[str, Array]
"""One excerpt's descriptors by name. Those that need a driver are absent when there was none."""


@dataclass(frozen=True, eq=False)
class Descriptor:
    """A family of named arrays that are cheapest to compute together, such as the keyframes for every K."""

    names: tuple[str, ...]
    reads: tuple[str, ...]
    """The extracted features that `compute` needs."""
    compute: Callable[[Excerpt], Clip]
    """Depends on nothing but the excerpt: no label, no other clip, no position in the recording."""
    version: int = 1
    """Raise it when the values change, so that stored ones are computed again."""

    def add_to_registry(self) -> None:
        if isinstance(self.names, str) or isinstance(self.reads, str):
            raise InputError('A descriptor\'s names and reads are tuples, such as ("pose",).')
        DESCRIPTORS.add(self, *self.names)

    @property
    def fingerprint(self) -> object:
        is_from_outside = DESCRIPTORS.is_from_outside(self.names[0])
        return [self.version, source_digest(self.compute)] if is_from_outside else self.version


DESCRIPTORS: Registry[Descriptor] = Registry("descriptor")


def descriptors_of(names: Iterable[str]) -> list[Descriptor]:
    return list(dict.fromkeys(DESCRIPTORS[name] for name in names))


def features_read_by(names: Iterable[str]) -> set[str]:
    return {feature for descriptor in descriptors_of(names) for feature in descriptor.reads}


def describe(excerpt: Excerpt, names: Iterable[str]) -> Clip:
    """Return the named descriptors, less those whose input the excerpt lacks."""
    available = {feature for feature, samples in excerpt.samples.items() if len(samples.times_s)}
    possible = [descriptor for descriptor in descriptors_of(names) if available.issuperset(descriptor.reads)]
    return {name: array for descriptor in possible for name, array in descriptor.compute(excerpt).items()}
