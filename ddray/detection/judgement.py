"""From what a model said of each step to what is believed: against the driver's baseline, and only where it can tell.

A model that reads SigLIP has the sentences of `pretrained` beside it. They score alike in every car, so they say which
steps are no normal driving, and they answer when the view is unlike the training data.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ddray.arrays import Array, BoolArray, FloatArray
from ddray.detection.baseline import Baseline, calm_steps, learn_baseline, margins_of
from ddray.detection.events import Event, column_rows
from ddray.detection.labels import SPELLINGS, sideless_name
from ddray.detection.smoothing import reweighted
from ddray.models import pretrained
from ddray.models.prediction import Opinion
from ddray.models.saved import TrainedModel

UNFAMILIAR_VIEW, UNKNOWN_ACTION, NEVER_NORMAL = "unfamiliar view", "unknown action", "never normal"
CALL = 1 + list(pretrained.ACTIONS).index("phone")
USUAL_WORD_MARGINS = np.array([0, *(-pretrained.SLOPE * action.rise for action in pretrained.ACTIONS.values())])

PLAIN_MARGIN = 4.0
"""Past it, a model that has no sentences beside it is believed rather than the baseline."""
PLAIN_MARGIN_BESIDE_WORDS = 8.0
CAUTION = 1.5
"""Log odds for normal driving, when a model takes all actions for equally likely. Set for 0.5% of false alarms."""
WORD_WEIGHT = 3.0
"""What the sentences add to a label's margin between normal driving and their own threshold."""
FULL_TRUST = 0.8
LONE_STRANGENESS = 0.9
"""The limit without a baseline, which would otherwise make up for a somewhat different view."""
LEAST_RESEMBLANCE = 0.3
MOST_WORD_SHIFT = 0.5
"""Of the sentences' usual margins. A baseline cannot take away more, so what they see plainly stays."""
NEVER_NORMAL_TRIPS, NEVER_NORMAL_S, NEVER_NORMAL_SHARE = 3, 1800.0, 0.9
"""With so many trips and seconds, of which this share has no baseline, the camera misleads the model."""


@dataclass(frozen=True)
class Steps:
    """What was stored for each step. Probabilities are zeros where there is no driver."""

    lengths_s: FloatArray
    whole: FloatArray
    short: FloatArray
    words: FloatArray | None = None
    """The probabilities of `pretrained`, beside a model that tells its familiarity."""
    familiarity: FloatArray | None = None
    """Each step's strangeness and resemblance."""

    @classmethod
    def from_table(cls, table: pa.Table) -> Steps:
        names = [name for name in ("whole", "short", "words", "familiarity") if name in table.column_names]
        lengths_s = table["end_s"].to_numpy() - table["start_s"].to_numpy()
        return cls(lengths_s, **{name: column_rows(table[name]) for name in names})


@dataclass(frozen=True)
class Normality:
    """What a trip's steps are judged against."""

    own: Baseline = field(default_factory=Baseline)
    words: Baseline = field(default_factory=Baseline)
    strangeness: float = 0.0
    seen_s: float = 0.0
    is_other_way: bool = False
    """Whether the driver faces the other way than those that the model learned from."""
    is_never_normal: bool = False

    @property
    def is_unfamiliar(self) -> bool:
        is_strange = self.strangeness > np.interp(self.own.trust, [0, FULL_TRUST], [LONE_STRANGENESS, 1])
        return bool(is_strange or (self.is_other_way and self.own.trust < FULL_TRUST))


def is_never_normal(trips: Sequence[Normality]) -> bool:
    """Whether a camera's trips look distracted from end to end, for longer than a call lasts."""
    seen_s, filled = (
        sum(trip.seen_s for trip in trips),
        [trip for trip in trips if trip.seen_s and not trip.own.seconds],
    )
    filled_s = sum(trip.seen_s for trip in filled)
    return len(filled) >= NEVER_NORMAL_TRIPS and filled_s >= max(NEVER_NORMAL_S, NEVER_NORMAL_SHARE * seen_s)


@dataclass(frozen=True)
class Verdicts:
    whole: FloatArray
    short: FloatArray
    is_uncertain: BoolArray
    notes: Array
    """Why the model's own answer does not stand, or empty text."""


@dataclass(frozen=True)
class Judge:
    normal: int
    usual: FloatArray | None
    """The model's margins in the normal driving of drivers that it never saw."""
    meanings: BoolArray
    """(labels of `pretrained`, own labels): which mean the same."""
    plain_margin: float
    caution: float
    is_of_sentences: bool

    @classmethod
    def make(cls, model: TrainedModel, normal_label: str | None) -> Judge:
        """Without a label of normal driving it learns no baseline."""
        labels = model.info.labels
        normal = -1 if normal_label is None else labels.index(normal_label)
        usual = model.model.usual_margins(normal) if hasattr(model.model, "usual_margins") else None
        plain = 0.0 if model.is_pretrained else PLAIN_MARGIN_BESIDE_WORDS if model.words else PLAIN_MARGIN
        is_cautious = model.experiment.assumes_equal_shares and not model.is_pretrained and normal >= 0
        return cls(
            normal, usual, _meanings(labels, normal), plain, CAUTION if is_cautious else 0.0, model.is_pretrained
        )

    def normality(self, steps: Steps) -> Normality:
        """Learn from a whole trip."""
        is_seen = steps.short.any(axis=1) & steps.whole.any(axis=1)
        if self.normal < 0 or not is_seen.any():
            return Normality()
        margins, step_s = margins_of(steps.whole, self.normal), float(np.median(steps.lengths_s))
        is_plain, seen_s = margins.max(axis=1) > self.plain_margin, float(steps.lengths_s[is_seen].sum())
        if steps.words is None or steps.familiarity is None:
            own = learn_baseline(margins, steps.lengths_s, calm_steps(is_seen, is_plain, step_s))
            return Normality(own, seen_s=seen_s)

        word_margins, strangeness = margins_of(steps.words, 0), float(np.median(steps.familiarity[is_seen, 0]))
        is_plain |= ((margins > PLAIN_MARGIN) & (self._support(steps.words) > 0)).any(axis=1)  # Both see the same.
        is_calm = calm_steps(is_seen, (word_margins.max(axis=1) > 0) | (is_plain & (strangeness <= 1)), step_s)
        own, words = (learn_baseline(each, steps.lengths_s, is_calm) for each in (margins, word_margins))
        return Normality(own, words, strangeness, seen_s)

    def after(self, trip: Normality, earlier: Sequence[Normality]) -> Normality:
        """Return a trip's normality with the help of the camera's earlier trips."""
        own = trip.own.after([each.own for each in earlier], lasting=self.meanings[CALL])
        words = trip.words.after([each.words for each in earlier], lasting=np.arange(len(self.meanings)) == CALL)
        return replace(trip, own=own, words=words)

    def verdicts(self, steps: Steps, normality: Normality) -> Verdicts:
        verdicts = self._against_baseline(steps, normality)
        is_open = normality.is_never_normal & (verdicts.whole.argmax(axis=1) != self.normal) & steps.short.any(axis=1)
        notes = np.where(is_open, NEVER_NORMAL, verdicts.notes)
        return replace(verdicts, is_uncertain=verdicts.is_uncertain | is_open, notes=notes)

    def _against_baseline(self, steps: Steps, normality: Normality) -> Verdicts:
        is_normal = np.arange(steps.whole.shape[1]) == self.normal
        shifts = normality.own.shifts(self.usual, MOST_WORD_SHIFT if self.is_of_sentences else np.inf)
        whole, short = (
            reweighted(each, np.exp(shifts + self.caution * is_normal)) for each in (steps.whole, steps.short)
        )
        if steps.words is None or steps.familiarity is None:
            return Verdicts(whole, short, np.zeros(len(whole), bool), np.full(len(whole), ""))

        words = reweighted(steps.words, np.exp(normality.words.shifts(USUAL_WORD_MARGINS, MOST_WORD_SHIFT)))
        if normality.is_unfamiliar:
            return self.fall_back(whole, words, hears_model=normality.own.trust > 0.5)
        support = np.exp(WORD_WEIGHT * self._support(words))
        whole, short = reweighted(whole, support), reweighted(short, support)
        return self.unless_unknown(whole, short, words, steps.familiarity[:, 1])

    def _support(self, words: FloatArray) -> FloatArray:
        """Return for each of the model's labels what its sentences say: -0.5 as usual, 0.5 at their threshold."""
        risen = 1 - margins_of(words, 0)[:, 1:] / USUAL_WORD_MARGINS[1:]
        return (risen - 0.5) @ self.meanings[1:]

    def of_clip(self, opinion: Opinion, is_other_way: bool = False) -> Verdicts:
        """Judge a clip that has no trip around it."""
        own, words = opinion.probabilities[None], opinion.words[None]
        if not words.size:
            return Verdicts(own, own, np.array([False]), np.array([""]))
        strangeness, resemblance = opinion.familiarity
        if strangeness > 1 or is_other_way:
            return self.fall_back(own, words, hears_model=True)
        return self.unless_unknown(own, own, words, np.array([resemblance]))

    def unless_unknown(
        self, whole: FloatArray, short: FloatArray, words: FloatArray, resemblance: FloatArray
    ) -> Verdicts:
        """Leave a distraction open when the pictures fit no label well, and the sentences do not name it either."""
        best = whole.argmax(axis=1)
        is_doubted = (best != self.normal) & ~self.meanings[words.argmax(axis=1), best]
        is_unknown = is_doubted & (resemblance < LEAST_RESEMBLANCE) & short.any(axis=1)
        return Verdicts(whole, short, is_unknown, np.where(is_unknown, UNKNOWN_ACTION, ""))

    def fall_back(self, own: FloatArray, words: FloatArray, hears_model: bool) -> Verdicts:
        """Return the sentences' probabilities under the model's labels.

        The model chooses the hand. Where it sees an action that no sentence describes, the answer is open.
        """
        shares = self.meanings * (own[:, None] + 1e-20)
        shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-30)
        answers = reweighted(np.einsum("sw,swl->sl", words + 1e-20, shares), np.sign(own.sum(axis=1, keepdims=True)))
        best_word = words.argmax(axis=1)
        sees_other = hears_model & (own[:, ~self.meanings.any(axis=0)].sum(axis=1) > 0.9)
        has_nothing_to_say = not (self.meanings[0].any() and self.meanings[1:].any())
        is_open = ~self.meanings.any(axis=1)[best_word] | ((best_word == 0) & sees_other) | has_nothing_to_say
        is_seen = own.any(axis=1)
        return Verdicts(answers, answers, is_open & is_seen, np.where(is_seen, UNFAMILIAR_VIEW, ""))


def with_notes(events: Sequence[Event], starts_s: FloatArray, notes: Array) -> list[Event]:
    """Give each event the note of most of its steps."""

    def note_of(event: Event) -> str | None:
        first, stop = np.searchsorted(starts_s, [event.start_s, event.end_s])
        texts, counts = np.unique(notes[first:stop], return_counts=True)
        return str(texts[counts.argmax()]) or None if stop > first else None

    return [replace(event, note=event.note or note_of(event)) for event in events]


def _meanings(labels: Sequence[str], normal: int) -> BoolArray:
    names = list(map(sideless_name, labels))
    actions = [[bool(re.fullmatch(SPELLINGS[action], name)) for name in names] for action in pretrained.ACTIONS]
    return np.array([np.arange(len(labels)) == normal, *actions])
