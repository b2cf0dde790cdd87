"""Which of a model's labels is normal driving."""

import re
from collections.abc import Sequence

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.errors import InputError, did_you_mean
from ddray.wording import quoted, some_of

# Matched whole, so that "unsafe" and "not_normal" are not. c0 is State Farm's, sitting_still is Drive&Act's.
_NORMAL = re.compile(r"(c?0)?((safe|normal)(driving|drive)?|driv(e|ing)(safe|normal)(ly)?)|c0|sittingstill")


def plain_name(label: str) -> str:
    """Return a label without what spellings differ in: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", label.casefold())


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


def normal_label(labels: Sequence[str], named: str | None) -> str:
    if named is not None:
        return label_named(named, labels, "--normal")
    found = list(filter(sounds_normal, labels))
    if len(found) > 1:
        raise InputError(f"Each of {some_of(found)} may be normal driving. Name one with --normal LABEL.")
    if not found:
        raise InputError(
            f"None of the model's labels is named like normal driving: {some_of(labels)}. Name it with --normal LABEL. "
            "A model that has no such label would take all driving for distraction: train one with clips of it."
        )
    return found[0]
