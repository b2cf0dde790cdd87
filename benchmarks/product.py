"""Ways into ddray: the command, a private cluster, and one recording made ready for a step."""

import os
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ddray.datasets.forms import read_inputs
from ddray.extractors.inventory import take_inventory
from ddray.extractors.plan import ExtractionPlan
from ddray.offline import silence_libraries
from ddray.runtime.cluster import Cluster
from ddray.runtime.job import run_job
from ddray.settings import ClusterSettings, Settings
from ddray.store.recording import Recording

silence_libraries()  # Rows load the libraries outside any job.

DDRAY = Path(sysconfig.get_path("scripts"), "ddray")


@contextmanager
def scratch_home(hides_gpus: bool = True) -> Iterator[Path]:
    """Yield a temporary folder, and keep this process off the user's own store, runs, cluster and GPUs for good."""
    with tempfile.TemporaryDirectory(prefix="ddray-benchmark-") as folder:
        os.environ.update(DDRAY_HOME=folder, RAY_ADDRESS="local")
        if hides_gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        yield Path(folder)


def run_program(*arguments: object) -> str:
    """Return what it printed, or raise with its errors."""
    done = subprocess.run([str(each) for each in arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


@contextmanager
def running_cluster(workers: int | None) -> Iterator[Cluster]:
    """The Python API finds it running, so that starting Ray is in no time taken inside the block."""
    cluster = Cluster(ClusterSettings(workers=workers))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.close()


def prepared(video: Path, features: Iterable[str], settings: Settings) -> tuple[Recording, ExtractionPlan]:
    dataset = read_inputs(video, settings.dataset)
    inventory = run_job(settings, lambda job: take_inventory(job, dataset, features))
    (recording,) = inventory.recordings.values()
    return recording, inventory.plan
