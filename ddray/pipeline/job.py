"""What the stages of one command share."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version

from ddray import storage
from ddray.data.store import Store
from ddray.errors import DamagedFileError, StorageError
from ddray.offline import environment_kept, silence_libraries
from ddray.pipeline.cluster import Cluster
from ddray.pipeline.sharing import refuse_temporary, require_lasting_output, shared_store
from ddray.settings.home import default_store
from ddray.settings.job import Settings

log = logging.getLogger(__name__)

MOST_REPAIRS = 50
MOST_REPAIRS_OF_ONE_FILE = 2
RECORDED_PACKAGES = ("ddray", "ray", "av", "numpy", "openvino", "scikit-learn", "keras", "tensorflow")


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


def run_job[Result](settings: Settings, work: Callable[[Job], Result], out: str | None = None) -> Result:
    """Run `work` and leave no process behind. `out` is where its result goes, which must outlast the job."""
    path = storage.absolute(settings.store or default_store())
    refuse_temporary(path, "--store")
    job = Job(settings, Store.open(path), Cluster(settings.cluster))
    with environment_kept(), closing(job.cluster):
        silence_libraries()
        with shared_store(job.cluster, path):
            if out:
                require_lasting_output(job.cluster, out)
            return _run_until_undamaged(job, work)


def _run_until_undamaged[Result](job: Job, work: Callable[[Job], Result]) -> Result:
    """A damaged file is removed where it is met, so running again computes it afresh."""
    repairs: Counter[str] = Counter()
    while True:
        try:
            return work(job)
        except DamagedFileError as error:
            repairs[str(error)] += 1
            if repairs[str(error)] > MOST_REPAIRS_OF_ONE_FILE or repairs.total() > MOST_REPAIRS:
                raise StorageError(f"The store keeps losing what is written to it. Check its disk: {error}") from error
            log.warning("Computing again what the store lost: %s", error)


def package_versions() -> dict[str, str]:
    return {name: version(name) for name in RECORDED_PACKAGES}
