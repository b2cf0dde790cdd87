"""A data set's descriptors, computed from the store by CPU tasks and kept in it as Arrow tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import batched

import numpy as np

from ddray.arrays import Array
from ddray.descriptors.catalogue import Clip, Descriptor, describe, descriptors_of, features_read_by
from ddray.errors import DamagedFileError, DdrayError
from ddray.keys import make_key
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.store import arrays_table
from ddray.store.files import read_table, write_table
from ddray.store.recording import Span
from ddray.store.store import Store, read_all

GROUP_CLIPS = 32
FOOTAGE_PER_TASK_S = 500
FOLDER = "clips"


@dataclass(frozen=True)
class ClipGroup:
    spans: list[Span]
    names: list[str]
    """Of the descriptors that the store lacks for them."""


def describe_clips(job: Job, spans: Sequence[Span], names: Sequence[str]) -> DescribedClips:
    groups = [list(group) for group in batched(spans, GROUP_CLIPS, strict=False)]
    files = {each: [_file_name(group, each) for group in groups] for each in descriptors_of(names)}
    finished = job.store.finished(FOLDER)
    missing = (
        ClipGroup(group, [each.names[0] for each, own in files.items() if own[number] not in finished])
        for number, group in enumerate(groups)
    )
    stage = Stage("Describing", "group", partial(_describe_group, job.store), (ClipGroup, None), _cost)
    with job.timing("descriptors"):
        for _, outcome in job.map(stage, [group for group in missing if group.names]):
            if isinstance(outcome, Failed):
                raise DdrayError(f"The descriptors of a group of clips could not be computed: {outcome.reason}")
    paths = {each: tuple(job.store.file(FOLDER, name) for name in own) for each, own in files.items()}
    return DescribedClips(len(spans), {name: own for each, own in paths.items() for name in each.names})


def _cost(group: ClipGroup) -> float:
    return sum(1 + span.end_s - span.start_s for span in group.spans) / FOOTAGE_PER_TASK_S


def _file_name(spans: Sequence[Span], descriptor: Descriptor) -> str:
    key = make_key(descriptor.names, descriptor.fingerprint, [span.identity(descriptor.reads) for span in spans])
    return f"{descriptor.names[0]}-{key}.parquet"


def _describe_group(store: Store, group: ClipGroup) -> None:
    features = features_read_by(group.names)
    clips, damage = [], None
    for span in group.spans:
        try:
            clips.append(describe(store.read_excerpt(span, features), group.names))
        except DamagedFileError as error:
            damage = error  # Going on finds the other damaged files in this same pass.
    if damage:
        raise damage
    for descriptor in descriptors_of(group.names):
        rows = [
            (str(row), name, clip[name]) for row, clip in enumerate(clips) for name in descriptor.names if name in clip
        ]
        dtype = np.float16 if all(array.dtype == np.float16 for _, _, array in rows) else np.float32
        write_table(store.file(FOLDER, _file_name(group.spans, descriptor)), arrays_table.to_table(rows, dtype))


@dataclass(frozen=True)
class DescribedClips:
    """Where a data set's descriptors lie. Workers read them from there, so they never pass through the driver."""

    count: int
    files: dict[str, tuple[str, ...]]
    """The tables that hold each descriptor, one per group."""

    def load(self, names: Sequence[str]) -> list[Clip]:
        families = tuple(self.files[descriptor.names[0]] for descriptor in descriptors_of(names))
        clips = _load(families)
        return [clips.get(index, {}) for index in range(self.count)]


@lru_cache(maxsize=1)
def _load(families: tuple[tuple[str, ...], ...]) -> dict[int, dict[str, Array]]:
    """Cached, as the fits that a worker runs in a row read the same tables."""
    clips: dict[int, dict[str, Array]] = defaultdict(dict)
    numbered = [(number, path) for paths in families for number, path in enumerate(paths)]
    for (number, _), table in zip(numbered, read_all(read_table, [path for _, path in numbered]), strict=True):
        for row, name, array in arrays_table.from_table(table):
            clips[number * GROUP_CLIPS + int(row)][name] = array
    return dict(clips)
