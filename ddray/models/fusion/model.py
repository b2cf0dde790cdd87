"""The `fusion` model: a branch for each descriptor that the training clips have, and their mixture."""

import re
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import Array, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip
from ddray.descriptors.fusion import (
    APPEARANCE,
    GREYED_LOOKS,
    LOOKS,
    MIRRORED_LOOKS,
    MOTION,
    POSTURE,
    TRAJECTORY,
    nose_beside_ears,
)
from ddray.extractors.dinov2.extractor import REGION_COUNTS, SHAPE
from ddray.models.experiment import Experiment, grid
from ddray.models.fusion.branch import VIEWS, BranchDesign, branch_scores, fit_branch
from ddray.models.fusion.familiarity import Familiarity, learn_views, strangeness
from ddray.models.fusion.mixing import inner_folds, learnable, mixing_weights
from ddray.registry import register

REGION_SHARES = {"grid": 0.4, "hands": 0.2, "head": 0.2, "beside-head": 0.2}
_APPEARANCE_SHARES = np.concatenate(
    [np.full(count * SHAPE[1], REGION_SHARES[name] / count) for name, count in REGION_COUNTS.items()]
)
DESIGNS = {
    LOOKS: BranchDesign(penalty=0.15, column_shares=1.0),
    APPEARANCE: BranchDesign(penalty=0.15, column_shares=_APPEARANCE_SHARES),
    POSTURE: BranchDesign(penalty=0.03, column_shares=1.0, gamma=0.5),
    TRAJECTORY: BranchDesign(penalty=0.1, gamma=0.5),
    MOTION: BranchDesign(penalty=0.3),
}
TRAINED = (LOOKS, POSTURE, TRAJECTORY, MOTION)
"""The branches of a new model. Those of ddray 0.1 have APPEARANCE in the place of LOOKS."""
PROFILE_LIMBS = 0.1
DRIVER_SHARE = 0.95
"""With a driver in this share of the training clips, a clip without one is unlike what was learned."""


class Fusion:
    """Its probabilities take every action for equally likely, whatever their shares of the training clips."""

    def __init__(self, label_count: int, seed: int) -> None:
        self._label_count, self._seed = label_count, seed
        self._state: dict[str, Array] = {}
        self._branches: dict[str, dict[str, Array]] = {}
        self._in_mirror: list[int | None] = list(range(label_count))
        self._views = np.zeros((0, 0), np.float32)

    @property
    def descriptors(self) -> tuple[str, ...]:
        return tuple(self._branches or (*TRAINED, GREYED_LOOKS, MIRRORED_LOOKS))

    @property
    def needs_driver(self) -> bool:
        return bool(self._state.get("needs_driver", False))

    @property
    def tells_familiarity(self) -> bool:
        return LOOKS in self._branches

    @property
    def driver_faces(self) -> str | None:
        """The side of the picture that the drivers of its training clips look to, if they are seen in profile."""
        offset = nose_beside_ears(self._branches[POSTURE]["mean"]) if POSTURE in self._branches else 0
        return None if abs(offset) < PROFILE_LIMBS else "right" if offset > 0 else "left"

    def name_labels(self, labels: Sequence[str]) -> None:
        """Learn which label a clip has in a mirror: `phone_left` becomes `phone_right`."""
        numbers = {label.casefold(): number for number, label in enumerate(labels)}
        self._in_mirror = [numbers.get(_other_side(label.casefold())) for label in labels]

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        seen, codes = np.unique(labels, return_inverse=True)
        one_hot = np.eye(len(seen))
        folds = inner_folds(codes, performers)
        fair = learnable(codes, folds)
        random = np.random.default_rng(self._seed)
        state = {"labels": seen, "needs_driver": np.array(np.mean([POSTURE in clip for clip in clips]) >= DRIVER_SHARE)}
        held_out = []
        for name in TRAINED:
            having = [index for index, clip in enumerate(clips) if name in clip]
            if not having:
                continue
            copies = self._copies(clips, labels, seen) if name == LOOKS else []
            examples = [*((clips[index][name], codes[index], index) for index in having), *copies]
            descriptors, own_codes, owners = map(list, zip(*examples, strict=True))
            scores = np.zeros((len(clips), VIEWS, len(seen)))
            learned, scores[having] = fit_branch(
                DESIGNS[name], descriptors, one_hot[own_codes], folds[owners], random, len(copies)
            )
            if name == LOOKS:
                learned |= learn_views(descriptors, folds[owners], random)
                learned["usual_fit"] = np.array(max(np.median(scores[having, 0].max(axis=1)), 1e-3))
            state |= {f"{name}/{key}": value for key, value in learned.items()}
            held_out.append(scores)
        scores = np.stack(held_out, axis=1)[fair]
        mixing = _mixing_table(scores, one_hot[codes[fair]])
        logits = np.einsum("bv,cbvl->cl", mixing[(1,) * len(held_out)], scores)
        self.restore(state | {"mixing": mixing, "usual_margins": _usual_margins(logits, codes[fair])})

    def _copies(self, clips: Sequence[Clip], labels: IntArray, seen: IntArray) -> list[tuple[Array, int, int]]:
        """Return each altered copy's looks, its label's place in `seen`, and its clip."""
        return [
            (clip[name], int(np.searchsorted(seen, label)), index)
            for index, (clip, own) in enumerate(zip(clips, labels, strict=True))
            for name, label in ((GREYED_LOOKS, own), (MIRRORED_LOOKS, self._in_mirror[own]))
            if name in clip and label is not None and label in seen
        ]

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

    def usual_margins(self, normal: int) -> FloatArray | None:
        """Return each label's log odds against `normal` in the held-out clips of `normal`, if there were any."""
        seen = self._state["labels"]
        if "usual_margins" not in self._state or normal not in seen:
            return None
        margins = np.zeros(self._label_count)
        margins[seen] = self._state["usual_margins"][np.searchsorted(seen, normal)]
        return None if np.isnan(margins).any() else margins

    def familiarity(self, clip: Clip) -> Familiarity:
        if LOOKS not in clip:
            return Familiarity(0.0, 1.0)
        learned = self._branches[LOOKS]
        fit = branch_scores(DESIGNS[LOOKS], learned, clip[LOOKS])[0].max() / learned["usual_fit"]
        return Familiarity(strangeness(clip[LOOKS], self._views, float(learned["limit"])), float(fit))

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
        if LOOKS in self._branches:
            self._views = self._branches[LOOKS]["vectors"].astype(np.float32)


def _other_side(label: str) -> str:
    return re.sub("left|right", lambda side: "right" if side[0] == "left" else "left", label)


def _usual_margins(logits: FloatArray, codes: IntArray) -> FloatArray:
    """Return in each label's row the median, over its clips, of every label's logit less its own."""
    table = np.full((logits.shape[1],) * 2, np.nan)
    for code in np.unique(codes):
        table[code] = np.median((logits - logits[:, [code]])[codes == code], axis=0)
    return table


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


register(Experiment("fusion", Fusion, quick_grid=grid(), inputs_optional=True, assumes_equal_shares=True, version=2))
