"""`pretrained`: actions told apart by sentences, with no labels and no training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import Array, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip
from ddray.descriptors.fusion import LOOKS, POSTURE
from ddray.extractors.siglip.extractor import SHAPE, VECTORS
from ddray.extractors.siglip.sentences import sentence_vectors
from ddray.models.experiment import Experiment
from ddray.settings import ExtractionSettings

NAME = "pretrained"
NORMAL = "safe_driving"
WINDOW_S = 2.0
SLOPE = 3.0
"""Log odds per point. A point is a hundredth of a cosine, by which an action's sentences fit better than NORMAL's."""


@dataclass(frozen=True)
class DescribedAction:
    """The defaults are those of an action that a user describes."""

    sentences: tuple[str, ...]
    places: tuple[float, float, float] = (0.6, 0.2, 0.2)
    """The weights of the whole view, of the hand that fits better, and of the face."""
    usual: float = -1.0
    """Its points in normal driving, until a driver's own are known."""
    rise: float = 3.0
    """How far above that it is as likely as normal driving."""


NORMAL_SENTENCES = (
    "a driver with both hands on the steering wheel",
    "a driver looking at the road",
    "a person driving a car",
)
ACTIONS = {
    "phone": DescribedAction(
        (
            "a driver holding a phone to their ear",
            "a driver talking on a mobile phone",
            "a person making a phone call in a car",
        ),
        places=(0.6, 0.0, 0.4),
        usual=-1.7,
        rise=4.0,
    ),
    "texting": DescribedAction(
        (
            "a driver texting on a phone",
            "a driver looking down at a phone in their hand",
            "a hand holding a smartphone",
        ),
        places=(0.75, 0.25, -0.25),  # A phone at the face is a call.
        usual=-3.3,
        rise=2.5,
    ),
    "drinking": DescribedAction(
        ("a driver drinking from a bottle", "a driver drinking from a cup", "a person drinking from a can"),
        places=(0.67, 0.22, 0.11),
        usual=-5.2,
        rise=5.0,
    ),
}


def pretrained_state(actions: Mapping[str, DescribedAction], settings: ExtractionSettings) -> dict[str, Array]:
    """Return the arrays of a model whose labels are NORMAL and then the actions."""
    groups = [NORMAL_SENTENCES, *(action.sentences for action in actions.values())]
    vectors = sentence_vectors([sentence for group in groups for sentence in group], settings)
    normal, *means = (part.mean(axis=0) for part in np.split(vectors, np.cumsum(list(map(len, groups)))[:-1]))
    return {
        "directions": 100 * (np.array(means) - normal),
        **{name: np.array([getattr(each, name) for each in actions.values()]) for name in ("places", "usual", "rise")},
    }


class Pretrained:
    descriptors = (LOOKS, POSTURE)
    """The posture only tells that there is a driver."""
    needs_driver = True

    def __init__(self, label_count: int, seed: int, actions: object = None) -> None:
        """`actions` only records what the arrays were made from."""
        self._state: dict[str, Array] = {}

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        raise NotImplementedError("it learns nothing from clips")

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        log_odds = np.zeros((len(clips), 1 + len(self._state["rise"])))
        for row, clip in zip(log_odds, clips, strict=True):
            if LOOKS in clip:
                row[1:] = SLOPE * (self._points(clip[LOOKS]) - self._state["usual"] - self._state["rise"])
        return scipy.special.softmax(log_odds, axis=1).astype(np.float32)

    def usual_margins(self, normal: int) -> FloatArray | None:
        return np.append(0, -SLOPE * self._state["rise"]) if normal == 0 else None

    def state(self) -> dict[str, Array]:
        return dict(self._state)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._state = dict(state)

    def _points(self, looks: Array) -> FloatArray:
        vectors = looks.reshape(-1, *SHAPE)[:, : len(VECTORS)].astype(np.float32)
        whole, right, left, face = (vectors @ self._state["directions"].T).swapaxes(0, 1)
        return (np.mean([whole, np.maximum(right, left), face], axis=1).T * self._state["places"]).sum(axis=1)


EXPERIMENT = Experiment(NAME, Pretrained, assumes_equal_shares=True)
"""Not registered, since there is nothing to evaluate by cross-validation or to train."""
