"""`ddray extract`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

import pyarrow as pa

from ddray.commands.options import JobOptions, names_in, settings_from
from ddray.datasets.dataset import Failure
from ddray.datasets.forms import read_inputs
from ddray.detection.cabin import CabinWatcher
from ddray.errors import InputError, refuse
from ddray.extractors.extraction import fill_store
from ddray.extractors.inventory import take_inventory
from ddray.runtime.job import Job, run_job
from ddray.storage import PathLike

STATUSES = pa.schema(
    [
        ("video", pa.string()),
        ("status", pa.string()),  # extracted, stored (by an earlier job) or failed
        ("message", pa.string()),
        ("content_id", pa.string()),
        ("duration_s", pa.float64()),
    ]
)


@dataclass(frozen=True)
class Extraction:
    store: str
    statuses: pa.Table
    failures: list[Failure]


def extract(
    input: PathLike, features: str | Iterable[str] = ("pose", "motion"), **options: Unpack[JobOptions]
) -> Extraction:
    """Fill the store with features of every recording, and return a status for each.

    Args:
        input: A video, a folder of videos or OpenPose files, or a data set.
        features: Names, as a list or joined by commas.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    settings = settings_from(options)
    names = names_in(features)
    if not names:
        raise InputError("Name at least one feature, such as pose or motion.")
    dataset = read_inputs(input, settings.dataset)
    refuse(dataset.problems)

    def work(job: Job) -> Extraction:
        inventory = take_inventory(job, dataset, names)
        inventory.fail_lacking(inventory.plan.features, "OpenPose JSON files give only the pose")
        watcher = CabinWatcher(job.store, inventory.plan)
        worked_on = fill_store(job, inventory, inventory.chunks, watcher.while_extracting)
        rows = [
            {
                "video": path,
                "status": "extracted" if path in worked_on else "stored",
                "message": recording.info.warning,
                "content_id": recording.content_id,
                "duration_s": recording.info.duration_s,
            }
            for path, recording in inventory.recordings.items()
        ]
        rows += [{"video": path, "status": "failed", "message": why} for path, why in inventory.failures.items()]
        failures = [Failure(input=path, reason=why) for path, why in inventory.failures.items()]
        return Extraction(job.store.path, pa.Table.from_pylist(rows, STATUSES).sort_by("video"), failures)

    return run_job(settings, work)
