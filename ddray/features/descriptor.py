"""How a model's input is computed from an excerpt."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ddray.arrays import Array
from ddray.data.excerpt import Excerpt

type Clip = Mapping[str, Array]
"""One excerpt's descriptors by name. Those that need a driver are absent when there was none."""


@dataclass(frozen=True)
class Descriptor:
    """A family of named arrays that are cheapest to compute together, such as the keyframes for every K."""

    names: tuple[str, ...]
    reads: tuple[str, ...]
    """The extracted features that `compute` needs."""
    compute: Callable[[Excerpt], Clip]
    """Depends on nothing but the excerpt: no label, no other clip, no position in the recording."""
    version: int = 1
    """Raise it when the values change, so that stored ones are computed again."""
