"""Refusing, before any work, files that a cluster's workers cannot reach and results that would vanish."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ddray import storage
from ddray.errors import InputError
from ddray.runtime.cluster import Cluster
from ddray.storage.output import nearest_existing

JOB_FOLDERS = "/runtime_resources/working_dir_files/"
SAMPLED_FILES = 8
SHARED_PLACE = f"an {storage.S3_PREFIX} address, or a folder that every machine mounts at the same path"


@dataclass(frozen=True)
class Landmark:
    """Files by which a worker tells whether its machine sees what the job's own does."""

    files: tuple[str, ...]
    """A machine that sees none of them lacks their folder. One alone may have been removed."""
    driver_node: str
    refusal: str


def require_visible(landmarks: Sequence[Landmark]) -> None:
    """Runs on a worker."""
    import ray

    node = ray.get_runtime_context().get_node_id()
    for landmark in landmarks:
        if node != landmark.driver_node and not any(map(storage.exists, landmark.files)):
            raise InputError(landmark.refusal)


@contextmanager
def shared_store(cluster: Cluster, store: str) -> Iterator[list[Landmark]]:
    """Each machine could have a store of its own at that path, so they are asked for a file made just now."""
    if storage.is_remote(store) or not cluster.is_running:
        yield []
        return
    refusal = f"The cluster's machines do not share the store {store}. Give --store {SHARED_PLACE}."
    with _new_file_in(store) as token:
        yield [_check_on_every_machine(cluster, (token,), refusal)]


def shared_files(cluster: Cluster, what: str, files: Sequence[str]) -> list[Landmark]:
    """Refuse `files`, of which `what` is made, unless the workers can read them."""
    local = [path for path in files if not storage.is_remote(path)]
    if not (local and cluster.is_running):
        return []
    sample = tuple(local[:: max(1, len(local) // SAMPLED_FILES)])
    refusal = f"The cluster's machines do not share {what}. Copy it to {SHARED_PLACE}."
    return [_check_on_every_machine(cluster, sample, refusal)]


def require_lasting_output(cluster: Cluster, out: str) -> None:
    if storage.is_remote(out):
        return
    refuse_temporary(out, "--out")
    if cluster.is_running and _other_machines(cluster):
        refusal = f"{out} is on one machine of the cluster, and would vanish with it. Give --out {SHARED_PLACE}."
        with _new_file_in(str(nearest_existing(out if os.path.isdir(out) else os.path.dirname(out)))) as token:
            _check_on_every_machine(cluster, (token,), refusal)


def refuse_temporary(path: str, option: str) -> None:
    if storage.is_remote(path):
        return
    if JOB_FOLDERS in f"{os.path.realpath(path)}/":
        raise InputError(
            f"{path} lies in the job's temporary working directory, and would vanish with it. "
            f"Give {option} an absolute path or an {storage.S3_PREFIX} address."
        )
    in_ray_pod = {"KUBERNETES_SERVICE_HOST", "RAY_CLUSTER_NAME"} <= os.environ.keys()
    if in_ray_pod and nearest_existing(path).stat().st_dev == os.stat("/").st_dev:
        raise InputError(f"{path} lies in this pod, and would vanish with the cluster. Give {option} {SHARED_PLACE}.")


def _check_on_every_machine(cluster: Cluster, files: tuple[str, ...], refusal: str) -> Landmark:
    nodes = _other_machines(cluster)
    import ray
    from ray.exceptions import RayError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    landmark = Landmark(files, ray.get_runtime_context().get_node_id(), refusal)
    look: Any = ray.remote(require_visible)
    places = (NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes)
    tasks = (look.options(name="Checking shared files", num_cpus=0, scheduling_strategy=place) for place in places)
    for answer in [task.remote([landmark]) for task in tasks]:
        try:
            ray.get(answer)
        except RayError as error:  # A machine that has gone, or cannot start a worker, is a later stage's concern.
            if isinstance(error, InputError):
                raise InputError(refusal) from None
    return landmark


def _other_machines(cluster: Cluster) -> list[str]:
    """Those that take work. A cluster that has yet to grow is made to, since its first worker is the one to ask."""
    cluster.require_worker()
    import ray

    own = ray.get_runtime_context().get_node_id()
    return [node for node, resources in cluster.nodes().items() if node != own and resources.get("CPU")]


@contextmanager
def _new_file_in(folder: str) -> Iterator[str]:
    path = storage.join(folder, f".{uuid.uuid4().hex}{storage.PARTIAL_SUFFIX}")
    storage.write_bytes(path, b"")
    try:
        yield path
    finally:
        storage.remove(path)
