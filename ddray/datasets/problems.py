"""What would make an evaluation of a data set impossible or misleading."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from math import inf

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN, Dataset, Entry
from ddray.video.source import VideoInfo
from ddray.wording import some_of

END_TOLERANCE_S = 1.0
"""People round the end of a recording up to a whole second."""
OVERLAP_TOLERANCE_S = 1e-3
_TRAIN_COPES = "This stops only `eval`, and not `train`."
_SPLIT_NAME = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?)([ _-]?(set|data))?", re.IGNORECASE)


def training_problems(dataset: Dataset) -> list[str]:
    """Return what rules out any honest model, as far as the labels show it."""
    problems = [*_split_names(dataset), *_reserved_actions(dataset), *_fold_problems(dataset)]
    if len(dataset.actions) < 2 and _can_be_counted(dataset):
        problems.append(f"The only action is {some_of(dataset.actions)}. Add clips of another to tell it from.")
    return problems


def evaluation_problems(dataset: Dataset) -> list[str]:
    """Return that, and what rules out scoring by performer."""
    problems = training_problems(dataset)
    if len(dataset.performers) < 2 and _can_be_counted(dataset):
        problems.append(
            f"The only performer is {some_of(dataset.performers)}, but a model is scored on people that it never saw. "
            f"Add clips of at least one more; five or more give a usable figure. {_TRAIN_COPES}"
        )
    elif not _has_own_folds(dataset):
        problems += [f"{problem} {_TRAIN_COPES}" for problem in _lone_actions(dataset)]
    return problems


def unscorable_actions(dataset: Dataset) -> list[str]:
    """Return those of a single performer, which no fold can both learn and test. A published split has none."""
    return [] if _has_own_folds(dataset) else list(_lone_performers(dataset))


def evaluation_notes(dataset: Dataset) -> list[str]:
    """Return what is worth knowing before an evaluation, but does not stop it."""
    notes = []
    if len(dataset.performers) == 2:
        notes.append("With two performers there are no inner folds, so settings are not searched. Add a third.")
    notes += [
        f"{some_of(alike)} count as different {kind}s. If they are one {kind}, spell them alike."
        for kind, names in (("performer", dataset.performers), ("action", dataset.actions))
        for alike in _look_alikes(names)
    ]
    if _has_own_folds(dataset) and not dataset.is_paired:
        notes += _lone_actions(dataset)  # A published split is scored as it is, rare actions and all.
        untested = sorted({entry.performer or "" for entry in dataset.entries if not entry.fold})
        notes.append(
            "The data set's own folds replace the generated ones; set dataset.own_folds to false to ignore them."
            + (f" Only trained on, never tested: {some_of(untested)}." if untested else "")
        )
    if overlaps := list(_overlaps(dataset.entries, lambda entry: entry.source.path, lambda entry: entry.action)):
        earlier, later = overlaps[0]
        notes.append(
            f'Spans that overlap one with another action: {len(overlaps):,}. The first is "{later.name}" '
            f'({later.origin}), which is "{later.action}" while "{earlier.name}" is "{earlier.action}".'
        )
    return notes


def content_problems(dataset: Dataset, content_ids: Mapping[str, str], infos: Mapping[str, VideoInfo]) -> list[str]:
    """Return what only the recordings themselves show. Both mappings are by source path, and may lack some."""
    problems = [
        f'{entry.origin}: "{entry.name}" reaches outside its recording, which lasts {info.duration_s:.2f} s. '
        "Give start_s and end_s in seconds from the start of that recording, not in frames or as the time of day."
        for entry in dataset.entries
        if (info := infos.get(entry.source.path)) and _is_outside(entry, info.duration_s) and not entry.is_published
    ]
    hashed = [entry for entry in dataset.entries if entry.performer and entry.source.path in content_ids]
    problems += [
        f'{later.origin}: "{later.name}" of performer "{later.performer}" is the same footage as "{earlier.name}" of '
        f'performer "{earlier.performer}" ({earlier.origin}), so it would leak from training into testing. '
        "Correct or remove one of them."
        for earlier, later in _overlaps(hashed, lambda e: content_ids[e.source.path], lambda e: e.performer)
    ]
    return problems


def within_recordings(dataset: Dataset, durations_s: Mapping[str, float]) -> Dataset:
    """Leave out a public data set's spans that lie mostly past their recording's end. `durations_s` is by path."""
    kept, notes = [], []
    for entry in dataset.entries:
        duration_s, stays = durations_s.get(entry.source.path, inf), True
        if entry.is_published and _is_outside(entry, duration_s):
            stays = (entry.start_s or 0) + _end_s(entry) < 2 * duration_s
            outcome = "It is cut there" if stays else "It is left out"
            notes.append(
                f'{entry.origin}: "{entry.name}" passes its recording\'s end at {duration_s:.2f} s. {outcome}.'
            )
        if stays:
            kept.append(entry)
    return replace(dataset, entries=tuple(kept), notes=(*dataset.notes, *notes))


def _look_alikes(names: Iterable[str]) -> list[list[str]]:
    """Return the groups of names that differ only in punctuation, leading zeros or a closing ".0"."""
    groups = defaultdict(list)
    for name in names:
        groups[re.sub(r"(?<!\d)0+(?=\d)|(?<=\d)\.0$|[\s_.,'-]", "", name.casefold())].append(name)
    return [alike for alike in groups.values() if len(alike) > 1]


def _has_own_folds(dataset: Dataset) -> bool:
    return any(entry.fold for entry in dataset.entries)


def _can_be_counted(dataset: Dataset) -> bool:
    """Rows that could not be read would make the counts look worse than they are."""
    return bool(dataset.entries or not dataset.problems)


def _lone_performers(dataset: Dataset) -> dict[str, str]:
    by_action = _grouped(dataset, lambda entry: entry.action, lambda entry: entry.performer)
    return {action: performers[0] for action, performers in by_action if len(performers) == 1}


def _lone_actions(dataset: Dataset) -> list[str]:
    return [
        f'Only the performer "{performer}" does the action "{action}", so it cannot be both learned and '
        "tested. Add another performer's clips of it, merge it with another action, or remove it."
        for action, performer in _lone_performers(dataset).items()
    ]


def _split_names(dataset: Dataset) -> Iterator[str]:
    if names := list(filter(_SPLIT_NAME.fullmatch, dataset.performers)):
        yield (
            f"{some_of(names)} stands where a performer is expected, but names a split, in which one person may appear "
            "on both sides. Name the folders after people, or write a manifest with a performer and a fold column."
        )


def _reserved_actions(dataset: Dataset) -> Iterator[str]:
    for action in dataset.actions:
        if action.casefold() in (NO_DRIVER, UNCERTAIN):
            yield f'The action "{action}" is what ddray answers when it cannot tell. Rename it or remove its clips.'


def _fold_problems(dataset: Dataset) -> Iterator[str]:
    folds = {entry.fold for entry in dataset.entries}
    if len(folds) == 1 and None not in folds:
        yield f'Every clip is in the fold "{folds.pop()}", which leaves none to train on. Use two folds or more.'
    for performer, names in _grouped(dataset, lambda entry: entry.performer, lambda entry: entry.fold or "train"):
        if len(names) > 1:
            yield (
                f'The fold column splits the performer "{performer}" between {some_of(names)}, so a model would be '
                "tested on someone it was trained on. Give each performer one fold, or set dataset.own_folds to false."
            )


def _is_outside(entry: Entry, duration_s: float) -> bool:
    return (entry.start_s or -inf) >= duration_s or (entry.end_s or 0) > duration_s + END_TOLERANCE_S


def _grouped(
    dataset: Dataset, key: Callable[[Entry], str | None], value: Callable[[Entry], str | None]
) -> list[tuple[str, list[str]]]:
    """Return each key with the different values that its entries have."""
    groups = defaultdict(set)
    for entry in dataset.entries:
        if (name := key(entry)) and (member := value(entry)):
            groups[name].add(member)
    return sorted((name, sorted(members)) for name, members in groups.items())


def _overlaps(
    entries: Iterable[Entry], recording: Callable[[Entry], str], label: Callable[[Entry], str | None]
) -> Iterator[tuple[Entry, Entry]]:
    """Yield (earlier, later) for each entry that shares time with an earlier one of another label."""
    # Of a recording, the entry that reaches furthest and the furthest of another label are all that can matter.
    furthest: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.start_s or 0):
        known = furthest[recording(entry)]
        rival = next((other for other in known if label(other) != label(entry)), None)
        if rival and _end_s(rival) > (entry.start_s or 0) + OVERLAP_TOLERANCE_S:
            yield rival, entry
        first, *rest = sorted([*known, entry], key=_end_s, reverse=True)
        known[:] = [first, *[other for other in rest if label(other) != label(first)][:1]]


def _end_s(entry: Entry) -> float:
    return inf if entry.end_s is None else entry.end_s
