"""`ddray train` and `ddray predict`."""

from typing import Annotated, Any

from typer import Option

import ddray
from ddray.cli.job_options import Dataset, Input, Model, Overwrite, Quick, Seed, computing
from ddray.cli.output import finish, say
from ddray.report.text import counted


@computing
def train(
    dataset: Dataset,
    out: Annotated[str, Option(metavar="MODEL", help="The model's folder.")],
    experiment: Annotated[str, Option(metavar="NAME", help="The kind of model.")] = "fusion",
    quick: Quick = False,
    seed: Seed = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Choose settings by performer-wise cross-validation, and fit a model on all the clips."""
    training = ddray.train(dataset, out, experiment=experiment, quick=quick, seed=seed, overwrite=overwrite, **options)
    score = training.info.nested_score
    tested = f"{counted(score.clips, 'clip')} of {counted(score.performers, 'performer')}"
    say(f"Saved {experiment} in {training.path}")
    say(f"Accuracy on unseen performers: {score.accuracy:.1%} ({tested})")
    if training.info.synthetic:
        say("The data is synthetic: this says nothing about real drivers.")
    finish(training.failures)


@computing
def predict(
    model: Model,
    input: Input,
    out: Annotated[str, Option(metavar="FILE.csv", help="Gets path, predicted and confidence.")],
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Name one action for each clip."""
    prediction = ddray.predict(model, input, out, overwrite=overwrite, **options)
    say(f"{len(prediction.predictions)} predicted, {len(prediction.failures)} failed: {out}")
    finish(prediction.failures)
