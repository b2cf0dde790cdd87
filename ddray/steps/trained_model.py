"""A saved model, ready to classify."""

from collections.abc import Sequence
from dataclasses import dataclass

from ddray.arrays import FloatArray
from ddray.data.model_folder import MODEL, ModelInfo, read_state
from ddray.errors import DamagedFileError, InputError
from ddray.evaluation.experiments import experiments_named
from ddray.features.catalogue import features_read_by
from ddray.features.descriptor import Clip
from ddray.models.classify import classify
from ddray.models.protocol import Model


@dataclass(frozen=True)
class TrainedModel:
    path: str
    info: ModelInfo
    model: Model

    @classmethod
    def load(cls, path: str) -> TrainedModel:
        info = MODEL.open(path, ModelInfo)
        (experiment,) = experiments_named([info.experiment])
        try:
            model = experiment.build(info.settings, len(info.labels), seed=0)
            model.restore(read_state(path))
        except (DamagedFileError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The model {path} is damaged: {error}") from None
        return cls(path, info, model)

    @property
    def descriptors(self) -> tuple[str, ...]:
        return self.model.features

    @property
    def features(self) -> set[str]:
        return features_read_by(self.descriptors)

    def classify(self, clips: Sequence[Clip]) -> FloatArray:
        """Return each clip's probabilities, all zero where there is no driver."""
        return classify(self.model, clips, len(self.info.labels))
