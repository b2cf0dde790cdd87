"""A run's tables, gathered from the results of its fits."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ddray.descriptors.sequences import POSE_QUALITY
from ddray.evaluation.examples import choose_examples, illustrate
from ddray.evaluation.fits import Fit
from ddray.evaluation.runs import CLIPS, PREDICTIONS, SEARCH, TRAINING_ACCURACY
from ddray.evaluation.search import Choice
from ddray.evaluation.study import Study
from ddray.models.protocol import best_names
from ddray.store import arrays_table


@dataclass(frozen=True)
class Scored:
    """A fit whose predictions the run reports."""

    protocol: str
    repeat: int
    fold: int
    fit: Fit


def predictions_table(study: Study, scored: Sequence[Scored]) -> pa.Table:
    results = study.data.results([each.fit for each in scored])
    probabilities = np.concatenate([result.probabilities for result in results])
    clips = np.concatenate([each.fit.split.test for each in scored])
    fits = np.repeat(np.arange(len(scored)), [len(each.fit.split.test) for each in scored])
    columns = [
        pa.array([each.fit.experiment for each in scored]).take(fits),
        *(pa.array([getattr(each, name) for each in scored]).take(fits) for name in ("protocol", "repeat", "fold")),
        *(
            pa.array([getattr(each, name) for each in study.entries]).take(clips)
            for name in ("name", "performer", "action")
        ),
        pa.array(best_names(probabilities, study.labels)),
        pa.FixedSizeListArray.from_arrays(probabilities.ravel(), len(study.labels)),
    ]
    return pa.table(columns, names=PREDICTIONS.names).cast(PREDICTIONS)


def search_table(study: Study, choices: Sequence[Choice]) -> pa.Table:
    rows = [
        {
            "experiment": choice.refit.experiment,
            "fold": study.outer.index(choice.refit.split),
            "settings": json.dumps(point),
            "inner_accuracy": accuracy,
            "chosen": point == choice.refit.point,
        }
        for choice in choices
        for point, accuracy in choice.inner_accuracies
    ]
    return pa.Table.from_pylist(rows, SEARCH)


def clips_table(study: Study) -> pa.Table:
    described = study.data.clips
    qualities = described.load([POSE_QUALITY]) if POSE_QUALITY in described.files else [{}] * described.count
    rows = []
    for entry, span, clip in zip(study.entries, study.spans, qualities, strict=True):
        row: dict[str, object] = {"clip": entry.name, "video": entry.source.path}
        row |= {"performer": entry.performer, "action": entry.action, "start_s": span.start_s, "end_s": span.end_s}
        if POSE_QUALITY in clip:
            frames, driver_frames, filled_share = clip[POSE_QUALITY].tolist()
            row |= {"frames": int(frames), "driver_frames": int(driver_frames)}
            row["filled_share"] = None if np.isnan(filled_share) else filled_share
        rows.append(row)
    return pa.Table.from_pylist(rows, CLIPS)


def details_table(study: Study, scored: Sequence[Scored], predictions: pa.Table) -> pa.Table:
    """Of the fits with further seeds, only the training accuracy is kept."""
    rows = [
        (each.fit.experiment, name, array)
        for each, result in zip(scored, study.data.results([each.fit for each in scored]), strict=True)
        for name, array in result.details.items()
        if not each.repeat or name == TRAINING_ACCURACY
    ]
    spans = {entry.name: span for entry, span in zip(study.entries, study.spans, strict=True)}
    for clip in choose_examples(predictions):
        excerpt = study.job.store.read_excerpt(spans[clip], ("pose", "motion"))
        rows += [(clip, name, array) for name, array in illustrate(excerpt).items()]
    return arrays_table.to_table(rows)
