"""One command's settings, store and cluster, and the one decision whether its work needs Ray."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, cast

from ddray import storage
from ddray.errors import DamagedFileError, DdrayError, StorageError
from ddray.offline import environment_kept, silence_libraries
from ddray.runtime.cluster import Cluster, Needs
from ddray.runtime.gpu_workers import GpuWorkers
from ddray.runtime.isolation import Isolated, cannot_start, start_early
from ddray.runtime.progress import progress
from ddray.runtime.sharing import Landmark, refuse_temporary, require_lasting_output, shared_files, shared_store
from ddray.runtime.stage import TRIES, Failed, Outcome, Scores, Stage, Trials, attempt, pack
from ddray.settings import Settings, default_store
from ddray.storage.output import Output
from ddray.store.store import Store
from ddray.wording import counted

log = logging.getLogger(__name__)

MOST_TASKS_WITHOUT_RAY = 1.001
"""Starting a cluster, or a worker on one, takes longer than one task does."""
MOST_REPAIRS = 50
MOST_REPAIRS_OF_ONE_FILE = 2


@dataclass
class Job:
    settings: Settings
    store: Store
    cluster: Cluster
    gpu_workers: GpuWorkers
    landmarks: list[Landmark]
    """What every worker must be able to see."""
    stage_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _has_workers: bool = False

    def map[Item, Result](
        self, stage: Stage[Item, Result], items: Sequence[Item]
    ) -> Iterator[tuple[Item, Result | Failed]]:
        """Yield each item once, in any order, with its result or the reason why it has none."""
        if not items:
            return
        waiting, damage, outcomes = dict(enumerate(items)), None, self._outcomes(stage, items)
        with progress(stage.name, len(items), stage.unit) as advance, closing(outcomes):
            for outcome in outcomes:
                for warning in outcome.warnings:
                    log.warning("%s", warning)
                error, item = outcome.exception, waiting.pop(outcome.position)
                advance(1)
                if isinstance(error, DamagedFileError):
                    damage = error
                elif error and outcome.ends_job:
                    raise error
                else:
                    yield item, Failed(str(error)) if error else cast(Result, outcome.result)
        if damage:
            raise damage
        if waiting:
            raise DdrayError(f'"{stage.name}" lost {counted(len(waiting), stage.unit)}. The same command resumes.')

    def expect[Item](self, stage: Stage[Item, Any], items: Sequence[Item], module: str) -> None:
        """Get a worker ready in the background, by importing `module`, if such a stage would need no Ray."""
        if not self._needs_ray(stage, items):
            start_early(module, log.isEnabledFor(logging.DEBUG))

    def tune(self, trials: Trials) -> Any:
        """Return Tune's grid of results."""
        self.cluster.require_worker()  # Before Ray is imported, which reads its switches then.
        from ddray.runtime.ray_tune import tune_on_ray

        return tune_on_ray(self.cluster, trials, self.landmarks)

    def train(self, name: str, fit: Callable[[], Iterable[Scores]]) -> None:
        self.cluster.require_worker()
        from ddray.runtime.ray_train import train_on_ray

        train_on_ray(name, fit)

    def require_shared(self, what: str, files: Sequence[str]) -> None:
        self.landmarks += shared_files(self.cluster, what, files)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.stage_seconds[stage] += time.monotonic() - started

    def _needs_ray[Item](self, stage: Stage[Item, Any], items: Sequence[Item]) -> bool:
        """Networks always run on a cluster that is there, as its workers may have the GPUs."""
        is_small = sum(min(stage.cost(item), 1) for item in items) <= MOST_TASKS_WITHOUT_RAY
        return not is_small or (stage.holds_networks and self.cluster.is_running)

    def _outcomes[Item](self, stage: Stage[Item, Any], items: Sequence[Item]) -> Generator[Outcome[Any]]:
        if self._needs_ray(stage, items):
            gpu_worker = [self.gpu_workers.needs] if stage.asks_gpu_workers else []
            self.cluster.require_worker(Needs(gpus=stage.gpus_per_worker), *gpu_worker)
            with self._first_worker_checked(stage.name):
                from ddray.runtime.ray_data import map_on_ray

            return map_on_ray(self.cluster, self.gpu_workers, stage, items, self.landmarks, self.store.file("tries"))
        if stage.opens_videos:
            return Isolated(stage.name, pack(stage.work), log.isEnabledFor(logging.DEBUG)).map(items)
        return (attempt(stage.work, position, item) for position, item in enumerate(items))

    @contextmanager
    def _first_worker_checked(self, stage: str) -> Iterator[None]:
        """Ray Data would replace workers that die as they start for ever. One is tried while the block runs."""
        import ray

        load: Any = ray.remote(lambda: import_module("ddray.runtime.ray_data") and None)
        loaded = [] if self._has_workers else [load.options(name="Starting a worker", max_retries=TRIES - 1).remote()]
        yield
        try:
            ray.get(loaded)
        except ray.exceptions.RayError as error:
            raise cannot_start(stage, f"Ray said: {str(error).strip().splitlines()[-1]}") from error
        self._has_workers = True


def run_job[Result](settings: Settings, work: Callable[[Job], Result], out: Output | None = None) -> Result:
    """Run `work`, and leave no process or setting behind. `out` must outlast the job."""
    path = storage.absolute(settings.store or default_store())
    refuse_temporary(path, "--store")
    store = Store.open(path)
    with environment_kept(), closing(Cluster(settings.cluster)) as cluster:
        silence_libraries()
        with shared_store(cluster, path) as landmarks, closing(GpuWorkers(cluster)) as gpu_workers:
            if out:
                require_lasting_output(cluster, out.path)
            return _run_until_undamaged(Job(settings, store, cluster, gpu_workers, landmarks), work)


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
