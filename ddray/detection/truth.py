"""The true spans of a run, and how the history's events score against them."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace

from ddray.datasets.dataset import Dataset
from ddray.datasets.problems import content_problems
from ddray.detection.actions import ActionRules
from ddray.detection.events import Event
from ddray.detection.history import History, TripRecord
from ddray.detection.scores import EventScores, score_events, true_spans, truth_notes
from ddray.errors import InputError, refuse
from ddray.keys import make_key
from ddray.store.recording import Recording


@dataclass(frozen=True)
class Truth:
    dataset: Dataset
    actions: ActionRules
    spans: dict[str, list[Event]]
    """By path."""

    @classmethod
    def of(cls, dataset: Dataset, recordings: Mapping[str, Recording], actions: ActionRules) -> Truth:
        """Raise if a span does not fit its recording."""
        infos = {path: each.info for path, each in recordings.items()}
        labelled = replace(dataset, entries=tuple(each for each in dataset.entries if each.action))
        refuse(content_problems(labelled, {}, infos))
        durations_s = {path: info.duration_s for path, info in infos.items()}
        names = [*actions.normals, *actions.severities]
        return cls(dataset, actions, true_spans(dataset, durations_s, names, actions.normals[0]))

    def contradicted(self, history: History, footage: Dataset) -> list[str]:
        """Return the videos of `footage` that the history has scored against other spans."""
        if not (history.info and history.info.scores):
            return []
        paths = {entry.listed_path: entry.source.path for entry in footage.entries}
        return [
            name for name, key in history.info.truth_keys.items() if name in paths and key != self._key(paths[name])
        ]

    def scores(self, history: History) -> EventScores | None:
        trips = history.trips({row["trip"] for row in history.rows("path", self.spans)})
        pairs = [(self._in_trip(trip), trip.events) for trip in trips]
        return score_events(pairs, *self.actions.normals) if pairs else None

    def keys(self, history: History) -> dict[str, str]:
        return {row["video"]: self._key(row["path"]) for row in history.rows("path", self.spans)}

    def notes(self, history: History, trained_on: Sequence[str]) -> list[str]:
        scored = {row["path"]: self.spans[row["path"]] for row in history.rows("path", self.spans)}
        return truth_notes(self.dataset, scored, [*self.actions.normals, *self.actions.severities], trained_on)

    def _key(self, path: str) -> str:
        return make_key(sorted(astuple(span)[:4] for span in self.spans.get(path, ())))

    def _in_trip(self, trip: TripRecord) -> list[Event]:
        return [
            replace(span, start_s=span.start_s + shift_s, end_s=span.end_s + shift_s)
            for row, shift_s in zip(trip.videos, trip.offsets_s, strict=True)
            for span in self.spans.get(row["path"], ())
        ]


def refuse_unrelated(truth: Dataset, dataset: Dataset) -> None:
    paths = {source.path for source in dataset.sources} if truth is not dataset else set()
    if truth is not dataset and not any(entry.action and entry.source.path in paths for entry in truth.entries):
        raise InputError(
            f"{truth.path} gives an action for none of the recordings in {dataset.path}. "
            "List their true spans with the columns path, action, start_s and end_s."
        )
