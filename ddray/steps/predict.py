"""Spans classified from what the store holds."""

from ddray.arrays import FloatArray
from ddray.data.recording import Span
from ddray.data.store import Store
from ddray.features.catalogue import describe
from ddray.steps.trained_model import TrainedModel


class SpanClassifier:
    def __init__(self, store: Store, model_path: str) -> None:
        self._store = store
        self._model = TrainedModel.load(model_path)

    def __call__(self, span: Span) -> FloatArray:
        clip = describe(self._store.read_excerpt(span, self._model.features), self._model.descriptors)
        return self._model.classify([clip])[0]
