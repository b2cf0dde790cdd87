"""What the stages of one command share."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TypeVar

from ddray import storage
from ddray.data.store import Store
from ddray.errors import DamagedFileError
from ddray.pipeline.cluster import Cluster
from ddray.settings.home import home
from ddray.settings.job import Settings

log = logging.getLogger(__name__)

MOST_REPAIRS = 8
RECORDED_PACKAGES = ("ddray", "ray", "av", "numpy", "openvino", "scikit-learn", "keras", "tensorflow")

Result = TypeVar("Result")


@dataclass
class Job:
    settings: Settings
    store: Store
    cluster: Cluster
    stage_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.stage_seconds[stage] += time.monotonic() - started


def run_job(settings: Settings, work: Callable[[Job], Result]) -> Result:
    """Run `work`, again if it met damaged files in the store, and leave no process behind."""
    store = Store.open(storage.absolute(settings.store or storage.join(home(), "store")))
    job = Job(settings, store, Cluster(settings.cluster))
    try:
        for _ in range(MOST_REPAIRS):
            try:
                return work(job)
            except DamagedFileError as error:
                log.warning("Computing again what the store lost: %s", error)
        return work(job)
    finally:
        job.cluster.stop()


def package_versions() -> dict[str, str]:
    return {name: version(name) for name in RECORDED_PACKAGES}
