"""Telling whether a worker's machine sees the same files as the job's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from ddray import storage
from ddray.errors import InputError


@dataclass(frozen=True)
class Landmark:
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
