"""A neural model's final fit on Ray Train: the function that every other fit runs, on one Train worker."""

import tempfile
from typing import Any

from ray import train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from ddray.errors import DdrayError
from ddray.offline import silence_libraries
from ddray.pipeline.cluster import quiet
from ddray.pipeline.progress import progress
from ddray.pipeline.stage import TRIES
from ddray.steps.fit import Fit, FitData


def fit_with_ray_train(data: FitData, fit: Fit) -> None:
    # A folder of its own, since Train would resume from whatever an earlier run of this name left.
    with (
        quiet("ray.train"),
        progress("Training", 1, "fit") as advance,
        tempfile.TemporaryDirectory(prefix="ddray-train-") as folder,
    ):
        trainer = DataParallelTrainer(
            _fit_and_report,
            train_loop_config={"data": data, "fit": fit},
            scaling_config=train.ScalingConfig(num_workers=1, resources_per_worker={"CPU": 1}),
            run_config=train.RunConfig(
                name=fit.experiment, storage_path=folder, failure_config=train.FailureConfig(max_failures=TRIES - 1)
            ),
        )
        try:
            trainer.fit()
        except train.TrainingFailedError as error:
            raise DdrayError(f"The final fit failed: {str(error).strip().splitlines()[-1]}") from error
        advance(1)


def _fit_and_report(config: dict[str, Any]) -> None:
    silence_libraries()
    data, fit = config["data"], config["fit"]
    data.run(fit)
    (result,) = data.results([fit])
    train.report({"loss": float(result.details["loss_per_epoch"][-1])})
