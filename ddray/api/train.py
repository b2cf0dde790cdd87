"""`ddray train`."""

from dataclasses import dataclass
from typing import Unpack

from ddray.api.options import JobOptions, input_files, settings_from
from ddray.data.model_folder import MODEL_FILES, ModelInfo
from ddray.data.readers import read_dataset
from ddray.data.run import Failure
from ddray.evaluation.experiments import experiments_named
from ddray.pipeline.job import run_job
from ddray.pipeline.training import train_model
from ddray.storage import PathLike
from ddray.storage.output import Output


@dataclass(frozen=True)
class Training:
    path: str
    info: ModelInfo
    failures: list[Failure]

    def __fspath__(self) -> str:
        return self.path


def train(
    dataset: PathLike,
    out: PathLike,
    *,
    experiment: str = "fusion",
    quick: bool = False,
    seed: int | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Training:
    """Choose settings by performer-wise cross-validation, fit on all the clips, and save the model in `out`."""
    settings = settings_from(options, evaluation={"quick": quick or None, "seed": seed})
    (chosen,) = experiments_named([experiment])
    listed = read_dataset(dataset, settings.dataset)
    output = Output.claim(out, overwrite, input_files(options, listed), MODEL_FILES)
    info, failures = run_job(settings, lambda job: train_model(job, listed, chosen, output), output.path)
    return Training(output.path, info, failures)
