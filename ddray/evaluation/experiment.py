"""What defines an experiment: a kind of model and the settings to choose from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal

from ddray.features.catalogue import descriptors_of, features_read_by
from ddray.models.protocol import Model

type Point = Mapping[str, Any]
"""One choice of a model's settings."""


def grid(**axes: Sequence[Any]) -> tuple[Point, ...]:
    return tuple(dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


@dataclass(frozen=True)
class Experiment:
    name: str
    kind: Callable[..., Model]
    grid: tuple[Point, ...]
    quick_grid: tuple[Point, ...]
    default: Point
    """Declared beforehand, for where nothing can be chosen: the random protocols, or a lone training performer."""
    constants: Point = field(default_factory=dict)
    trial_per: Literal["shape", "fold"] = "shape"
    """Which fits share a worker. Those of a fold do when they have a first stage in common."""
    neural: bool = False
    random_protocols: bool = False
    inputs_optional: bool = False
    """Whether it makes do with whichever of its features the input gives."""
    version: int = 1
    """Raise it when the model learns differently, so that stored fits are repeated."""

    def points(self, quick: bool) -> tuple[Point, ...]:
        return self.quick_grid if quick else self.grid

    def build(self, point: Point, label_count: int, seed: int) -> Model:
        return self.kind(label_count=label_count, seed=seed, **self.constants, **point)

    @property
    def descriptors(self) -> list[str]:
        points = (*self.grid, *self.quick_grid, self.default)
        return list(dict.fromkeys(name for point in points for name in self.build(point, 2, 0).features))

    @property
    def features(self) -> set[str]:
        return features_read_by(self.descriptors)

    @property
    def fingerprint(self) -> list[object]:
        versions = [descriptor.version for descriptor in descriptors_of(self.descriptors)]
        return [self.name, self.version, self.constants, versions]
