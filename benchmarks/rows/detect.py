"""`detect` with a `fusion` model on 30 fps video, in CPU seconds.

ddray does what grows with the footage, on one thread with its networks and model loaded: it decodes, extracts at the
model's rates, classifies every window, stores the probabilities and finds the events. Starting Ray and writing the
final tables and page are left out. MediaPipe decodes and finds the pose in every frame, and does nothing else.
"""

from collections.abc import Iterator
from pathlib import Path

import ddray
from benchmarks.comparison import Comparison, Target, alternate, cpu_timer
from benchmarks.peers.mediapipe_pose import MediaPipe
from benchmarks.product import prepared
from benchmarks.workload import WORKERS, Workload
from ddray.commands.options import settings_for_model
from ddray.demo import write_demo_dataset
from ddray.detection.cabin import CabinWatcher
from ddray.detection.cameras import Trip
from ddray.detection.finder import EventFinder, JudgedSpan
from ddray.detection.windows import WindowClassifier, WindowPlan
from ddray.models.saved import TrainedModel
from ddray.store.store import Store

TRAINING_DRIVERS = 3


def compare(workload: Workload) -> Iterator[Comparison]:
    peer, clip = MediaPipe(), workload.clip()
    model = TrainedModel.load(str(workload.given_model or _train(workload)))
    settings = settings_for_model(model, {"config": workload.config})
    recording, extraction = prepared(clip, model.features, settings)
    store, plan = Store.open(str(settings.store)), WindowPlan.make(model, settings.detect)
    classify, finder = (
        WindowClassifier(store, CabinWatcher.make(store, extraction), plan),
        EventFinder.make(model, settings.detect),
    )

    def detect() -> None:
        for chunk in recording.chunks:
            classify(chunk)
        normality = finder.normality_of(store, plan, Trip((recording,), None))
        finder.in_stored_steps(store, plan, JudgedSpan(recording.span(), normality))

    medians = alternate(cpu_timer(detect), lambda: peer.cpu_seconds(clip), workload.repeats)
    timed = f"CPU, {recording.info.duration_s:g} s of video; a model of {len(model.info.performers)} performers"
    yield Comparison(
        f"`detect` with `{model.info.experiment}`", f"{peer.name}, pose only", Target(3, 6), *medians, timed
    )


def _train(workload: Workload) -> Path:
    dataset = write_demo_dataset(str(workload.folder / "training"), TRAINING_DRIVERS)
    return Path(ddray.train(dataset, workload.folder / "model", config=workload.config, workers=WORKERS))
