"""What defines an experiment: a kind of model and the settings to choose from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal

import numpy as np

from ddray.descriptors.catalogue import DESCRIPTORS, descriptors_of, features_read_by
from ddray.errors import InputError
from ddray.extractors.protocol import EXTRACTORS
from ddray.keys import make_key
from ddray.models.protocol import Model
from ddray.registry import Registry

type Point = Mapping[str, Any]
"""One choice of a model's settings."""


EXPERIMENTS: Registry[Experiment] = Registry("experiment")


def grid(**axes: Iterable[Any]) -> tuple[Point, ...]:
    """Return every combination of settings.

    Args:
        **axes: The values to try for each setting.
    """
    listed = ([axis] if isinstance(axis, str) else axis for axis in axes.values())
    plain = ([value.item() if isinstance(value, np.generic) else value for value in axis] for axis in listed)
    return tuple(dict(zip(axes, values, strict=True)) for values in product(*plain))


@dataclass(frozen=True)
class Experiment:
    name: str
    kind: Callable[..., Model]
    """Called with `label_count`, `seed`, the constants and one point."""
    grid: tuple[Point, ...] = ({},)
    quick_grid: tuple[Point, ...] = ()
    """For --quick. By default, the whole grid."""
    declared: Point | None = None
    """For where nothing can be chosen: the random protocols, or a lone training performer. By default, the first."""
    constants: Point = field(default_factory=dict)
    beyond_paper: Point = field(default_factory=dict)
    """Added to each point that is searched, unless `evaluation.beyond_paper` is off."""
    worker_per: Literal["shape", "fold"] = "shape"
    """Which fits share a worker. Those of a fold do when they have a first stage in common."""
    uses_ray_train: bool = False
    """Whether its final fit runs there, and Train is told the model's `loss_per_epoch`."""
    random_protocols: bool = False
    inputs_optional: bool = False
    """Whether it makes do with whichever of its features the input gives."""
    assumes_equal_shares: bool = False
    """Whether its probabilities take every action for equally likely, whatever their shares of the training clips."""
    classifies_movements: bool = False
    """Whether `detect` gives it a recording's movements, in place of sliding windows."""
    version: int = 1
    """Raise it when the model learns differently, so that stored fits are repeated."""

    def add_to_registry(self) -> None:
        try:
            make_key(self.grid, self.quick_grid, self.default, self.constants)
        except (TypeError, IndexError) as error:
            raise InputError(f'The grid of "{self.name}" must hold numbers, text, lists or None: {error}') from None
        EXPERIMENTS.add(self, (self.name,), code=[self.kind, self.constants])

    @property
    def default(self) -> Point:
        return self.grid[0] if self.declared is None else self.declared

    def points(self, quick: bool) -> tuple[Point, ...]:
        return (quick and self.quick_grid) or self.grid

    def build(self, point: Point, label_count: int, seed: int) -> Model:
        return self.kind(label_count=label_count, seed=seed, **self.constants, **point)

    @property
    def descriptors(self) -> list[str]:
        points = (*self.grid, *self.quick_grid, self.default)
        return list(dict.fromkeys(name for point in points for name in self.build(point, 2, 0).descriptors))

    @property
    def features(self) -> set[str]:
        return features_read_by(self.descriptors)

    @property
    def fingerprint(self) -> list[object]:
        versions = [descriptor.fingerprint for descriptor in descriptors_of(self.descriptors)]
        return [self.name, self.version, self.constants, versions, *filter(None, [EXPERIMENTS.digest(self.name)])]

    @property
    def code(self) -> str | None:
        """A key of all the users' code that its models rest on, if they rest on any."""
        digests = [EXPERIMENTS.digest(self.name), *map(DESCRIPTORS.digest, self.descriptors)]
        digests += map(EXTRACTORS.digest, sorted(self.features))
        return make_key(self.version, digests) if any(digests) else None


def experiments_named(names: Iterable[str] | None) -> list[Experiment]:
    """Return the named experiments in the order of their registration, or all of them for None."""
    return EXPERIMENTS.named(EXPERIMENTS.names() if names is None else list(names) or [""])
