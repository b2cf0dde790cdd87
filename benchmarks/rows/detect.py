"""`detect` with `fusion` and with `pretrained` on 30 fps video, in CPU seconds.

ddray does what grows with the footage, on one thread with its networks and model loaded: it decodes, extracts at the
model's rates, classifies every window, stores the probabilities and finds the events. Starting Ray and writing the
final tables and page are left out. MediaPipe decodes and finds the pose in every frame, and does nothing else.
Decoding alone takes every frame out of the file, and converts none.
"""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import ddray
from benchmarks.comparison import Comparison, Target, alternate, cpu_timer
from benchmarks.footage import DASHCAM_ENCODERS, decode_alone
from benchmarks.peers.mediapipe_pose import MediaPipe
from benchmarks.product import prepared
from benchmarks.workload import WORKERS, Workload
from ddray.commands.options import settings_for_model
from ddray.demo import write_demo_dataset
from ddray.detection.cabin import CabinWatcher
from ddray.detection.cameras import Trip
from ddray.detection.finder import EventFinder, TripReader, TripToRead
from ddray.detection.kept import discard_kept, further_features
from ddray.detection.windows import WindowClassifier, WindowPlan
from ddray.models.loading import load_model
from ddray.models.saved import TrainedModel
from ddray.store.store import Store

TRAINING_DRIVERS = 3


def compare(workload: Workload) -> Iterator[Comparison]:
    return _compare_on(workload, workload.clip(), "")


def compare_on_dashcams(workload: Workload) -> Iterator[Comparison]:
    for codec in DASHCAM_ENCODERS:
        yield from _compare_on(workload, workload.dashcam_clip(codec), f", 1080p {codec}", beside_decoding=True)


def _compare_on(workload: Workload, clip: Path, footage: str, beside_decoding: bool = False) -> Iterator[Comparison]:
    peer, settings = MediaPipe(), workload.settings()
    models = [load_model(name, settings) for name in (workload.given_model or _train(workload), "pretrained")]
    timers = [cpu_timer(detection(workload, model, clip)) for model in models]
    decoding = cpu_timer(lambda: decode_alone(clip))
    *own_s, decoding_s, peer_s = alternate(*timers, decoding, lambda: peer.cpu_seconds(clip), repeats=workload.repeats)
    timed = f"CPU, {workload.size.frames} frames"
    for model, seconds in zip(models, own_s, strict=True):
        work = f"`detect` with `{model.info.experiment}`{footage}"
        yield Comparison(work, f"{peer.name}, pose only", Target(3, 6), seconds, peer_s, timed)
        if beside_decoding:
            yield Comparison(work, "Decoding alone", Target(2, 1.3, is_overhead=True), seconds, decoding_s, timed)


def detection(workload: Workload, model: TrainedModel, clip: Path) -> Callable[[], None]:
    settings = settings_for_model(model, {"config": workload.config})
    recording, extraction = prepared(clip, {*model.features, *further_features(model, settings)}, settings)
    store, plan = Store.open(str(settings.store)), WindowPlan.make(model, settings.detect)
    classify = WindowClassifier(store, CabinWatcher.make(store, extraction), plan)
    reader, trip = TripReader(store, plan, EventFinder.make(model, settings.detect)), Trip((recording,))

    def detect() -> None:
        for chunk in recording.chunks:
            classify(chunk)
        reader.found(TripToRead(trip, normality=reader.normality(TripToRead(trip))))
        discard_kept(store, model, [recording])  # Or the next turn would decode nothing.

    return detect


@cache
def _train(workload: Workload) -> Path:
    dataset = write_demo_dataset(str(workload.folder / "training"), TRAINING_DRIVERS)
    return Path(ddray.train(dataset, workload.folder / "model", config=workload.config, workers=WORKERS))
