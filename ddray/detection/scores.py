"""Events scored against true spans. Time without a label is not judged, except by the AI City score."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf

import numpy as np
from pydantic import BaseModel

from ddray.arrays import FloatArray
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN, Dataset
from ddray.datasets.problems import within_recordings
from ddray.detection.events import Event
from ddray.detection.labels import is_distraction, plain_name, sounds_normal
from ddray.wording import some_of

LEAST_OVERLAP = 0.5
AI_CITY_REACH_S = 10.0
JOINED_GAP_S = 1e-3
type Pair = tuple[Sequence[Event], Sequence[Event]]
"""One recording's true spans, which may overlap or leave gaps, and its events."""


class EventScores(BaseModel):
    """Each ratio is None when there was nothing to divide by."""

    labelled_s: float
    normal_s: float
    frame_accuracy: float | None
    true_events: int
    event_precision: float | None
    event_recall: float | None
    event_f1: float | None
    false_alarms: int
    false_alarms_per_hour: float | None
    overlap_score: float | None


def true_spans(
    truth: Dataset, durations_s: Mapping[str, float], actions: Sequence[str], normal: str
) -> dict[str, list[Event]]:
    """Return the spans of those recordings that `durations_s` has the path of."""
    names = {action: _own_name(action, actions, normal) for action in truth.actions}
    spans = defaultdict(list)
    for entry in within_recordings(truth, durations_s).entries:
        if entry.action and entry.source.path in durations_s:
            end_s = min(inf if entry.end_s is None else entry.end_s, durations_s[entry.source.path])
            spans[entry.source.path].append(Event(entry.start_s or 0.0, end_s, names[entry.action]))
    return dict(spans)


def truth_notes(
    truth: Dataset, spans: Mapping[str, Sequence[Event]], actions: Sequence[str], trained_on: Sequence[str]
) -> list[str]:
    """Return what makes the scores mean less than they seem to."""
    labelled = [entry for entry in truth.entries if entry.action]
    true_actions = {span.action for own in spans.values() for span in own}
    known = {performer.casefold() for performer in trained_on}
    scored = {entry.performer for entry in labelled if entry.performer and entry.source.path in spans}
    findings = {
        "The scores are too high for new drivers, since the model was trained on": {
            performer for performer in scored if performer.casefold() in known
        },
        "True actions that the model has no label for count as missed distractions": (
            true_actions - {*actions, NO_DRIVER, UNCERTAIN}
        ),
        "Labelled recordings that failed or are not in the input are not scored": {
            entry.listed_path for entry in labelled if entry.source.path not in spans
        },
    }
    return [f"{finding}: {some_of(sorted(names))}." for finding, names in findings.items() if names]


def _own_name(action: str, actions: Sequence[str], normal: str) -> str:
    if action in actions:
        return action
    alike = (own for own in (*actions, NO_DRIVER, UNCERTAIN) if plain_name(own) == plain_name(action))
    return next(alike, normal if sounds_normal(action) else action)


def score_events(recordings: Iterable[Pair], normal: str, *also_normal: str) -> EventScores:
    labelled_s = right_s = normal_s = overlap_sum = 0.0
    true_count = judged_count = match_count = false_alarms = overlap_count = 0
    for pair in recordings:
        listed, events = ([replace(e, action=normal) if e.action in also_normal else e for e in side] for side in pair)
        truth = _joined(listed)
        true_events = [span for span in truth if is_distraction(span.action, normal)]
        alarms = [event for event in events if is_distraction(event.action, normal)]
        labelled, distracted = _covered_s(events, truth), _covered_s(events, true_events)
        safe = _covered_s(events, [*true_events, *(span for span in truth if span.action == normal)]) - distracted
        labelled_s += float(labelled.sum())
        normal_s += float(safe.sum())
        for action in {span.action for span in truth}:
            found, true = ([each for each in side if each.action == action] for side in (events, truth))
            right_s += float(_covered_s(found, true).sum())

        is_alarm = np.array([is_distraction(event.action, normal) for event in events], bool)
        durations_s = np.array([event.duration_s for event in events])
        false_alarms += int((is_alarm & (safe > labelled / 2 + 1e-6)).sum())
        judged_count += int((is_alarm & (labelled >= LEAST_OVERLAP * durations_s - 1e-6)).sum())
        true_count += len(true_events)
        match_count += len(_matched_overlaps(true_events, alarms, LEAST_OVERLAP, np.inf))
        overlaps = _matched_overlaps(true_events, alarms, 0, AI_CITY_REACH_S)
        overlap_sum += sum(overlaps)
        overlap_count += len(true_events) + len(alarms) - len(overlaps)
    return EventScores(
        labelled_s=round(labelled_s, 3),
        normal_s=round(normal_s, 3),
        frame_accuracy=_ratio(right_s, labelled_s),
        true_events=true_count,
        event_precision=_ratio(match_count, judged_count),
        event_recall=_ratio(match_count, true_count),
        event_f1=_ratio(2 * match_count, true_count + judged_count),
        false_alarms=false_alarms,
        false_alarms_per_hour=_ratio(false_alarms * 3600, round(normal_s, 3)),
        overlap_score=_ratio(overlap_sum, overlap_count),
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _joined(spans: Iterable[Event]) -> list[Event]:
    """Return the spans in order of start, with those of one action that touch as one: data sets cut long ones up."""
    joined: list[Event] = []
    latest: dict[str, int] = {}
    for span in sorted(spans, key=lambda span: span.start_s):
        place = latest.get(span.action)
        if place is not None and span.start_s <= joined[place].end_s + JOINED_GAP_S:
            joined[place] = replace(joined[place], end_s=max(joined[place].end_s, span.end_s))
        else:
            latest[span.action] = len(joined)
            joined.append(span)
    return joined


def _covered_s(events: Sequence[Event], spans: Iterable[Event]) -> FloatArray:
    """Return how much of each event lies in any of the spans."""
    union = _bounds(_joined(replace(span, action="") for span in spans))
    if not len(union):
        return np.zeros(len(events))
    lengths_s = union[:, 1] - union[:, 0]
    covered_until = np.column_stack([lengths_s.cumsum() - lengths_s, lengths_s.cumsum()])
    return np.diff(np.interp(_bounds(events), union.ravel(), covered_until.ravel()))[:, 0]


def _matched_overlaps(truth: Sequence[Event], found: Sequence[Event], least: float, reach_s: float) -> list[float]:
    """Give each true event in turn the free one of its action with the highest IoU, both ends within `reach_s`."""
    bounds, actions = _bounds(found), np.array([event.action for event in found], str)
    is_free = np.ones(len(found), bool)
    overlaps = []
    for true in truth:
        shared_s = np.minimum(bounds[:, 1], true.end_s) - np.maximum(bounds[:, 0], true.start_s)
        either_s = np.maximum(bounds[:, 1], true.end_s) - np.minimum(bounds[:, 0], true.start_s)
        overlap = np.maximum(shared_s, 0) / either_s
        is_near = (np.abs(bounds - (true.start_s, true.end_s)) <= reach_s).all(axis=1)
        (fitting,) = np.nonzero(is_free & is_near & (actions == true.action) & (overlap >= least))
        if len(fitting):
            best = fitting[overlap[fitting].argmax()]
            is_free[best] = False
            overlaps.append(float(overlap[best]))
    return overlaps


def _bounds(events: Sequence[Event]) -> FloatArray:
    return np.array([(event.start_s, event.end_s) for event in events]).reshape(-1, 2)
