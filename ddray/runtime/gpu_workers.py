"""A job's GPU workers: Ray actors that take no CPU, to which the workers on every core send their batches.

They are no stage of Ray Data. A chunk goes to a GPU and back in the middle of its work, with several networks more than
once, and as one task it stays the unit of retry and of storage.
"""

import logging
import random
import time
from collections.abc import Callable, Sequence
from typing import Any

from ddray.arrays import Array
from ddray.errors import DdrayError
from ddray.runtime.cluster import Cluster, Needs
from ddray.runtime.gpu_server import ADVICE, GpuServer, Request
from ddray.runtime.stage import TRIES

log = logging.getLogger(__name__)

SLIVER = 0.01
"""Of a GPU. It is what is left for a GPU worker when the stage's own workers hold the GPUs."""
LOOK_EVERY_S = 0.5
REMIND_EVERY_S = 60
WAITING = "Waiting for a GPU worker to start. Another job may hold the GPUs."


class GpuWorkers:
    """The job's side. GPUs are held from `start` to the end of the next stage, and again for each later one."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._why_unusable: Callable[[], str | None] = lambda: None
        self._are_beside_workers = False
        self._actors: list[Any] = []
        self._checks: list[Any] = []
        self._problems: set[str] = set()

    @property
    def needs(self) -> Needs:
        return Needs(cpus=0, gpus=SLIVER if self._are_beside_workers else self._cluster.settings.gpus_per_worker or 1)

    def start(self, why_unusable: Callable[[], str | None], are_beside_workers: bool) -> bool:
        """Return whether any can use its GPU. `why_unusable` runs on each."""
        self._why_unusable, self._are_beside_workers = why_unusable, are_beside_workers
        self._cluster.require_worker(self.needs)
        problems = self._first_problems(min(len(self.actors()), self._cluster.places(self.needs)))
        is_usable = None in problems
        self._warn(problems, "one of the GPUs" if is_usable else "a GPU, and runs on CPUs")
        if not is_usable:
            self.close()
        return is_usable

    def actors(self) -> list[Any]:
        """Return one for each place on the GPUs. Those that wait for a place make an autoscaling cluster grow."""
        import ray

        settings = self._cluster.settings
        count = 1 if self._are_beside_workers else settings.gpu_workers or self._cluster.places(self.needs) or 1
        kind: Any = ray.remote(num_cpus=0, num_gpus=self.needs.gpus, max_restarts=-1)(type("GPU", (GpuServer,), {}))
        while len(self._actors) < count:
            self._actors.append(kind.remote(self._why_unusable, settings.stall_s))
            self._checks.append(self._actors[-1].problem.remote())
        return list(self._actors)

    def close(self) -> None:
        if not self._actors:
            return
        import ray

        self._warn(self._heard(0), "one of the GPUs")
        for actor in self._actors:
            ray.kill(actor)
        self._actors, self._checks = [], []

    def _first_problems(self, count: int) -> list[str | None]:
        """Wait until one GPU worker has no problem, or `count` of them have one."""
        problems: list[str | None] = []
        until = time.monotonic() + self._cluster.settings.wait_s
        while None not in problems and len(problems) < count:
            if (left_s := until - time.monotonic()) <= 0:
                return [*problems, "No GPU worker started within cluster.wait_s. Another job may hold the GPUs."]
            if not (heard := self._heard(min(REMIND_EVERY_S, left_s))):
                log.info(WAITING)
            problems += heard
        return problems

    def _heard(self, wait_s: float) -> list[str | None]:
        """Wait for one check, and return the result of each that has ended."""
        import ray

        if not self._checks:
            return []
        ray.wait(self._checks, timeout=wait_s)
        ended, self._checks = ray.wait(self._checks, num_returns=len(self._checks), timeout=0)
        problems = []
        for check in ended:
            try:
                problems.append(ray.get(check))
            except ray.exceptions.RayError:
                problems.append("A GPU worker died as it started. --verbose shows its log.")
        return problems

    def _warn(self, problems: Sequence[str | None], what: str) -> None:
        if new := sorted(set(filter(None, problems)) - self._problems):
            log.warning("The job cannot use %s. %s", what, " ".join(new))
            self._problems.update(new)


def once_one_has_started(actors: list[Any]) -> list[Any]:
    """Workers that took the CPUs first could wait for ever for a job that holds the GPUs and waits for CPUs."""
    import ray

    signs = [actor.is_there.remote() for actor in actors]
    while not ray.wait(signs, timeout=REMIND_EVERY_S)[0]:
        log.info(WAITING)
    return actors


class GpuClient:
    """A worker's side. It asks any GPU worker that is there, and waits while there is none."""

    def __init__(self, actors: Sequence[Any]) -> None:
        self._actors = list(actors)
        self._signs: dict[Any, Any] = {}
        """Of life, each with its actor."""

    def __call__(self, request: Request) -> list[Array]:
        from ray import get
        from ray.exceptions import RayError

        if request.rows is None:
            for actor in self._living(wait_s=0):
                actor.answer.remote(request)
            return []
        deaths = 0
        while self._actors and deaths < TRIES:
            if not (living := self._living(LOOK_EVERY_S)):
                continue
            actor = random.choice(living)
            try:
                answer = get(actor.answer.remote(request))
            except RayError:
                deaths += 1
                self._forget(actor)
                continue
            if isinstance(answer, DdrayError):
                raise answer
            if answer is not None:
                return answer
            self._forget(actor)
            self._actors.remove(actor)
        what = f"crashed or hung in each of {TRIES} tries" if self._actors else "can no longer use their GPUs"
        raise DdrayError(f"The GPU workers {what}. {ADVICE}")

    def _living(self, wait_s: float) -> list[Any]:
        """Ray holds a call to an actor that has yet to start, and fails one to an actor that it is starting again."""
        import ray

        self._signs |= {actor.is_there.remote(): actor for actor in self._actors if actor not in self._signs.values()}
        ray.wait(list(self._signs), timeout=LOOK_EVERY_S)
        living = []
        for sign in ray.wait(list(self._signs), num_returns=len(self._signs), timeout=0)[0]:
            try:
                ray.get(sign)
                living.append(self._signs[sign])
            except ray.exceptions.RayError:
                del self._signs[sign]
        if not living:
            time.sleep(wait_s)
        return living

    def _forget(self, actor: Any) -> None:
        self._signs = {sign: each for sign, each in self._signs.items() if each != actor}
