"""Jobs on Ray. They take minutes, so each runs once, and rows that need the same job share its result."""

import shutil
from functools import cache
from pathlib import Path

import ddray
from benchmarks.comparison import cpu_timer, wall_seconds
from benchmarks.footage import write_loop
from benchmarks.product import DDRAY, run_program, running_cluster
from benchmarks.workload import WORKERS, Workload
from ddray.evaluation.runs import Run
from ddray.video.source import CHUNK_S

FEATURES = ("pose", "motion")


@cache
def long_video(workload: Workload) -> tuple[Path, str]:
    """Return a recording long enough for the extraction job on this machine, and words for its length."""
    extractor, chunk = workload.extractor(workload.clip(), FEATURES)
    cpu_s_per_s = cpu_timer(lambda: extractor.excerpt(chunk))() / chunk.end_s
    length_s = max(workload.size.extraction_s / cpu_s_per_s, CHUNK_S) * WORKERS
    return write_loop(workload.folder / "long.mp4", workload.clip(), length_s), f"{length_s / 60:.0f} minutes of video"


def config_with_new_store(workload: Workload, name: str, workers: int) -> Path:
    settings = workload.settings(store=str(workload.folder / f"store-{name}"), cluster={"workers": workers})
    path = workload.folder / f"{name}.yaml"
    path.write_text(settings.model_dump_json(exclude_defaults=True))
    return path


@cache
def extraction_seconds(workload: Workload, workers: int) -> float:
    """Return the wall time of the whole `ddray extract` command, into an empty store."""
    (video, _), config = long_video(workload), config_with_new_store(workload, f"ray-{workers}", workers)
    command = DDRAY, "extract", video, "--features", ",".join(FEATURES), "--config", config
    return wall_seconds(lambda: run_program(*command))


def forget_fits(workload: Workload) -> None:
    shutil.rmtree(Path(workload.config["store"], "fits"), ignore_errors=True)


def search(workload: Workload, workers: int) -> Run:
    """Return an evaluation that made every one of its fits, on a new cluster."""
    forget_fits(workload)
    config = {**workload.config, "evaluation": workload.size.search}
    dataset = workload.dataset
    with running_cluster(workers):
        return ddray.evaluate(dataset, config=config, workers=workers)
