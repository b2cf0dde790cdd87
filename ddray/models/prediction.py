"""Using a saved model on recordings: the features that it needs, and its probabilities for spans of them."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ddray.datasets.dataset import Dataset
from ddray.descriptors.catalogue import describe
from ddray.descriptors.fusion import LOOKS
from ddray.errors import InputError, refuse
from ddray.extractors.inventory import Inventory, take_inventory
from ddray.extractors.pose import Pose
from ddray.extractors.protocol import EXTRACTORS
from ddray.models.saved import MODEL, TrainedModel
from ddray.runtime.columns import Floats
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.store.recording import Span
from ddray.store.store import Store
from ddray.video.source import Source

log = logging.getLogger(__name__)

CLIPS_PER_TASK = 256


def inventory_for_model(
    job: Job, dataset: Dataset, model: TrainedModel, also: Collection[str] = (), later: Sequence[Source] = ()
) -> Inventory:
    """`also` are features that the model does not read."""
    refuse(dataset.problems)
    job.require_shared(f"the model {model.path}", [MODEL.marker(model.path)])
    inventory = take_inventory(job, dataset, {*model.features, *also}, later)
    usable = model.features - {Pose.name} if model.is_pretrained else model.features
    inventory.fail_lacking(
        usable, f"{model.info.experiment} needs pictures, and OpenPose JSON files hold only keypoints"
    )
    if any(not model.features <= each.keys.keys() for each in inventory.recordings.values()):
        log.warning("OpenPose JSON files hold only keypoints, so the model is less accurate on them than on videos.")
    now = inventory.plan.origins
    for feature, origin in model.info.origins.items():
        if change := origin.change_to(now.get(feature)):
            message = f"The model learned from another {feature} feature: {change}."
            if origin.fingerprint != now[feature].fingerprint and not EXTRACTORS[feature].is_interchangeable:
                raise InputError(f"{message} It cannot read these values. Train it again.")
            log.warning("%s Some answers may differ.", message)
    return inventory


@dataclass(frozen=True)
class Opinion:
    probabilities: Floats
    words: Floats
    """The probabilities of `pretrained`. Like `familiarity`, it is empty unless the model has `words`."""
    familiarity: Floats


@dataclass
class SpanClassifier:
    store: Store
    model_paths: tuple[str, str | None]

    @cached_property
    def _model(self) -> TrainedModel:
        return TrainedModel.load(*self.model_paths)

    def __call__(self, span: Span) -> Opinion:
        clip = describe(self.store.read_excerpt(span, self._model.features), self._model.descriptors)
        model = self._model
        (probabilities,) = model.classify([clip])
        if model.words and LOOKS in clip:
            return Opinion(probabilities, model.words.model.predict_proba([clip])[0], model.familiarity([clip])[0])
        return Opinion(probabilities, np.zeros(0), np.zeros(0))


def classify_spans(job: Job, inventory: Inventory, model: TrainedModel, spans: Sequence[Span]) -> list[Opinion]:
    """Classify spans that are in the store. One that fails moves to the inventory's failures."""
    work = SpanClassifier(job.store, model.paths)
    stage = Stage("Classifying", "clip", work, (Span, Opinion), cost=lambda _: 1 / CLIPS_PER_TASK)
    rows = {id(span): row for row, span in enumerate(spans)}
    opinions = [Opinion(np.zeros(len(model.info.labels)), np.zeros(0), np.zeros(0))] * len(spans)
    with job.timing("classification"):
        for span, outcome in job.map(stage, spans):
            if isinstance(outcome, Failed):
                inventory.fail(span.recording.source.path, outcome.reason)
            else:
                opinions[rows[id(span)]] = outcome
    return opinions
