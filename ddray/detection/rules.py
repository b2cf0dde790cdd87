"""From classified motion segments to events, with rules that name a sequence of them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from ddray.datasets.dataset import UNCERTAIN
from ddray.detection.events import Event, Windows
from ddray.settings import Rule


def segment_events(
    segments: Windows,
    labels: Sequence[str],
    min_confidence: float,
    rules: Sequence[Rule],
    still_action: str,
    duration_s: float,
) -> list[Event]:
    """Return events from 0 to `duration_s`. The time between segments, outside any rule, is `still_action`."""
    movements = [
        Event(start_s, end_s, labels[row.argmax()] if row.max() >= min_confidence else UNCERTAIN, float(row.max()))
        for start_s, end_s, row in zip(
            segments.starts_s.tolist(), segments.ends_s.tolist(), segments.probabilities, strict=True
        )
    ]
    events, time_s = [], 0.0
    for event in _named_by_rules(_joined(movements), rules):
        events += [Event(time_s, event.start_s, still_action), event]
        time_s = event.end_s
    events.append(Event(time_s, duration_s, still_action))
    return _joined(event for event in events if event.duration_s > 0)


def _named_by_rules(movements: Sequence[Event], rules: Sequence[Rule]) -> Iterator[Event]:
    """Of the rules that match at one movement, the longest wins, and then the first."""
    longest_first = sorted(rules, key=lambda rule: -len(rule.sequence))
    place = 0
    while place < len(movements):
        rule = next(
            (each for each in longest_first if _matches(each, movements[place : place + len(each.sequence)])), None
        )
        parts = movements[place : place + (len(rule.sequence) if rule else 1)]
        yield _as_one(parts, rule.action if rule else parts[0].action)
        place += len(parts)


def _matches(rule: Rule, movements: Sequence[Event]) -> bool:
    is_in_order = tuple(movement.action for movement in movements) == rule.sequence
    return is_in_order and all(
        later.start_s - earlier.end_s <= rule.max_gap_s for earlier, later in pairwise(movements)
    )


def _joined(events: Iterable[Event]) -> list[Event]:
    """Join touching events of one action, such as the parts that a long movement was cut into."""
    groups: list[list[Event]] = []
    for event in events:
        if groups and groups[-1][-1].action == event.action and groups[-1][-1].end_s >= event.start_s:
            groups[-1].append(event)
        else:
            groups.append([event])
    return [_as_one(group, group[0].action) for group in groups]


def _as_one(parts: Sequence[Event], action: str) -> Event:
    known = [(part.confidence, part.duration_s) for part in parts if part.confidence is not None]
    known_s = sum(duration_s for _, duration_s in known)
    mean = round(sum(confidence * duration_s for confidence, duration_s in known) / known_s, 4) if known_s else None
    return Event(parts[0].start_s, parts[-1].end_s, action, mean)
