"""What a model's labels mean, told by their names."""

import re
from collections.abc import Sequence

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.errors import InputError, did_you_mean
from ddray.wording import quoted, some_of

# Matched whole, so that "unsafe" and "not_normal" are not. c0 is State Farm's, sitting_still is Drive&Act's.
_NORMAL = re.compile(r"(c?0)?((safe|normal)(driving|drive)?|driv(e|ing)(safe|normal)(ly)?)|c0|sittingstill")
SPELLINGS = {
    "phone": r"(talking(on)?(the)?|making)?(a)?(cell|mobile)?(phone|phonecall|call|calling|phoning)|c[24]",
    "texting": r"text(ing)?|c[13]",
    "drinking": r"drink(ing)?|c6",
}
"""Of the labels that mean each action of `pretrained`, without their side. c1 to c6 are State Farm's."""


def plain_name(label: str) -> str:
    """Return a label without what spellings differ in: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", label.casefold())


def sideless_name(label: str) -> str:
    return re.sub(r"(left|right)(hand)?|\W", "", plain_name(label))


def sounds_normal(label: str) -> bool:
    return bool(_NORMAL.fullmatch(plain_name(label)))


def is_distraction(action: str, normal: str) -> bool:
    return action not in (normal, NO_DRIVER, UNCERTAIN)


def label_named(name: str, labels: Sequence[str], where: str) -> str:
    alike = [label for label in labels if plain_name(label) == plain_name(name)]
    if name not in alike and len(alike) != 1:
        hint = did_you_mean(name, labels) or f" Its labels are {some_of(labels)}."
        raise InputError(f"{where}: the model has no label {quoted(name)}.{hint}")
    return name if name in alike else alike[0]


def normal_labels(labels: Sequence[str], named: str | Sequence[str] | None) -> list[str]:
    """The first is the one that drivers are judged against. Text names one label, or several joined by commas."""
    if isinstance(named, str):
        is_one = plain_name(named) in map(plain_name, labels)
        named = [named] if is_one else [name.strip() for name in named.split(",")]
    if named:
        found = list(dict.fromkeys(label_named(name, labels, "--normal") for name in named))
        return sorted(found, key=lambda label: not sounds_normal(label))
    found = list(filter(sounds_normal, labels))
    if len(found) > 1:
        raise InputError(f"Each of {some_of(found)} may be normal driving. Name those that are with --normal A,B.")
    if not found:
        raise InputError(
            f"None of the model's labels is named like normal driving: {some_of(labels)}. Name it with --normal LABEL. "
            "A model that has no such label would take all driving for distraction: train one with clips of it."
        )
    return found
