"""`ddray detect`."""

from typing import Unpack

from ddray import storage
from ddray.api.options import JobOptions, input_files, settings_for_model
from ddray.data.detection import DETECTION_FILES, Detection
from ddray.data.readers import read_inputs
from ddray.pipeline.detection_result import detect_dataset
from ddray.pipeline.job import run_job
from ddray.steps.trained_model import TrainedModel
from ddray.storage import PathLike
from ddray.storage.output import Output


def detect(
    model: PathLike,
    input: PathLike,
    out: PathLike,
    *,
    normal: str | None = None,
    normal_share: float | None = None,
    truth: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Detection:
    """Find timed events in whole recordings, and save them in the folder `out`.

    They are scored against the true spans in `truth`, or else against those that `input` lists.
    """
    trained = TrainedModel.load(storage.absolute(model))
    settings = settings_for_model(trained, options, detect={"normal": normal, "normal_share": normal_share})
    dataset = read_inputs(input, settings.dataset)
    labelled = read_inputs(truth, settings.dataset) if truth else dataset
    output = Output.claim(out, overwrite, input_files(options, dataset, labelled, model=trained), DETECTION_FILES)
    return run_job(settings, lambda job: detect_dataset(job, dataset, labelled, trained, output), output.path)
