"""A run as an HTML page, with its gallery of example clips."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ddray.arrays import Array, Image
from ddray.datasets.listing import Listing
from ddray.datasets.recordings import Finder
from ddray.errors import InputError, StorageError, VideoError
from ddray.evaluation.examples import Example, examples_of
from ddray.evaluation.runs import Run
from ddray.report import accuracy_plots, model_plots
from ddray.report.accuracy_tables import confusion_title
from ddray.report.clip_plots import keyframe_strip, motion_steps
from ddray.report.document import document_of
from ddray.report.figures import Plot
from ddray.report.findings import Findings
from ddray.report.page import render_page
from ddray.settings import Settings
from ddray.store.arrays_table import arrays_of, from_table
from ddray.video.decode import decode_chunk
from ddray.video.frame import Frame
from ddray.video.probe import probe
from ddray.video.source import CHUNK_S

LONGEST_SIDE = 320
ROUNDING_S = 1e-3


def to_html(run: Run, findings: Findings, frames: bool) -> str:
    typical, mistakes = gallery_of(run, frames)
    return render_page(
        "evaluation.html",
        document=document_of(findings),
        frames=frames,
        **plots_of(run, findings),
        typical=typical,
        mistakes=mistakes,
        record=json.dumps({"settings": findings.settings, "versions": findings.versions}, indent=2),
    )


def plots_of(run: Run, findings: Findings) -> dict[str, dict[str, Plot]]:
    """Return the plots of scores and models, by kind and then by what each is about."""
    protocols = defaultdict(list)
    for result in findings.results:
        protocols[result.protocol].append(result)
    losses = {name: arrays_of(run.details, name, "loss_per_epoch") for name in run.info.experiments}
    return {
        "bars": {protocol: accuracy_plots.accuracy_bars(results) for protocol, results in protocols.items()},
        "boxes": {protocol: accuracy_plots.accuracy_boxes(results) for protocol, results in protocols.items()},
        "matrices": {
            confusion_title(result): accuracy_plots.confusion_matrix(result)
            for result in findings.ranked + findings.random_splits
        },
        "grids": _grids(run),
        "losses": {name: model_plots.loss_curves(folds) for name, folds in losses.items() if folds},
        "importances": {
            name: model_plots.feature_importance(np.array(forest.feature_importance))
            for name, forest in findings.forests.items()
        },
    }


def _grids(run: Run) -> dict[str, Plot]:
    trials = defaultdict(list)
    for trial in run.search.drop_null().to_pylist():
        if json.loads(trial["settings"]):
            trials[trial["experiment"]].append(trial)
    return {name: model_plots.grid_heat_map(trials[name]) for name in run.info.experiments if name in trials}


@dataclass(frozen=True)
class Card:
    example: Example
    keyframes: Plot | None
    motion: Plot | None
    remark: str


def gallery_of(run: Run, frames: bool) -> tuple[list[Card], list[Card]]:
    """Return a card for each action, and one for each of the most confident mistakes."""
    arrays: dict[str, dict[str, Array]] = defaultdict(dict)
    for owner, name, array in from_table(run.details):
        arrays[owner][name] = array
    clips = {clip["clip"]: clip for clip in run.clips.to_pylist()}
    typical, mistakes = (
        [_card(example, clips[example.clip], arrays[example.clip], run if frames else None) for example in examples]
        for examples in examples_of(run.predictions)
    )
    return [card for card in typical if card.keyframes or card.motion], mistakes


def _card(example: Example, clip: Mapping[str, Any], arrays: Mapping[str, Array], frames_from: Run | None) -> Card:
    has_pose, has_motion = "keyframe_joints" in arrays, "mhi" in arrays
    remarks = ["No driver was found."] if clip["frames"] and arrays and not has_pose else []
    times_s = [*arrays.get("keyframe_times_s", ()), *([arrays["difference_time_s"]] if has_motion else [])]
    frames: list[Image] = []
    if frames_from and times_s:
        try:
            frames = _decode(frames_from, clip["video"], [(clip["start_s"] or 0) + float(each) for each in times_s])
        except StorageError:  # An outage or expired credentials are not this video's fault.
            raise
        except (InputError, OSError) as error:
            remarks.append(f"No video frames from {clip['video']}: {error}")
    keyframes = keyframe_strip(arrays, frames) if has_pose else None
    motion = motion_steps(arrays, frames[-1:]) if has_motion else None
    return Card(example, keyframes, motion, " ".join(remarks))


def _decode(run: Run, video: str, times_s: list[float]) -> list[Image]:
    from ddray.settings import make_settings

    return frames_at(video, make_settings(run.info.settings), times_s)


def frames_at(video: str, settings: Settings, times_s: Sequence[float]) -> list[Image]:
    """Return the frame that was showing at each time. Raise InputError or OSError when there is none."""
    source = Finder(Listing(), settings.dataset.frame_rate).find(video)
    if source is None:
        raise VideoError("it is no longer there.")
    if source.kind == "openpose":
        raise VideoError("OpenPose JSON files hold no pictures.")
    camera = settings.camera_for(video)
    info = probe(source, camera)
    showing: dict[float, Frame] = {}
    for chunk in {int((time_s + ROUNDING_S) // CHUNK_S) for time_s in times_s if time_s <= info.duration_s}:
        for frame in decode_chunk(source, camera, info, chunk):
            if frame.time_s > max(times_s) + ROUNDING_S:
                break
            showing |= {time_s: frame for time_s in times_s if frame.time_s <= time_s + ROUNDING_S}
    if len(showing) < len(set(times_s)) or max(times_s) > info.duration_s:
        raise VideoError("it has changed since it was evaluated.")
    return [showing[time_s].rgb(LONGEST_SIDE) for time_s in times_s]
