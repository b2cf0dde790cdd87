"""`ddray check`."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from typing import Unpack

import pyarrow as pa

from ddray.commands.options import JobOptions, settings_from
from ddray.datasets.forms import read_dataset
from ddray.datasets.pairing import relabelled
from ddray.datasets.problems import evaluation_notes, evaluation_problems
from ddray.extractors.inventory import take_inventory
from ddray.runtime.job import run_job
from ddray.settings import default_store
from ddray.storage import PathLike
from ddray.storage.output import can_write_in

COUNTS = pa.schema([("performer", pa.string()), ("action", pa.string()), ("clips", pa.int64())])


@dataclass(frozen=True)
class Check:
    clips: int
    performers: list[str]
    actions: list[str]
    problems: list[str]
    notes: list[str]
    counts: pa.Table


def check(dataset: PathLike, **options: Unpack[JobOptions]) -> Check:
    """Return what a data set holds, and everything that is wrong with it. Each video is opened, but not decoded.

    Args:
        dataset: A manifest, or a folder of labelled clips.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    settings = settings_from(options)
    (listed,) = relabelled([read_dataset(dataset, settings.dataset)], settings.evaluation.labels)
    with tempfile.TemporaryDirectory(prefix="ddray-") as scratch:
        if not (settings.store or can_write_in(default_store())):  # The store only saves time here.
            settings = settings.model_copy(update={"store": scratch})
        inventory = run_job(settings, lambda job: take_inventory(job, listed, features=()))
    inventory.refuse_long_clips()
    listed = inventory.dataset
    unreadable = map(str, inventory.failed_entries)
    counts = Counter((entry.performer, entry.action) for entry in listed.entries if entry.performer and entry.action)
    rows = [dict(zip(COUNTS.names, (*pair, count), strict=True)) for pair, count in sorted(counts.items())]
    return Check(
        clips=len(listed.entries),
        performers=listed.performers,
        actions=listed.actions,
        problems=[*listed.problems, *evaluation_problems(listed), *inventory.problems, *unreadable],
        notes=[*listed.notes, *evaluation_notes(listed), *inventory.warnings],
        counts=pa.Table.from_pylist(rows, COUNTS),
    )
