"""Whether a new model beats the one whose findings were reviewed, on labels that neither learned from.

The old model's answer is the one that the reviewer saw, so it came before the label. That is why each old model is
compared only on what it found itself: it may have learned from the labels of an earlier one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN, Entry
from ddray.detection.labels import SPELLINGS, sideless_name, sounds_normal
from ddray.wording import counted

SIGNIFICANCE = 0.05
_NORMAL = "normal driving"
_VERDICTS = {
    "better": "The new model beats {}",
    "worse": "The new model is worse than {}",
    "mixed": "The new model raises fewer false alarms than {}, but misses more",
    "too few": "There are too few labels to tell whether the new model beats {}",
}


class Contest(NamedTuple):
    labels: int
    new_right: int
    old_right: int


@dataclass(frozen=True)
class Comparison:
    old_model: str
    verdict: Literal["better", "worse", "mixed", "too few"]
    p_value: float
    """Of `sign_flip_p`, over videos."""
    videos: int
    normal: Contest
    distracted: Contest
    is_same_driver: bool
    """Whether other videos were held out, for want of other drivers."""

    def lines(self) -> Iterator[str]:
        verdict = _VERDICTS[self.verdict].format(self.old_model)
        if not (count := self.normal.labels + self.distracted.labels):
            yield f"{verdict}: none could be kept out of training."
            return
        unseen = "videos of the same driver" if self.is_same_driver else "drivers"
        yield f"{verdict} (p = {self.p_value:.2g}, by a paired sign-flip test over {counted(self.videos, 'video')})."
        yield f"  On {counted(count, 'label')}, of {unseen} that the new model did not learn from:"
        for kind, tally in (
            ("Normal driving left alone", self.normal),
            ("Distractions named rightly", self.distracted),
        ):
            if tally.labels:
                yield f"  {kind}: {tally.new_right} of {tally.labels}, against {tally.old_right}"
        yield "  The old model led to these labels, so they overstate its false alarms and understate its misses."


class _Pair(NamedTuple):
    video: str
    is_normal: bool
    is_new_right: bool
    is_old_right: bool


def comparisons(entries: Sequence[Entry], answers: Mapping[int, str], renamed: Mapping[str, str]) -> list[Comparison]:
    """`answers` are the new model's, out of fold and by the entry's place. `renamed` maps the old models' labels."""
    pairs: dict[str, list[_Pair]] = defaultdict(list)
    for place, entry in enumerate(entries):
        if (found := entry.found) and found.model:
            own, truth = pairs[found.model], _meaning(str(entry.action))
            if place in answers and found.action not in ("", UNCERTAIN, NO_DRIVER):
                new, old = _meaning(answers[place]), _meaning(renamed.get(found.action, found.action))
                own.append(_Pair(found.video, truth == _NORMAL, new == truth, old == truth))
    is_same_driver = len({entry.performer for entry in entries}) == 1
    return [_compared(model, own, is_same_driver) for model, own in sorted(pairs.items())]


def sign_flip_p(gains: Iterable[int]) -> float:
    """Return the exact chance of a sum so far from 0, if each gain could as well have been a loss.

    With gains of 1 and -1 this is McNemar's test. One video's labels are not independent, and count as one gain.
    """
    gains, chances = list(gains), np.ones(1)
    for size in map(abs, gains):
        chances = (np.pad(chances, (0, 2 * size)) + np.pad(chances, (2 * size, 0))) / 2
    sums = np.arange(len(chances)) - len(chances) // 2
    return min(1.0, float(chances[np.abs(sums) >= abs(sum(gains))].sum()))


def _compared(model: str, pairs: Sequence[_Pair], is_same_driver: bool) -> Comparison:
    normal, distracted = ([pair for pair in pairs if pair.is_normal == kind] for kind in (True, False))
    gains, in_distractions = _gains(pairs), _gains(distracted)
    p_value = sign_flip_p(gains)
    # Where most events were rejected, a model that calls everything normal would win.
    misses_more = sum(in_distractions) < 0 and (
        sign_flip_p(in_distractions) < SIGNIFICANCE or 2 * _tally(distracted).new_right < _tally(distracted).old_right
    )
    return Comparison(
        model,
        "too few" if p_value >= SIGNIFICANCE else "worse" if sum(gains) < 0 else "mixed" if misses_more else "better",
        p_value,
        len(gains),
        _tally(normal),
        _tally(distracted),
        is_same_driver,
    )


def _gains(pairs: Iterable[_Pair]) -> list[int]:
    by_video = Counter[str]()
    for pair in pairs:
        by_video[pair.video] += pair.is_new_right - pair.is_old_right
    return list(by_video.values())


def _tally(pairs: Sequence[_Pair]) -> Contest:
    return Contest(len(pairs), sum(pair.is_new_right for pair in pairs), sum(pair.is_old_right for pair in pairs))


def _meaning(label: str) -> str:
    """No model wins by calling `phone` `calling`, or `phone_left`."""
    name = sideless_name(label)
    described = (action for action, spelling in SPELLINGS.items() if re.fullmatch(spelling, name))
    return _NORMAL if sounds_normal(label) else next(described, name or label)
