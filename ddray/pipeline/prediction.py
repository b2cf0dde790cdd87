"""`ddray predict`: one action for each clip."""

import logging
from collections.abc import Sequence

import numpy as np

from ddray.arrays import FloatArray
from ddray.data.dataset import Dataset
from ddray.data.model_folder import MODEL
from ddray.data.recording import Span
from ddray.errors import InputError
from ddray.pipeline.inventory import Inventory, refuse, take_inventory
from ddray.pipeline.job import Job
from ddray.pipeline.sharing import require_shared
from ddray.pipeline.stage import Failed, Stage, run_stage
from ddray.steps.predict import SpanClassifier
from ddray.steps.trained_model import TrainedModel

log = logging.getLogger(__name__)

CLIPS_PER_TASK = 256


def inventory_for_model(job: Job, dataset: Dataset, model: TrainedModel) -> Inventory:
    refuse(dataset.problems)
    require_shared(job.cluster, f"the model {model.path}", [MODEL.marker(model.path)])
    inventory = take_inventory(job, dataset, model.features)
    without_pictures = [path for path, each in inventory.recordings.items() if not model.features <= each.keys.keys()]
    if "pose" not in model.features:
        for path in without_pictures:
            inventory.fail(path, f"{model.info.experiment} needs pictures, and OpenPose JSON files hold only keypoints")
    elif without_pictures:
        log.warning("OpenPose JSON files hold only keypoints, so the model is less accurate on them than on videos.")
    now = inventory.recipe.origins
    for feature, origin in model.info.origins.items():
        if change := origin.change_to(now.get(feature)):
            message = f"The model learned from another {feature} feature: {change}."
            # Keypoints mean the same whatever found them, and rounding moves any value only a little.
            if feature != "pose" and origin.fingerprint != now[feature].fingerprint:
                raise InputError(f"{message} It cannot read these values. Train it again.")
            log.warning("%s Some answers may differ.", message)
    return inventory


def classify_spans(job: Job, inventory: Inventory, model: TrainedModel, spans: Sequence[Span]) -> FloatArray:
    """Return the probabilities of spans that are in the store. One that fails moves to the inventory's failures."""
    store, path = job.store, model.path

    def start_worker(_: float | None) -> SpanClassifier:
        return SpanClassifier(store, path)

    stage = Stage[Span, FloatArray]("Classifying", "clip", start_worker, lambda _: 1 / CLIPS_PER_TASK)
    rows = {id(span): row for row, span in enumerate(spans)}
    probabilities = np.zeros((len(spans), len(model.info.labels)), np.float32)
    with job.timing("classification"):
        for span, outcome in run_stage(
            job.cluster, stage, spans, len(spans) <= CLIPS_PER_TASK and not job.cluster.is_running
        ):
            if isinstance(outcome, Failed):
                inventory.fail(span.recording.source.path, outcome.reason)
            else:
                probabilities[rows[id(span)]] = outcome
    return probabilities
