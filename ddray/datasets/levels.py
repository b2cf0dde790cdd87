"""Folder names that are plainly not those of people, or of actions."""

import re
from collections.abc import Collection

from ddray.datasets.table import plain
from ddray.wording import some_of

_NEITHER = {
    "times of day": r"(day|night|morning|afternoon|evening)(time)?",
    "days": r"(mon|tues|wednes|thurs|fri|satur|sun)day|(day|week)\d+|(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])",
    "cameras": r"(cam(era)?|view|ch(annel)?)\d+|[a-z]*(camera|cam|view)|rgb|ir|nir|infrared|depth|thermal|colou?r",
    "sessions": r"(session|trip|take|run|recording|part|batch|fold|split)\d+",
    "kinds of file": r"(raw)?(videos?|images|imgs|frames|clips|data|dataset|recordings|labels|annotations)|dcim",
}
_NOT_PEOPLE = _NEITHER | {
    "cameras": _NEITHER["cameras"] + r"|front|rear|side|cabin|interior",
    "vehicles": r"(van|car|truck|lorry|bus|taxi|vehicle)\d+",
    "weather": r"sunny|rainy|cloudy|foggy|snowy|overcast",
    "groups": r"(fe)?males?|men|women|group(\d+|[a-z])",
    "actions": r"(safe|normal|distracted|drink|eat|text|phone|call|talk|smok|yawn|reach|radio|makeup|hairmakeup)"
    r"(ing)?(driving|drive|call|left|right|side|behind|backseat|topassenger){0,2}",
}
_NOT_ACTIONS = _NEITHER | {
    "people": r"(user(id)?|driver|subject|subj|sub|participant|person|performer|vp|p|s)\d+",
    "splits": r"train(ing)?|val(id(ation)?)?|test(ing)?",
}


def wrong_level(performers: Collection[str], actions: Collection[str]) -> str | None:
    """Say what stands in the place of the performers or the actions, if every name there is something else."""
    for role, names, others in (("performers", performers, _NOT_PEOPLE), ("actions", actions, _NOT_ACTIONS)):
        kinds = [next((kind for kind in others if re.fullmatch(others[kind], plain(name))), "") for name in names]
        if kinds and all(kinds):
            return f"its {role} would be {some_of(sorted(names))}, which name {' and '.join(sorted({*kinds}))}"
    return None
