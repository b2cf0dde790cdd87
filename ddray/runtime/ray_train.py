"""A network's final fit on one worker of Ray Train."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ray import train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from ddray.errors import DdrayError
from ddray.offline import environment
from ddray.runtime.cluster import quiet
from ddray.runtime.progress import progress
from ddray.runtime.stage import TRIES, Scores, pack, unpack

POLL_EVERY_S = "0.01"
"""Each report waits for the controller's next poll, by default for 2 s."""


def train_on_ray(name: str, fit: Callable[[], Iterable[Scores]], callbacks: Sequence[Any] = ()) -> None:
    """Run `fit`, and report the scores that it gives for each epoch."""
    # A folder of its own, since Train would resume from whatever an earlier run of this name left.
    with (
        environment(RAY_TRAIN_HEALTH_CHECK_INTERVAL_S=POLL_EVERY_S),
        quiet("ray.train"),
        progress("Training", 1, "fit") as advance,
        tempfile.TemporaryDirectory(prefix="ddray-train-") as folder,
    ):
        trainer = DataParallelTrainer(
            _fit_and_report,
            train_loop_config={"fit": pack(fit)},
            scaling_config=train.ScalingConfig(num_workers=1, resources_per_worker={"CPU": 1}),
            run_config=train.RunConfig(
                name=name,
                storage_path=folder,
                failure_config=train.FailureConfig(max_failures=TRIES - 1),
                callbacks=list(callbacks),
            ),
        )
        try:
            trainer.fit()
        except train.TrainingFailedError as error:
            raise DdrayError(f"The final fit failed: {str(error).strip().splitlines()[-1]}") from error
        advance(1)


def _fit_and_report(config: dict[str, Any]) -> None:
    for epoch, scores in enumerate(unpack(config["fit"])(), start=1):
        train.report({"epoch": epoch, **scores})
