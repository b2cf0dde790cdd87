"""The nested search of `adf-key-lstm`, in wall time.

ddray's time is the whole `ddray eval` command on stored poses: starting Ray, importing TensorFlow, compiling, every
inner fit and each outer fold's refit, and writing the run and its report.

Keras would take an hour, so it is timed on a sample and extrapolated. The sample has each pair of layer sizes with the
least, the middle and the greatest K, and takes the learning rates and the splits in turn, with the same clips, batch
and epochs. Its estimate is one actor's start, plus the mean fit times the number of inner fits over the workers.
Ray's start, the refits and Tune's own costs are left out of it, which favours Keras.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.comparison import Comparison, Target, wall_seconds
from benchmarks.long_jobs import forget_fits
from benchmarks.product import DDRAY, run_program, running_cluster
from benchmarks.workload import WORKERS, Workload
from ddray.datasets.forms import read_dataset
from ddray.evaluation.fits import Fit, FitData
from ddray.evaluation.search import Search
from ddray.evaluation.study import inspect_dataset, prepare_study
from ddray.models.experiment import EXPERIMENTS
from ddray.models.neural.lstm import SequenceLstm
from ddray.models.protocol import can_read
from ddray.models.rows import Standardiser
from ddray.runtime.job import Job, run_job
from ddray.settings import Settings

if TYPE_CHECKING:
    from benchmarks.peers.keras_search import KerasFit

EXPERIMENT = EXPERIMENTS["adf-key-lstm"]


def compare(workload: Workload) -> Iterator[Comparison]:
    from benchmarks.peers.keras_search import time_fits

    # Regularised, ddray would read only a stretch of each clip, and Keras the whole.
    evaluation = {**workload.size.search, "beyond_paper": False}
    settings = workload.settings(evaluation=evaluation, cluster={"workers": WORKERS})
    own_s = _evaluation_seconds(workload, settings)
    with running_cluster(settings.cluster.workers) as cluster:
        data, fits = run_job(settings, lambda job: _inner_fits(job, workload.dataset))
        start_s, fits_s = time_fits([_for_keras(data, fit) for fit in sample_of(fits)], workload.folder / "tune")
        workers = cluster.worker_count()
    timed = (
        f"wall, {workers} workers, {len(data.labels)} clips; "
        f"peer extrapolated from {len(fits_s)} fits of {min(fits_s):.1f} to {max(fits_s):.1f} s"
    )
    times = own_s, start_s + mean(fits_s) * len(fits) / workers
    yield Comparison(f"LSTM search, {len(fits)} fits", "Keras `fit` on Ray Tune", Target(30, 40), *times, timed)


def _evaluation_seconds(workload: Workload, settings: Settings) -> float:
    config = workload.folder / "search.yaml"
    config.write_text(settings.model_dump_json(exclude_defaults=True))
    run_program(DDRAY, "extract", workload.dataset, "--features", "pose", "--config", config)
    forget_fits(workload)
    return wall_seconds(lambda: run_program(DDRAY, "eval", workload.dataset, "--config", config))


def sample_of(fits: Sequence[Fit]) -> list[Fit]:
    counts = sorted({fit.point["keyframes"] for fit in fits})
    by_shape = defaultdict(list)
    for fit in fits:
        if fit.point["keyframes"] in (counts[0], counts[len(counts) // 2], counts[-1]):
            by_shape[*fit.point["units"], fit.point["keyframes"]].append(fit)
    return [same[turn * len(same) // len(by_shape)] for turn, same in enumerate(by_shape.values())]


def _inner_fits(job: Job, dataset: Path) -> tuple[FitData, list[Fit]]:
    inventory = inspect_dataset(job, read_dataset(dataset, job.settings.dataset), [EXPERIMENT])
    study = prepare_study(job, inventory, [EXPERIMENT])
    searches = (Search.plan(study.data, EXPERIMENT, outer, job.settings.evaluation) for outer in study.outer)
    # Two outer folds can leave an inner fit the same clips, and ddray then makes it once.
    return study.data, list({fit.key: fit for each in searches for fit in each.fits}.values())


def _for_keras(data: FitData, fit: Fit) -> KerasFit:
    from benchmarks.peers.keras_search import KerasFit

    model = EXPERIMENT.build(fit.point, data.label_count, fit.seed)
    assert isinstance(model, SequenceLstm)
    (name,), clips = model.descriptors, data.clips.load(model.descriptors)
    train, test = ([row for row in rows if can_read(model, clips[row])] for rows in (fit.split.train, fit.split.test))
    standardise = Standardiser.fit(np.concatenate([clips[row][name] for row in train]))
    learned, scored = (np.stack([standardise(clips[row][name]) for row in rows]) for rows in (train, test))
    return KerasFit(
        learned, data.labels[train], scored, data.label_count, model.units, model.learning_rate, model.epochs
    )
