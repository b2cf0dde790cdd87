"""A labelled data set as the true spans of each recording, in the model's own labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import inf

from ddray.data.dataset import NO_DRIVER, UNCERTAIN, Dataset
from ddray.data.events import Event
from ddray.data.wording import some_of
from ddray.evaluation.normal_label import plain_name, sounds_normal


def true_spans(
    truth: Dataset, durations_s: Mapping[str, float], actions: Sequence[str], normal: str
) -> dict[str, list[Event]]:
    """Return the spans of those recordings that `durations_s` has the path of."""
    names = {action: _own_name(action, actions, normal) for action in truth.actions}
    spans = defaultdict(list)
    for entry in truth.entries:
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
