"""How time and memory grow with the number of clips: `python -m benchmarks.scale [extraction|fits]`."""

import multiprocessing
import resource
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import ddray

EXTRACTED_CLIPS = (200, 2_000, 20_000)
FITTED_CLIPS = (193, 1_930)
KINDS = ("adf-key-svm", "phog-svm", "phog-knn", "phog-rf", "phog-mlp", "adf-key-lstm", "inception-lstm", "fusion")
ACTIONS = 10
CLIPS_PER_PERFORMER = 10


def write_clips(folder: Path, count: int) -> None:
    """Copies of half a second of video, each made distinct by a numbered box that players skip."""
    from ddray.demo import write_recording

    write_recording(str(folder / "original.mp4"), 0, [("phone", 0.5)], size=(64, 48))
    video = (folder / "original.mp4").read_bytes()
    for number in range(count):
        path = folder / "clips" / str(number // 100) / f"{number}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(video + b"\0\0\0\x0cfree" + number.to_bytes(4))


def extract(folder: Path) -> dict:
    """Runs in a process of its own, which is the job's driver."""
    opened: list[str] = []

    def note(event: str, arguments: tuple) -> None:
        if event == "open" and str(arguments[0]).startswith(str(folder)):
            opened.append(str(arguments[0]))

    sys.addaudithook(note)
    started = time.monotonic()
    result = ddray.extract(folder / "clips", "motion", store=folder / "store", config={"cluster": {"dashboard": False}})
    assert not result.failures
    return {
        "wall_s": time.monotonic() - started,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        "files_opened": len(opened),
        "videos_opened": sum(path.endswith(".mp4") for path in opened),
        "used_ray": "ray" in sys.modules,
    }


def measure_extraction(folder: Path) -> dict:
    """Add the CPU time of the driver and all of Ray's processes, which other load on the machine changes little."""
    cpu_s = {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as driver:
        job = driver.submit(extract, folder)
        while not job.done():
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    cpu_s[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.25)
        return job.result() | {"cpu_s": sum(cpu_s.values())}


def extraction() -> None:
    print("| Clips | Wall s | CPU s | CPU ms per added clip | Driver's peak MB | MB per 1,000 added | Rerun |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    fewer, before = 0, None
    for count in EXTRACTED_CLIPS:
        with tempfile.TemporaryDirectory(prefix="ddray-scale-") as name:
            write_clips(Path(name), count)
            first, again = measure_extraction(Path(name)), measure_extraction(Path(name))
        assert not again["used_ray"]
        ms, mb = (
            f"{(first[key] - before[key]) / (count - fewer) * 1e3:.1f}" if before else ""
            for key in ("cpu_s", "peak_mb")
        )
        rerun = f"{again['cpu_s']:.1f} CPU s, {again['videos_opened']} videos, {again['files_opened']} files opened"
        cells = (
            f"{count:,}",
            f"{first['wall_s']:.0f}",
            f"{first['cpu_s']:.0f}",
            ms,
            f"{first['peak_mb']:.0f}",
            mb,
            rerun,
        )
        print(f"| {' | '.join(cells)} |", flush=True)
        fewer, before = count, first


def described_example(names: list[str]) -> dict[str, np.ndarray]:
    """The descriptors of one drawn clip, which give the generated ones their shapes."""
    from ddray.datasets.forms import read_inputs
    from ddray.demo import write_recording
    from ddray.descriptors.catalogue import describe, features_read_by
    from ddray.extractors.extraction import extract_clips
    from ddray.extractors.inventory import take_inventory
    from ddray.runtime.job import Job, run_job
    from ddray.settings import Settings

    def work(job: Job) -> dict[str, np.ndarray]:
        inventory = take_inventory(job, read_inputs(f"{folder}/clip.mp4", job.settings.dataset), features)
        extract_clips(job, inventory)
        return dict(describe(job.store.read_excerpt(inventory.clips[0][1], features), names))

    features = features_read_by(names)
    with tempfile.TemporaryDirectory(prefix="ddray-scale-") as folder:
        write_recording(f"{folder}/clip.mp4", 0, [("phone", 3)])
        return run_job(Settings(store=f"{folder}/store"), work)


def generated_clips(example: dict[str, np.ndarray], labels: np.ndarray) -> list[dict[str, np.ndarray]]:
    """The example, scaled by a weak pattern for each action under much noise: hard, so an SVM keeps most clips."""
    random = np.random.default_rng(0)
    patterns = {name: random.normal(0, 0.03, (ACTIONS, array.shape[-1])) for name, array in example.items()}
    return [
        {
            name: (array * np.exp(patterns[name][label] + random.normal(0, 0.2, array.shape[-1]))).astype(array.dtype)
            for name, array in example.items()
        }
        for label in labels
    ]


def fits() -> None:
    from ddray.models.experiment import experiments_named

    experiments = experiments_named(KINDS)
    models = {each.name: each.build(each.default, ACTIONS, 0) for each in experiments}
    example = described_example([name for model in models.values() for name in model.descriptors])
    columns = [f"{what} at {count:,}" for count in FITTED_CLIPS for what in ("CPU s", "MB")]
    print(f"| One fit | {' | '.join(columns)} |\n|{' --- |' * (1 + len(columns))}")
    for experiment in experiments:
        cells = []
        for count in (3 * CLIPS_PER_PERFORMER, *FITTED_CLIPS):  # The first only pays for the imports.
            labels, performers = np.arange(count) % ACTIONS, [str(n // CLIPS_PER_PERFORMER) for n in range(count)]
            model = experiment.build(experiment.default, ACTIONS, 0)
            tracemalloc.start()
            clips = generated_clips({name: example[name] for name in model.descriptors}, labels)
            started = time.process_time()
            model.fit(clips, labels, performers)
            cells += [f"{time.process_time() - started:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}"]
            tracemalloc.stop()
        print(f"| `{experiment.name}` | {' | '.join(cells[2:])} |", flush=True)


def main() -> None:
    for name in sys.argv[1:] or ("extraction", "fits"):
        {"extraction": extraction, "fits": fits}[name]()


if __name__ == "__main__":
    main()
