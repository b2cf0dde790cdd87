"""Each command: parse, call, print."""

import json
import logging
import shlex
import sys
from collections import Counter
from contextlib import suppress
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import ddray
from ddray.cli.job_options import DatasetPath, InputPath, ModelPath, Overwrite, Quick, Seed, computing
from ddray.cli.output import finish, say, show_logs, tell
from ddray.errors import InputError
from ddray.wording import counted

Out = Annotated[str | None, Option(metavar="RUN", help="The run's folder. Default: a new one in ~/ddray/runs.")]
Experiments = Annotated[str | None, Option(metavar="A,B", help="Default: all that the input allows.")]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the review page's address.")]
Seeds = Annotated[int | None, Option(metavar="N", help="Score with N seeds, for means and spreads. Default: 1.")]
Test = Annotated[str | None, Option(metavar="OTHER", help="Score on this data set, after training on all of DATASET.")]


@computing
def demo(
    out: Out = None,
    review: Annotated[bool, Option("--review", help="Find events in drawn vans instead, and review them.")] = False,
    no_browser: NoBrowser = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Generate a small data set, evaluate it, and print the report."""
    if review:
        _serve(ddray.detect_in_demo(out, overwrite=overwrite, **options).path, no_browser)
    else:
        _conclude(ddray.run_demo(out, overwrite=overwrite, **options))
        tell("To try the review page on drawn drivers: ddray demo --review")


@computing
def evaluate(
    dataset: DatasetPath,
    out: Out = None,
    test: Test = None,
    experiments: Experiments = None,
    quick: Quick = False,
    seed: Seed = None,
    seeds: Seeds = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Score experiments on performers that they never saw, by nested cross-validation."""
    options |= {"experiments": experiments, "quick": quick, "seed": seed, "seeds": seeds, "overwrite": overwrite}
    _conclude(ddray.evaluate(dataset, out, test=test, **options))


@computing
def full_eval(
    dataset: Annotated[str | None, Argument(metavar="[DATASET]", help="Default: the demo data.")] = None,
    out: Out = None,
    test: Test = None,
    experiments: Experiments = None,
    quick: Quick = False,
    seed: Seed = None,
    seeds: Seeds = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """`ddray eval` as a Ray job."""
    options |= {"out": out, "experiments": experiments, "seed": seed, "seeds": seeds, "overwrite": overwrite}
    if test and dataset is None:
        raise InputError("--test needs a DATASET to train on.")
    _conclude(
        ddray.run_demo(**options) if dataset is None else ddray.evaluate(dataset, test=test, quick=quick, **options)
    )


def report(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="Default: the latest run.")] = None,
    format: Annotated[Literal["table", "json", "csv", "markdown", "latex", "html", "pdf", "svg"], Option()] = "table",
    frames: Annotated[bool, Option("--frames", help="Show video frames, and so faces, in the figures.")] = False,
    out: Annotated[str | None, Option(metavar="DIR", help="For pdf and svg: the folder for the figures.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Print a run's scores, or write its figures as PDF or SVG files."""
    if format == "pdf" or format == "svg":
        if not out:
            raise InputError(f"--format {format} writes a file for each figure. Name their folder with --out.")
        for path in ddray.write_figures(run, out, format, frames, overwrite):
            say(path)
        return
    if out:
        raise InputError("--out is for --format pdf or svg. The other formats are printed: save them with > FILE.")
    text = ddray.render_report(run, format, frames)
    if format == "table":
        sys.stdout.write(text)
    else:  # These are files, whatever the terminal's encoding.
        sys.stdout.buffer.write(text.encode())


def _conclude(run: ddray.Run) -> None:
    sys.stdout.write(ddray.render_report(run))
    sys.stdout.flush()
    tell(f"To see this report again: ddray report {shlex.quote(run.path)}")
    finish(run.info.failures)


@computing
def check(
    dataset: DatasetPath, format: Annotated[Literal["table", "json"], Option()] = "table", **options: Any
) -> None:
    """Show what a data set holds, and everything that is wrong with it."""
    found = ddray.check(dataset, **options)
    if format == "json":
        print(json.dumps({**vars(found), "counts": found.counts.to_pylist()}, indent=2))
    else:
        _print_check(found)
    if found.problems:
        raise typer.Exit(InputError.exit_status)


@computing
def extract(
    input: InputPath,
    features: Annotated[
        str, Option(metavar="A,B", help="Of pose, motion, vgg16, inception, dinov2, siglip and your own.")
    ] = "pose,motion",
    **options: Any,
) -> None:
    """Fill the store with keypoints, motion or image features. Finished work is skipped."""
    extraction = ddray.extract(input, features, **options)
    counts = Counter(extraction.statuses["status"].to_pylist())
    say(f"{counts['extracted']} extracted, {counts['stored']} already stored, {counts['failed']} failed")
    say(f"The store: {extraction.store}")
    finish(extraction.failures)


def _print_check(found: ddray.Check) -> None:
    from ddray.report.document import Document
    from ddray.report.table import counts_table
    from ddray.report.terminal import to_terminal

    counts = {"clip": found.clips, "performer": len(found.performers), "action": len(found.actions)}
    title = ", ".join(counted(count, noun) for noun, count in counts.items())
    tables = [counts_table(found.counts)] if len(found.counts) else []
    print(to_terminal(Document(title, summary=[], warnings=[], sections={"counts": tables}, notes=[])), end="")
    for note in found.notes:
        say(f"note: {note}")
    for problem in found.problems:
        say(f"problem: {problem}")
    if not found.problems:
        say("No problems found.")


@computing
def segment(
    input: InputPath,
    out: Annotated[str, Option(metavar="FILE.csv", help="The manifest. Its pictures go into a folder beside it.")],
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Cut recordings at their movements, into a manifest to label."""
    segmentation = ddray.segment(input, out, overwrite=overwrite, **options)
    say(f"{counted(len(segmentation.spans), 'span')}, {len(segmentation.failures)} failed: {out}")
    if len(segmentation.spans):
        say(f"Their pictures: {segmentation.pictures}")
    finish(segmentation.failures)


@computing
def render(
    video: Annotated[str, Argument(metavar="VIDEO", help="A video, or a folder of numbered images.")],
    out: Annotated[str, Option(metavar="FILE.mp4", help="The video to write.")],
    model: Annotated[str | None, Option("--model", metavar="MODEL", help="Show the actions that it finds.")] = None,
    events: Annotated[str | None, Option(metavar="DIR", help="Show the events of this detection.")] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="Seconds, m:ss or h:mm:ss into the video.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="Default: the end of the video.")] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Draw the skeleton, the motion history and a detection's or a model's actions over a video."""
    from ddray.datasets.times import parse_seconds

    start_s, end_s = (None if time is None else parse_seconds(time) for time in (start, end))
    options |= {"model": model, "events": events, "start_s": start_s, "end_s": end_s}
    rendering = ddray.render(video, out, overwrite=overwrite, **options)
    if rendering.detection:
        say(f"The events are those of the detection in {rendering.detection}.")
    elif model:
        say("No detection with this model and store holds the video, so it was judged alone.")
    say(f"{counted(rendering.frames, 'frame')}, from {rendering.start_s:.1f} s to {rendering.end_s:.1f} s: {out}")


@computing
def train(
    dataset: DatasetPath,
    out: Annotated[str, Option(metavar="MODEL", help="The model's folder.")],
    experiment: Annotated[str, Option(metavar="NAME", help="The kind of model.")] = "fusion",
    quick: Quick = False,
    seed: Seed = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Choose settings by performer-wise cross-validation, and fit a model on all the clips."""
    training = ddray.train(dataset, out, experiment=experiment, quick=quick, seed=seed, overwrite=overwrite, **options)
    say(f"Saved {experiment} in {training.path}")
    if score := training.info.nested_score:
        tested = f"{counted(score.clips, 'clip')} of {counted(score.performers, 'performer')}"
        say(f"Accuracy on unseen performers: {score.accuracy:.1%} ({tested})")
    for line in [*training.notes, *(line for each in training.comparisons for line in each.lines())]:
        say(line)
    if training.info.synthetic:
        say("The data is synthetic: this says nothing about real drivers.")
    finish(training.failures)


@computing
def predict(
    model: ModelPath,
    input: InputPath,
    out: Annotated[str, Option(metavar="FILE.csv", help="Gets path, predicted and confidence.")],
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Name one action for each clip."""
    prediction = ddray.predict(model, input, out, overwrite=overwrite, **options)
    say(f"{len(prediction.predictions)} predicted, {len(prediction.failures)} failed: {out}")
    finish(prediction.failures)


@computing
def detect(
    model: ModelPath,
    input: InputPath,
    out: Annotated[str, Option(metavar="DIR", help="Gets events.csv, summaries and timeline.html.")],
    normal: Annotated[
        str | None, Option(metavar="A,B", help="The labels of normal driving, if their names do not tell.")
    ] = None,
    normal_share: Annotated[
        float | None, Option(metavar="SHARE", help="How much driving you expect to be normal, such as 0.9.")
    ] = None,
    roster: Annotated[
        str | None, Option(metavar="TABLE", help="Who drove which vehicle when. Default: roster.csv in INPUT.")
    ] = None,
    clips: Annotated[
        int | None, Option(metavar="N", help="Cut out the N worst new events as short videos. They show faces.")
    ] = None,
    truth: Annotated[str | None, Option(metavar="MANIFEST", help="True spans to score the events against.")] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find timed events in long recordings. Run again, it adds what is new to the history in --out."""
    from ddray.report.detection_tables import closing_lines

    options |= {"normal": normal, "normal_share": normal_share, "roster": roster, "clips": clips, "truth": truth}
    detection = ddray.detect(model, input, out, overwrite=overwrite, **options)
    for line in closing_lines(detection):
        say(line)
    say(f"The timeline: {detection.page}")
    finish(detection.failures)


def review(
    folder: Annotated[str, Argument(metavar="DIR", help="The --out of `ddray detect`.")],
    no_browser: NoBrowser = False,
    port: Annotated[int, Option(metavar="N", help="Default: a free one.", show_default=False)] = 0,
) -> None:
    """Watch, confirm and correct a detection's events in a browser. DIR/labels.csv then trains a better model."""
    show_logs(logging.INFO)
    _serve(folder, no_browser, port)


def _serve(folder: str, no_browser: bool, port: int = 0) -> None:
    with ddray.open_review(folder, browser=False, port=port) as served, suppress(KeyboardInterrupt):
        print(served.address, flush=True)
        tell("Whoever has this address and an account on this machine can see the footage. Ctrl+C ends the review.")
        if not no_browser:
            served.open_in_browser()
        served.wait()
