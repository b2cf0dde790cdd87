"""What evaluation, training and prediction ask of a model."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from ddray.arrays import Array, FloatArray, IntArray
from ddray.features.descriptor import Clip


class Model(Protocol):
    """Built as `Kind(label_count=..., seed=..., **settings)`, cheaply, from JSON-compatible settings.

    Everything learned, scaling and PCA too, is learned inside `fit`.
    """

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the descriptors that it reads from each clip."""

    @property
    def needs_driver(self) -> bool:
        """Whether a clip without a pose must be kept from it. Asked again after `fit`."""

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        """Learn from labels in range(label_count), some of which may not occur."""

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        """Return (clips, label_count) probabilities. A clip's row does not depend on the other clips."""

    def state(self) -> dict[str, Array]:
        """Return what `fit` learned, as plain numeric arrays."""

    def restore(self, state: Mapping[str, Array]) -> None:
        """Take the place of `fit` on a model built with the same arguments."""
