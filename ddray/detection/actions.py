"""What each action means to a fleet: how much it counts, how sure the model must be, and whether it is wanted."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.events import Event, end_to_end
from ddray.detection.labels import SPELLINGS, label_named, plain_name, sideless_name
from ddray.errors import InputError
from ddray.settings import ActionSettings

SEVERITIES = {
    SPELLINGS["texting"]: 3.0,
    SPELLINGS["phone"]: 2.0,
    r"(talk|talking|chat|chatting|speaking)((to|with)?(a|the)?\w*passengers?)?|c9": 0.0,
}
"""By the spellings of a label. Any other distraction counts once."""


def default_severity(action: str) -> float:
    return next((value for pattern, value in SEVERITIES.items() if re.fullmatch(pattern, sideless_name(action))), 1.0)


@dataclass(frozen=True)
class ActionRules:
    normals: list[str]
    """The first is the model's own normal driving."""
    severities: dict[str, float]
    """Of each distraction."""
    least_confidences: dict[str, float]
    ignored: list[str]

    @classmethod
    def make(cls, actions: Sequence[str], normals: list[str], settings: Mapping[str, ActionSettings]) -> ActionRules:
        """A name without a side, such as `texting`, stands for both hands unless a hand has its own settings."""
        distractions = [action for action in actions if action not in (*normals, NO_DRIVER, UNCERTAIN)]
        if "weighted" in distractions:
            raise InputError('Rename the action "weighted": the tables use its column, weighted_events, for a total.')
        own: dict[str, dict[str, object]] = {action: {} for action in distractions}
        named = [(_meant_by(name, actions), each) for name, each in settings.items()]
        for meant, each in sorted(named, key=lambda pair: -len(pair[0])):
            for action in meant:
                if action not in own:
                    raise InputError(f'setting detect.actions: "{action}" is normal driving. Remove it there.')
                own[action] |= each.model_dump(exclude_unset=True)
        merged = {action: ActionSettings.model_validate(values) for action, values in own.items()}
        return cls(
            normals,
            {action: default_severity(action) if it.severity is None else it.severity for action, it in merged.items()},
            {action: each.min_confidence for action, each in merged.items() if each.min_confidence},
            [action for action, each in merged.items() if each.ignore],
        )

    def applied(self, events: Sequence[Event]) -> list[Event]:
        """An ignored action becomes normal driving, and one below its own threshold uncertain."""
        changed, cuts_s = [], []
        for event in events:
            if event.action in self.ignored:
                changed.append(replace(event, action=self.normals[0] if self.normals else UNCERTAIN))
            elif (event.confidence or 0) < self.least_confidences.get(event.action, 0):
                changed.append(replace(event, action=UNCERTAIN))
            else:
                changed.append(event)
                continue
            cuts_s += [event.start_s, event.end_s]
        return end_to_end([changed], cuts_s)


def _meant_by(name: str, actions: Sequence[str]) -> list[str]:
    sided = [action for action in actions if sideless_name(action) == plain_name(name)]
    return sided or [label_named(name, actions, "setting detect.actions")]
