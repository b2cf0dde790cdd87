"""The Ray cluster of a job: the one it runs in, or a private one on loopback that starts when there is work."""

import json
import logging
import os
import secrets
import shutil
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ddray import storage
from ddray.errors import DdrayError, InputError
from ddray.offline import NO_TELEMETRY
from ddray.pipeline.landmarks import Landmark
from ddray.pipeline.machine_watch import MachineWatch
from ddray.settings.job import ClusterSettings
from ddray.storage.credentials import without_credentials
from ddray.vision.weights import cache_folder

log = logging.getLogger(__name__)

DEFAULT_GPU_SHARE = 0.5
WORKER_ENVIRONMENT = {
    **NO_TELEMETRY,
    # Each worker has one CPU. Ray limits OpenMP alone.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # Workers without a GPU see none.
}


class Cluster:
    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self.landmarks: list[Landmark] = []
        """What every worker must be able to see."""
        self._connected_here = self._is_private = False
        self._watch: MachineWatch | None = None

    @property
    def is_running(self) -> bool:
        """Whether there is a cluster to use without starting one."""
        return is_connected() or os.environ.get("RAY_ADDRESS", "local") not in ("", "local")

    @property
    def gpus_per_worker(self) -> float:
        if self.settings.gpus_per_worker is not None:
            return self.settings.gpus_per_worker
        if not self.is_running and not shutil.which("nvidia-smi"):
            return 0
        self.require_worker()  # The first machine that a bare head is given may have GPUs.
        return DEFAULT_GPU_SHARE if self._places(DEFAULT_GPU_SHARE) else 0

    def worker_count(self, gpus_per_worker: float = 0) -> int:
        """Return how many workers to ask for. More than the cluster holds makes an autoscaling one grow."""
        if self.settings.workers:
            return self.settings.workers
        return self.capacity(gpus_per_worker)

    def capacity(self, gpus_per_worker: float = 0) -> int:
        """Return how many workers the cluster holds now, or 1 for one that has yet to grow."""
        return max(1, self._places(gpus_per_worker))

    def require_worker(self, gpus: float = 0) -> None:
        """Return once the cluster has a machine for such a worker, and warn from then on whenever it has none."""
        self._stop_watching()
        lack = f"The cluster has no machine with a CPU{f' and {gpus:g} of a GPU' if gpus else ''} for a worker"
        if not self._places(gpus):
            self._wait_for_machine(gpus, lack)
        if not self._is_private:
            self._watch = MachineWatch(lambda: self._places(gpus) > 0, lack)

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.stop()
            self._watch = None

    def _wait_for_machine(self, gpus: float, lack: str) -> None:
        """Ray itself would wait for ever."""
        advice = "Add one, or set cluster.gpus_per_worker to 0." if gpus else "Add one, or check its autoscaler."
        if self._is_private:
            raise InputError(f"{lack}. {advice}")
        import ray

        log.info("%s. Waiting up to %g s for it to grow.", lack, self.settings.wait_s)
        nothing: Any = ray.remote(lambda: None)
        demand = nothing.options(name="Waiting for a machine", num_cpus=1, num_gpus=gpus).remote()
        ray.wait([demand], timeout=self.settings.wait_s)
        ray.cancel(demand)
        if not self._places(gpus):
            raise DdrayError(f"{lack}, and gained none in {self.settings.wait_s:g} s (cluster.wait_s). {advice}")

    def nodes(self) -> dict[str, dict[str, float]]:
        """Return the resources of each living node, by its ID."""
        self.start()
        import ray

        return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}

    def _places(self, gpus_per_worker: float) -> int:
        """A worker's CPU and its share of a GPU are on one machine, and that share is of one GPU."""
        count = 0
        for resources in self.nodes().values():
            cpus, gpus = resources.get("CPU", 0), resources.get("GPU", 0)
            count += int(min(cpus, gpus * int(1 / gpus_per_worker)) if gpus_per_worker else cpus)
        return count

    def start(self) -> None:
        if is_connected():
            return
        attach = self.is_running
        with _environment({"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}):
            import ray
        verbose = log.isEnabledFor(logging.DEBUG)
        options: dict = {"log_to_driver": verbose, "logging_level": logging.INFO if verbose else logging.ERROR}
        self._connected_here, self._is_private = True, not attach
        try:
            if attach:
                context = ray.init(runtime_env=_environment_beside_job(), **options)
            else:
                options["runtime_env"] = {"env_vars": {**WORKER_ENVIRONMENT, "HOME": str(Path.home())}}
                options |= {"num_cpus": self.settings.workers, "include_dashboard": self.settings.dashboard}
                with confined_to_this_machine():
                    context = ray.init(address="local", **options)
        except Exception as error:  # Ray raises plain Exceptions here.
            what = "Cannot use the Ray cluster at RAY_ADDRESS" if attach else "Ray did not start"
            raise DdrayError(without_credentials(f"{what}: {error}")) from None
        if context.dashboard_url:
            log.info("Ray dashboard: http://%s (its token: `ray get-auth-token`)", context.dashboard_url)

    def stop(self) -> None:
        self._stop_watching()
        if self._connected_here:
            import ray

            ray.shutdown(wait_for_processes=True)
            self._connected_here = False


@contextmanager
def confined_to_this_machine() -> Iterator[None]:
    """Make the Ray processes started in this block listen on loopback alone and contact no one.

    A head node asks the cloud metadata addresses for its provider unless its home folder holds a launcher file, so it
    gets a home of its own. Workers need the real one back, as credentials live there.
    """
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False  # Ray read the variable below when it was imported.
    with _environment(
        {
            **NO_TELEMETRY,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_AUTH_TOKEN_PATH": _token_file(),
            "HOME": _private_home(),
            "PYTHONUSERBASE": site.getuserbase(),  # Packages installed with `pip --user` are found through HOME.
        }
    ):
        yield


def _token_file() -> str:
    """Return the user's own token file, which Ray would make in the private home, where the user never looks."""
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", buffering=1, dir=path.parent) as secret, suppress(FileExistsError):
            print(secrets.token_hex(32), file=secret)
            os.link(secret.name, path)  # Only its owner can read it, and of two jobs one wins.
    return str(path)


def _private_home() -> str:
    """It outlives the job, because Ray reads the file some time after it has started."""
    folder = cache_folder() / "ray-home"
    storage.write_bytes(str(folder / "ray_bootstrap_config.yaml"), b"{}\n")
    return str(folder)


def _environment_beside_job() -> dict:
    """Ray refuses a variable that the submitted job sets too, so the job's own are left to it."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    taken = (job.get("runtime_env") or {}).get("env_vars") or {}
    return {"env_vars": {name: value for name, value in WORKER_ENVIRONMENT.items() if name not in taken}}


def is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
