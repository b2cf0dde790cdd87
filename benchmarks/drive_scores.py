"""Events scored against a drive's true spans, false alarms first."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from benchmarks.drive_footage import NORMAL, TrueSpan

MARGIN_S = 0.7
"""Ignored on both sides of each boundary."""
REPORTED_APART = "talking_to_passenger"
NO_ANSWER = ("uncertain", "no_driver")


def either_hand(action: str) -> str:
    return action.removesuffix("_left").removesuffix("_right")


@dataclass
class Score:
    normal_s: float = 0.0
    flagged_s: float = 0.0
    flagged_as_talking_s: float = 0.0
    called_normal_s: float = 0.0
    shown: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)

    def add(self, truth: Sequence[TrueSpan], events: Sequence[TrueSpan], margin_s: float = MARGIN_S) -> None:
        """A distraction is found when half of it has the right action. A recording's own ends are no boundaries."""
        for span in truth:
            start_s = span.start_s + (margin_s if span is not truth[0] else 0)
            end_s = span.end_s - (margin_s if span is not truth[-1] else 0)
            if end_s <= start_s:  # Too short for margins. It still counts, and is judged whole.
                start_s, end_s = span.start_s, span.end_s
            seconds: Counter[str] = Counter()
            for event in events:
                seconds[either_hand(event.action)] += max(0, min(end_s, event.end_s) - max(start_s, event.start_s))
            action = either_hand(span.action)
            if action == NORMAL:
                self.normal_s += end_s - start_s
                self.called_normal_s += seconds[NORMAL]
                self.flagged_as_talking_s += seconds[REPORTED_APART]
                self.flagged_s += sum(own_s for name, own_s in seconds.items() if name not in (NORMAL, *NO_ANSWER))
            else:
                self.shown[action] += 1
                self.found[action] += seconds[action] >= (end_s - start_s) / 2 - 1e-6

    def row(self, actions: Collection[str] | None = None) -> list[str]:
        """Return normal time flagged, normal time called normal, the distractions found, and each action's count."""
        listed = sorted(action for action in self.shown if actions is None or action in actions)
        counted = [action for action in listed if action != REPORTED_APART]
        found, shown = (sum(counts[action] for action in counted) for counts in (self.found, self.shown))
        talking = f", {self.flagged_as_talking_s / self.normal_s:.1%} as talking" if self.flagged_as_talking_s else ""
        return [
            f"{self.flagged_s / self.normal_s:.1%} of {self.normal_s:.0f} s{talking}",
            f"{self.called_normal_s / self.normal_s:.1%}",
            f"{found / shown:.0%} ({found} of {shown})",
            ", ".join(f"{action} {self.found[action]}/{self.shown[action]}" for action in listed),
        ]
