"""Whole commands on this machine's GPU and all its cores, in wall time, once each, on what dashcams write.

The footage is files of a minute: 1080p H.264 at 30 fps and 8 Mbit/s, without B-frames. Each command starts Ray and
has an empty store. An untimed small job comes first, so that the networks are fetched, converted and compiled.
"""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from safetensors.numpy import save_file

from benchmarks.comparison import COLUMNS, Comparison, SkippedError, Target, cpu_timer, print_row, wall_seconds
from benchmarks.footage import FPS, decode_alone, read_pictures, write_dashcam_clip, write_loop
from benchmarks.product import DDRAY, run_program, scratch_home
from benchmarks.table import machine, print_header
from ddray.extractors.driver import choose_driver
from ddray.extractors.inference import Device, load_graph
from ddray.extractors.openpose.checkpoint import STAGES, branch_layers, weight_shapes
from ddray.extractors.openpose.estimator import GRAPH_OUTPUT, Scaling
from ddray.extractors.openpose.grouping import find_people
from ddray.offline import environment
from ddray.video.frame import Frame
from tests.mobilenet import mobilenet_weights

CORES = psutil.cpu_count() or 1
CLIP_S, FILE_S = 15, 60
PEER_FRAMES, GROUPED_FRAMES = 100, 30
LOGICAL_GPU = {"CUDA_VISIBLE_DEVICES": "99", "RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
"""Ray counts one, and nothing can open it."""


@dataclass(frozen=True, eq=False)
class Bench:
    folder: Path
    minutes: int
    video: Path | None

    @cached_property
    def clip(self) -> Path:
        return write_dashcam_clip(self.folder / "clip.mp4", CLIP_S * FPS, self.video)

    def footage(self, minutes: int) -> Path:
        folder = self.folder / f"{minutes}-minutes"
        if not folder.exists():
            folder.mkdir()
            for number in range(minutes):  # Equal files would be worked on once.
                write_loop(folder / f"{number:04}.mp4", self.clip, FILE_S, title=str(number))
        return folder

    def seconds(self, *arguments: object, gpu: bool, workers: int = CORES) -> float:
        config, store = self.folder / "job.yaml", self.folder / "store"
        cluster = {"workers": workers, "gpus_per_worker": int(gpu), "dashboard": False}
        config.write_text(json.dumps({"store": str(store), "cluster": cluster}))
        seconds = wall_seconds(lambda: run_program(DDRAY, *arguments, "--config", config))
        used_gpu = any('"gpu-' in path.read_text() for path in store.glob("*/*/settings.json"))
        shutil.rmtree(store)
        if gpu and not used_gpu and not LOGICAL_GPU.items() <= os.environ.items():
            raise SkippedError("ddray cannot use this machine's GPU")
        return seconds

    def detect(self, minutes: int, gpu: bool, workers: int = CORES) -> float:
        out = self.folder / "store" / "events"
        return self.seconds("detect", "pretrained", self.footage(minutes), "--out", out, gpu=gpu, workers=workers)


@cache
def detect_on_cpus(bench: Bench) -> float:
    bench.detect(1, gpu=False)
    return bench.detect(bench.minutes, gpu=False)


def compare_detect(bench: Bench) -> Iterator[Comparison]:
    """Decoding alone is every frame of the same files, in a bare process on each core."""
    _require_gpu()
    bench.detect(1, gpu=True)
    seconds, timed = bench.detect(bench.minutes, gpu=True), f"wall, {bench.minutes} minutes of video"
    yield Comparison(
        "`detect` with a GPU", "The same cores without", Target(1, 1), seconds, detect_on_cpus(bench), timed
    )
    with ProcessPoolExecutor(CORES) as pool:
        decoding_s = wall_seconds(lambda: list(pool.map(decode_alone, bench.footage(bench.minutes).iterdir())))
    yield Comparison("`detect` with a GPU", "Decoding alone", Target(0.8, 1), seconds, decoding_s, timed)


def compare_openpose(bench: Bench) -> Iterator[Comparison]:
    """Every frame, with random weights that find nobody.

    The peer's time is that of its first frames, once it is warm, multiplied up, and has no grouping in it. ddray's has
    its start in it, and the time of grouping real maps is added.
    """
    _require_gpu()
    if not (python := os.environ.get("DDRAY_REFERENCE_PYTHON")):
        raise SkippedError("DDRAY_REFERENCE_PYTHON does not name a Python with torch, av and controlnet-aux")
    weights = _write_random_weights(bench.folder / "openpose.safetensors")
    peer = Path(__file__).with_name("peers") / "pytorch_openpose.py"
    frame_s = float(run_program(python, peer, weights, bench.clip, PEER_FRAMES).split()[-1])

    def extract(minutes: int, workers: int) -> float:
        options = "--features=pose", "--fps=all", "--pose=openpose", f"--pose-weights={weights}"
        return bench.seconds("extract", bench.footage(minutes), *options, gpu=True, workers=workers)

    extract(1, CORES)
    grouping_s = _grouping_seconds(bench.clip)
    for workers, minutes in ((CORES, max(1, bench.minutes // 2)), (1, max(1, bench.minutes // 32))):
        frames = minutes * FILE_S * FPS
        work, timed = f"CMU's OpenPose, a GPU and {workers} of the cores", f"wall, {frames} frames"
        seconds = extract(minutes, workers) + frames * grouping_s / workers
        yield Comparison(work, "controlnet-aux on that GPU", Target(5, 10), seconds, frames * frame_s, timed)


def compare_unusable(bench: Bench) -> Iterator[Comparison]:
    without_s = detect_on_cpus(bench)
    with environment(**LOGICAL_GPU):
        seconds = bench.detect(bench.minutes, gpu=True)
    target, timed = Target(1.1, 1.1, is_overhead=True), f"wall, {bench.minutes} minutes of video"
    yield Comparison("`detect` with a GPU that cannot be used", "Without it", target, seconds, without_s, timed)


def compare_workers(bench: Bench) -> Iterator[Comparison]:
    """One worker's time is extrapolated from two shorter inputs, so that its start counts once."""
    all_s, longer = detect_on_cpus(bench), max(2, bench.minutes // CORES)
    short_s, long_s = (bench.detect(minutes, gpu=False, workers=1) for minutes in (1, longer))
    one_s = short_s + (long_s - short_s) * (bench.minutes - 1) / (longer - 1)
    timed = f"wall, {bench.minutes} minutes of video; one worker took {short_s:.1f} s for 1, {long_s:.1f} for {longer}"
    target = Target(12 / 16 * CORES, 14 / 16 * CORES)
    yield Comparison(f"`detect` on {CORES} workers, no GPU", "One worker", target, all_s, one_s, timed)


ROWS = {
    "detect": compare_detect,
    "openpose": compare_openpose,
    "unusable": compare_unusable,
    "workers": compare_workers,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--video", type=Path, help="an upright 30 fps video of a driver (default: drawn)")
    parser.add_argument("--minutes", type=int, default=4 * CORES, help="of footage, at 60 MB each")
    options = parser.parse_args()
    gpus = run_program("nvidia-smi", "--query-gpu=name", "--format=csv,noheader") if shutil.which("nvidia-smi") else ""
    print(f"CPU: {machine()}. GPU: {', '.join(gpus.splitlines()) or 'none'}. Python {sys.version.split()[0]}.")
    print_header(COLUMNS)
    with scratch_home(hides_gpus=False) as folder:
        bench = Bench(folder, options.minutes, options.video)
        for name in options.rows:
            print_row(name, ROWS[name](bench))


def _require_gpu() -> None:
    if not shutil.which("nvidia-smi"):
        raise SkippedError("this machine has no NVIDIA GPU")


def _grouping_seconds(clip: Path) -> float:
    """Return what it costs a frame to get from the maps of the MobileNet network to the driver."""
    frames = [Frame.from_rgb(picture) for picture in islice(read_pictures(clip), GROUPED_FRAMES)]
    scaling, times_s = Scaling(frames[0].size), [number / FPS for number in range(len(frames))]
    pictures = np.stack([scaling.to_input(frame) for frame in frames])
    (maps,) = load_graph(mobilenet_weights(), Device(), pictures.shape[1:], [GRAPH_OUTPUT])(pictures)

    def group() -> None:
        people = [scaling.to_pixels(find_people(one)) for one in maps]
        choose_driver(people, times_s, scaling.frame_size, None, "prominent")

    return cpu_timer(group)() / len(frames)


def _write_random_weights(path: Path) -> Path:
    random, weights = np.random.default_rng(0), {}
    for name, shape in weight_shapes().items():
        spread = np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0
        weights[name] = (spread * random.standard_normal(shape, np.float32)).astype(np.float32)
    *_, heat = branch_layers(STAGES[-1], 2)
    weights[f"{heat}.bias"] -= 100
    save_file(weights, path)
    return path


if __name__ == "__main__":
    main()
