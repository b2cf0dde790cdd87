"""The Ray cluster of a job: the one it runs in, or a private one on loopback that starts when there is work."""

import json
import logging
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

from ddray.errors import DdrayError, InputError
from ddray.offline import NO_TELEMETRY, environment
from ddray.runtime.private_cluster import private_cluster
from ddray.settings import ClusterSettings
from ddray.storage.paths import without_credentials

log = logging.getLogger(__name__)

DEFAULT_GPU_SHARE = 0.5
LOOK_EVERY_S = 5
REMIND_EVERY_S = 300
WORKER_ENVIRONMENT = {
    **NO_TELEMETRY,
    # Each worker has one CPU. Ray limits OpenMP alone.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # Workers without a GPU see none.
}


@dataclass(frozen=True)
class Needs:
    """Of one worker, on one machine. Its share is of one GPU."""

    cpus: int = 1
    gpus: float = 0

    def places_in(self, resources: dict[str, float]) -> int:
        by_gpus = [resources.get("GPU", 0) * int(1 / self.gpus)] if self.gpus else []
        return int(min(by_gpus + [resources.get("CPU", 0)] * self.cpus))

    @property
    def lack(self) -> str:
        needed = f"a CPU{f' and {self.gpus:g} of a GPU' if self.gpus else ''}" if self.cpus else "a GPU"
        return f"The cluster has no machine with {needed} for a worker"


class Cluster:
    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self._is_private = False
        self._opened = ExitStack()
        self._watches: list[MachineWatch] = []

    @property
    def is_running(self) -> bool:
        """Whether there is a cluster to use without starting one."""
        return is_connected() or os.environ.get("RAY_ADDRESS", "local") not in ("", "local")

    @property
    def gpus_per_worker(self) -> float:
        """For a worker whose own code uses a GPU. It is 0 if the job is to use none."""
        if self.settings.gpus_per_worker is not None:
            return self.settings.gpus_per_worker
        return DEFAULT_GPU_SHARE if self._has_place(Needs(gpus=DEFAULT_GPU_SHARE)) else 0

    @property
    def offers_gpu_workers(self) -> bool:
        if self.settings.gpus_per_worker is not None:
            return self.settings.gpus_per_worker > 0
        return bool(self.settings.gpu_workers) or self._has_place(Needs(cpus=0, gpus=1))

    def _has_place(self, needs: Needs) -> bool:
        if not self.is_running and not shutil.which("nvidia-smi"):
            return False
        self.require_worker()  # The first machine that a bare head is given may have GPUs.
        return self.places(needs) > 0

    def worker_count(self, gpus_per_worker: float = 0) -> int:
        """Return how many workers to ask for. More than the cluster holds makes an autoscaling one grow."""
        if self.settings.workers:
            return self.settings.workers
        return self.capacity(gpus_per_worker)

    @property
    def may_grow(self) -> bool:
        """Whether a pool is free to outgrow what the cluster holds now."""
        return not (self.settings.workers or self._is_private)

    def capacity(self, gpus_per_worker: float = 0) -> int:
        """Return how many workers the cluster holds now, or 1 for one that has yet to grow."""
        return max(1, self.places(Needs(gpus=gpus_per_worker)))

    def require_worker(self, *needs: Needs) -> None:
        """Return once the cluster has a machine for each such worker, and warn from then on whenever it has none."""
        self._stop_watching()
        for each in needs or [Needs()]:
            if not self.places(each):
                self._wait_for_machine(each)
            if not self._is_private:
                self._watches.append(MachineWatch(partial(self.places, each), each.lack))

    def _stop_watching(self) -> None:
        while self._watches:
            self._watches.pop().stop()

    def _wait_for_machine(self, needs: Needs) -> None:
        """Ray itself would wait for ever."""
        lack = needs.lack
        advice = "Add one, or set cluster.gpus_per_worker to 0." if needs.gpus else "Add one, or check its autoscaler."
        if self._is_private:
            raise InputError(f"{lack}. {advice}")
        import ray

        log.info("%s. Waiting up to %g s for it to grow.", lack, self.settings.wait_s)
        nothing: Any = ray.remote(lambda: None)
        demand = nothing.options(name="Waiting for a machine", num_cpus=needs.cpus, num_gpus=needs.gpus).remote()
        _, unmet = ray.wait([demand], timeout=self.settings.wait_s)
        if unmet:  # Cancelling a task at the moment that it ends aborts this process.
            ray.cancel(demand)
        if not self.places(needs):
            raise DdrayError(f"{lack}, and gained none in {self.settings.wait_s:g} s (cluster.wait_s). {advice}")

    def nodes(self) -> dict[str, dict[str, float]]:
        """Return the resources of each living node, by its ID."""
        self.start()
        import ray

        return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}

    def places(self, needs: Needs) -> int:
        return sum(map(needs.places_in, self.nodes().values()))

    def start(self) -> None:
        if is_connected():
            return
        self._is_private = not self.is_running
        with environment(RAY_ENABLE_UV_RUN_RUNTIME_ENV="0", RAY_DISABLE_FAILURE_SIGNAL_HANDLER="1"):
            import ray
        verbose = log.isEnabledFor(logging.DEBUG)
        options: dict = {"log_to_driver": verbose, "logging_level": logging.INFO if verbose else logging.ERROR}
        with _sigterm_kept():
            if self._is_private:
                options["runtime_env"] = {"env_vars": {**WORKER_ENVIRONMENT, "HOME": str(Path.home())}}
                options |= {"num_cpus": self.settings.workers, "include_dashboard": self.settings.dashboard}
                context = self._opened.enter_context(private_cluster(partial(_init, **options)))
            else:
                self._opened.callback(ray.shutdown)
                try:
                    context = _init(runtime_env=_environment_beside_job(), **options)
                except Exception as error:  # Ray raises plain Exceptions here.
                    raise DdrayError(
                        without_credentials(f"Cannot use the Ray cluster at RAY_ADDRESS: {error}")
                    ) from None
        if context.dashboard_url:
            log.info("Ray dashboard: http://%s (its token: `ray get-auth-token`)", context.dashboard_url)

    def close(self) -> None:
        self._stop_watching()
        self._opened.close()


def _init(**options: Any) -> Any:
    """Ray's core prints an error, which is none, for each pool of actors. Told not to, it prints that it was told."""
    import ray

    if log.isEnabledFor(logging.DEBUG):
        return ray.init(**options)
    with environment(RAY_BACKEND_LOG_LEVEL="fatal"), open(os.devnull, "w") as nowhere, open(os.dup(2), "wb") as stderr:
        os.dup2(nowhere.fileno(), 2)
        try:
            return ray.init(**options)
        finally:
            os.dup2(stderr.fileno(), 2)


@contextmanager
def _sigterm_kept() -> Iterator[None]:
    """`ray.init` puts in a handler of its own, which prints a native stack dump and exits with 15."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    except SystemExit as end:
        raise SystemExit(128 + signal.SIGTERM if end.code == signal.SIGTERM else end.code) from None
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def quiet(*names: str) -> Iterator[None]:
    """Silence these loggers of Ray's for the block, unless ddray's own log is verbose."""
    levels = {} if log.isEnabledFor(logging.DEBUG) else {each: each.level for each in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _environment_beside_job() -> dict:
    """Ray refuses a variable that the submitted job sets too, so the job's own are left to it."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    taken = (job.get("runtime_env") or {}).get("env_vars") or {}
    return {"env_vars": {name: value for name, value in WORKER_ENVIRONMENT.items() if name not in taken}}


def is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


class MachineWatch:
    """Says so while a cluster has no machine for the job's workers. Ray waits for one in silence."""

    def __init__(self, has_machine: Callable[[], int], lack: str) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(has_machine, lack), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _watch(self, has_machine: Callable[[], int], lack: str) -> None:
        while not self._stopped.wait(LOOK_EVERY_S):
            if has_machine():
                continue
            log.warning("%s any more. Work that needs one waits; if you stop the job, the same command resumes.", lack)
            lost_at = said_at = time.monotonic()
            while not has_machine():
                if self._stopped.wait(LOOK_EVERY_S):
                    return
                if time.monotonic() - said_at > REMIND_EVERY_S:
                    said_at = time.monotonic()
                    log.warning("%s, after %s of waiting.", lack, timedelta(seconds=round(said_at - lost_at)))
            log.info("The cluster has a machine for a worker again.")


def set_gauge(name: str, description: str, stage: str, value: float) -> None:
    """Publish a metric, which the cluster exports to Prometheus."""
    if is_connected():
        _gauge(name, description).set(value, {"stage": stage})


@cache
def _gauge(name: str, description: str) -> Any:
    from ray.util.metrics import Gauge

    return Gauge(name, description, tag_keys=("stage",))
