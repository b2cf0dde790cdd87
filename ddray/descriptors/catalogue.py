"""How a model's input is computed from an excerpt, and every descriptor that a model can ask for by name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ddray.arrays import Array
from ddray.errors import DdrayError, InputError
from ddray.registry import Registry
from ddray.store.samples import Excerpt
from ddray.wording import some_of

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
        DESCRIPTORS.add(self, tuple(self.names), code=self.compute)

    @property
    def fingerprint(self) -> object:
        return [self.version, digest] if (digest := DESCRIPTORS.digest(self.names[0])) else self.version


DESCRIPTORS: Registry[Descriptor] = Registry("descriptor")


def descriptors_of(names: Iterable[str]) -> list[Descriptor]:
    return list(dict.fromkeys(DESCRIPTORS[name] for name in names))


def features_read_by(names: Iterable[str]) -> set[str]:
    return {feature for descriptor in descriptors_of(names) for feature in descriptor.reads}


def describe(excerpt: Excerpt, names: Iterable[str]) -> Clip:
    """Return the named descriptors, less those whose input the excerpt lacks."""
    available = {feature for feature, samples in excerpt.samples.items() if len(samples.times_s)}
    possible = [descriptor for descriptor in descriptors_of(names) if available.issuperset(descriptor.reads)]
    return {name: array for descriptor in possible for name, array in _computed(descriptor, excerpt).items()}


def _computed(descriptor: Descriptor, excerpt: Excerpt) -> Clip:
    with DESCRIPTORS.blaming(descriptor.names[0]):
        clip = descriptor.compute(excerpt)
        if not isinstance(clip, Mapping) or clip.keys() - {*descriptor.names}:
            raise DdrayError(f"The descriptor of {some_of(descriptor.names)} must return a dictionary with those keys.")
        return {name: np.asarray(array) for name, array in clip.items()}
