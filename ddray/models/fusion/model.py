"""The `fusion` model: a branch for each descriptor that the training clips have, and their mixture."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import Array, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip
from ddray.descriptors.fusion import APPEARANCE, MOTION, POSTURE, TRAJECTORY
from ddray.extractors.dinov2.extractor import REGION_COUNTS, SHAPE
from ddray.models.experiment import Experiment, grid
from ddray.models.fusion.branch import VIEWS, BranchDesign, branch_scores, fit_branch
from ddray.models.fusion.mixing import inner_folds, learnable, mixing_weights
from ddray.registry import register

REGION_SHARES = {"grid": 0.4, "hands": 0.2, "head": 0.2, "beside-head": 0.2}
_APPEARANCE_SHARES = np.concatenate(
    [np.full(count * SHAPE[1], REGION_SHARES[name] / count) for name, count in REGION_COUNTS.items()]
)
DESIGNS = {
    APPEARANCE: BranchDesign(penalty=0.15, column_shares=_APPEARANCE_SHARES),
    POSTURE: BranchDesign(penalty=0.03, column_shares=1.0, gamma=0.5),
    TRAJECTORY: BranchDesign(penalty=0.1, gamma=0.5),
    MOTION: BranchDesign(penalty=0.3),
}
DRIVER_SHARE = 0.95
"""With a driver in this share of the training clips, a clip without one is unlike what was learned."""


class Fusion:
    """Its probabilities take every action for equally likely, whatever their shares of the training clips."""

    def __init__(self, label_count: int, seed: int) -> None:
        self._label_count, self._seed = label_count, seed
        self._state: dict[str, Array] = {}
        self._branches: dict[str, dict[str, Array]] = {}

    @property
    def descriptors(self) -> tuple[str, ...]:
        return tuple(self._branches or DESIGNS)

    @property
    def needs_driver(self) -> bool:
        return bool(self._state.get("needs_driver", False))

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        seen, codes = np.unique(labels, return_inverse=True)
        targets = np.eye(len(seen))[codes]
        folds = inner_folds(codes, performers)
        random = np.random.default_rng(self._seed)
        state = {"labels": seen, "needs_driver": np.array(np.mean([POSTURE in clip for clip in clips]) >= DRIVER_SHARE)}
        held_out = []
        for name, design in DESIGNS.items():
            having = [index for index, clip in enumerate(clips) if name in clip]
            if having:
                descriptors = [clips[index][name] for index in having]
                scores = np.zeros((len(clips), VIEWS, len(seen)))
                learned, scores[having] = fit_branch(design, descriptors, targets[having], folds[having], random)
                state |= {f"{name}/{key}": value for key, value in learned.items()}
                held_out.append(scores)
        fair = learnable(codes, folds)
        self.restore(state | {"mixing": _mixing_table(np.stack(held_out, axis=1)[fair], targets[fair])})

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        probabilities = np.zeros((len(clips), self._label_count), np.float32)
        for row, clip in zip(probabilities, clips, strict=True):
            mixing = self._state["mixing"][tuple(int(name in clip) for name in self._branches)]
            logits = np.zeros(len(self._state["labels"]))
            for weights, (name, learned) in zip(mixing, self._branches.items(), strict=True):
                if name in clip:
                    logits += weights @ branch_scores(DESIGNS[name], learned, clip[name])
            row[self._state["labels"]] = scipy.special.softmax(logits)
        return probabilities

    def state(self) -> dict[str, Array]:
        return dict(self._state)

    def restore(self, state: Mapping[str, Array]) -> None:
        if (needed := state["labels"].max() + 1) > self._label_count:
            raise ValueError(f"it learned {needed} labels, but names only {self._label_count}")
        self._state = dict(state)
        self._branches = {
            name: {key.removeprefix(f"{name}/"): value for key, value in state.items() if key.startswith(f"{name}/")}
            for name in DESIGNS
            if f"{name}/weights" in state
        }


def _mixing_table(held_out: FloatArray, targets: FloatArray) -> FloatArray:
    """Return (branches, VIEWS) weights for each set of branches that a clip may have, indexed by their presence.

    A branch that adds little beside the others must count for more when it is alone.
    """
    clip_count, branch_count, _, label_count = held_out.shape
    table = np.zeros((*[2] * branch_count, branch_count, VIEWS))
    for presence in product((0, 1), repeat=branch_count):
        if len(present := np.flatnonzero(presence)):
            scores = held_out[:, present].reshape(clip_count, len(present) * VIEWS, label_count)
            table[presence][present] = mixing_weights(scores, targets).reshape(-1, VIEWS)
    return table


register(Experiment("fusion", Fusion, quick_grid=grid(), inputs_optional=True, assumes_equal_shares=True))
