"""The skeleton paper's image baseline: an LSTM over the class probabilities of each frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip
from ddray.models.experiment import Experiment, grid
from ddray.models.neural import network
from ddray.models.neural.frame_classifier import FrameClassifier, fit_frames
from ddray.models.neural.network import thinned
from ddray.models.neural.training import train_new
from ddray.models.protocol import PlainState
from ddray.registry import register

DROPOUT = 0.3


@dataclass
class CnnLstm(PlainState):
    label_count: int
    seed: int
    backbone: Literal["vgg16", "inception"]
    units: int
    learning_rate: float
    epochs: int = 40

    needs_driver = False

    @property
    def descriptors(self) -> tuple[str, ...]:
        return (self.backbone,)

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        frames, lengths = self._frames(clips)
        classifier, per_frame = fit_frames(frames, np.repeat(labels, lengths), self.label_count)
        weights, losses = train_new(
            _by_clip(per_frame, lengths),
            labels,
            label_count=self.label_count,
            units=[self.units],
            learning_rate=self.learning_rate,
            epochs=self.epochs,
            seed=self.seed,
            dropout=DROPOUT,
        )
        self._learned = {**classifier._asdict(), **network.to_state(weights), "loss_per_epoch": losses}

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        if not clips:
            return np.empty((0, self.label_count))
        frames, lengths = self._frames(clips)
        per_frame = FrameClassifier(*(self._learned[name] for name in FrameClassifier._fields)).probabilities(frames)
        return network.probabilities(network.from_state(self._learned), _by_clip(per_frame, lengths))

    def details(self) -> dict[str, Array]:
        return {"loss_per_epoch": self._learned["loss_per_epoch"]}

    def _frames(self, clips: Sequence[Clip]) -> tuple[list[Array], list[int]]:
        """Return every clip's frames in one list, as views, and how many each clip gave."""
        sequences = [clip[self.backbone] for clip in clips]
        steps = [thinned(np.arange(len(sequence))) for sequence in sequences]
        frames = [sequence[step] for sequence, chosen in zip(sequences, steps, strict=True) for step in chosen]
        return frames, [len(chosen) for chosen in steps]


def _by_clip(per_frame: FloatArray, lengths: Sequence[int]) -> list[FloatArray]:
    return np.split(per_frame, np.cumsum(lengths)[:-1])


def _cnn_lstm(backbone: str) -> Experiment:
    return Experiment(
        f"{backbone}-lstm",
        CnnLstm,
        grid(units=[32, 64], learning_rate=[0.01, 0.001]),
        quick_grid=grid(units=[32], learning_rate=[0.01]),
        declared={"units": 32, "learning_rate": 0.01},
        constants={"backbone": backbone},
        worker_per="fold",
        uses_ray_train=True,
    )


register(_cnn_lstm("vgg16"))
register(_cnn_lstm("inception"))
