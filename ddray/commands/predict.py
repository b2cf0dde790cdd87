"""`ddray predict`."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import pyarrow as pa

from ddray import storage
from ddray.commands.options import JobOptions, input_files, settings_for_model, settings_from
from ddray.datasets.dataset import UNCERTAIN, Dataset, Failure
from ddray.datasets.forms import read_inputs
from ddray.detection.cameras import each_alone
from ddray.detection.checks import OTHER_WAY, CabinCheck, check_cabins
from ddray.detection.judgement import Judge
from ddray.detection.labels import sounds_normal
from ddray.extractors.extraction import extract_clips
from ddray.extractors.inventory import Inventory
from ddray.models.loading import load_model
from ddray.models.prediction import Opinion, classify_spans, inventory_for_model
from ddray.models.protocol import best_names
from ddray.models.saved import TrainedModel
from ddray.runtime.job import Job, run_job
from ddray.storage import PathLike
from ddray.storage.csv_output import csv_bytes
from ddray.storage.output import Output
from ddray.store.recording import Span

PREDICTIONS = pa.schema(
    [
        ("path", pa.string()),
        ("predicted", pa.string()),
        ("confidence", pa.float64()),  # null for no_driver and uncertain
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),
        ("probabilities", pa.list_(pa.float32())),
        ("note", pa.string()),  # why the model's own answer does not stand
    ]
)


@dataclass(frozen=True)
class Prediction:
    labels: list[str]
    predictions: pa.Table
    failures: list[Failure]


def predict(
    model: PathLike,
    input: PathLike,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Prediction:
    """Return one action for each clip, and write them to the CSV file `out` if it is given.

    Args:
        model: A folder made by `train`, or `"pretrained"`, which needs no labels.
        input: A video, a folder of videos or OpenPose files, or a data set.
        out: A CSV file.
        overwrite: Whether a different result at `out` may be replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    given = settings_from(options)
    dataset = read_inputs(input, given.dataset)  # Before the model, which may take a long download.
    trained = load_model(model, given)
    settings = settings_for_model(trained, options)
    if out is None:
        return run_job(settings, lambda job: _predict(job, dataset, trained))
    output = Output.claim(out, overwrite, input_files(options, dataset, model=trained))
    output.refuse_other_file(",".join(PREDICTIONS.names[:3]).encode())
    result = run_job(settings, lambda job: _predict(job, dataset, trained), output)
    if not len(result.predictions) and output.holds_file() and overwrite:
        output.refuse_nothing(map(str, result.failures))
    has_spans = any(entry.start_s is not None or entry.end_s is not None for entry in dataset.entries)
    columns = PREDICTIONS.names[: 5 if has_spans else 3]
    columns += ["note"] if any(result.predictions["note"].to_pylist()) else []
    content = csv_bytes(columns, zip(*(result.predictions[name].to_pylist() for name in columns), strict=True))
    output.refuse_other_file(content, whole=True)
    storage.write_bytes(output.path, content)
    return result


def _predict(job: Job, dataset: Dataset, model: TrainedModel) -> Prediction:
    inventory = inventory_for_model(job, dataset, model)
    checks = _check_cameras(job, inventory, model) if model.words or model.is_pretrained else {}
    extract_clips(job, inventory)
    clips = inventory.clips
    opinions = classify_spans(job, inventory, model, [span for _, span in clips])
    judge = Judge.make(model, next(filter(sounds_normal, model.info.labels), None))
    rows = [
        {
            "path": entry.listed_path,
            "start_s": span.start_s,
            "end_s": span.end_s,
            **_answer(judge, opinion, span, checks.get(entry.source.path), model.info.labels),
        }
        for (entry, span), opinion in zip(clips, opinions, strict=True)
        if entry.source.path not in inventory.failures
    ]
    return Prediction(model.info.labels, pa.Table.from_pylist(rows, PREDICTIONS), inventory.failed_entries)


def _check_cameras(job: Job, inventory: Inventory, model: TrainedModel) -> dict[str, CabinCheck]:
    """A check reads a whole recording, so it is made only where the clips are half of one or more."""
    inventory.refuse_long_clips()
    clips_s: dict[str, float] = defaultdict(float)
    for entry, span in inventory.clips:
        clips_s[entry.source.path] += span.end_s - span.start_s
    covered = {path: each for path, each in inventory.recordings.items() if clips_s[path] >= each.info.duration_s / 2}
    checks = check_cabins(
        job, replace(inventory, recordings=covered), each_alone(covered.values()), model, lambda _: None
    )
    inventory.recordings.update(covered)
    return checks


def _answer(
    judge: Judge, opinion: Opinion, span: Span, check: CabinCheck | None, labels: list[str]
) -> dict[str, object]:
    verdicts = judge.of_clip(opinion, is_other_way=bool(check and OTHER_WAY in check.findings))
    (row,) = verdicts.whole.astype(np.float32)
    for event in check.unjudged if check else ():
        if min(event.end_s, span.end_s) - max(event.start_s, span.start_s) > (span.end_s - span.start_s) / 2:
            return {"predicted": event.action, "probabilities": row, "note": event.note}
    return {
        "predicted": UNCERTAIN if verdicts.is_uncertain[0] else best_names(verdicts.whole, labels)[0],
        "confidence": round(float(row.max()), 4) if row.any() and not verdicts.is_uncertain[0] else None,
        "probabilities": row,
        "note": str(verdicts.notes[0]) or None,
    }
