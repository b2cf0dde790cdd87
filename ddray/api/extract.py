"""`ddray extract`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

import pyarrow as pa

from ddray.api.options import JobOptions, names_in, settings_from
from ddray.data.readers import read_inputs
from ddray.data.run import Failure
from ddray.errors import InputError
from ddray.pipeline.extraction import fill_store
from ddray.pipeline.inventory import refuse, take_inventory
from ddray.pipeline.job import Job, run_job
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
    """Fill the store with features of every recording, and return a status for each."""
    settings = settings_from(options)
    names = names_in(features)
    if not names:
        raise InputError("Name at least one feature, such as pose or motion.")
    dataset = read_inputs(input, settings.dataset)
    refuse(dataset.problems)

    def work(job: Job) -> Extraction:
        inventory = take_inventory(job, dataset, names)
        for path in [path for path, recording in inventory.recordings.items() if not recording.keys]:
            inventory.fail(path, "OpenPose JSON files give only the pose")
        worked_on = fill_store(
            job, inventory, (chunk for each in inventory.recordings.values() for chunk in each.chunks)
        )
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
