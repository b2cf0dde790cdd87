"""The skeleton paper's classifier: two LSTM layers over ADFs or joints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip
from ddray.models.experiment import Experiment, grid
from ddray.models.neural import network
from ddray.models.neural.network import stretches, thinned
from ddray.models.neural.training import train_new
from ddray.models.protocol import PlainState
from ddray.models.rows import Standardiser
from ddray.registry import register

KEYFRAMES = [6, 8, 10, 12, 14]
UNITS = [[32, 32], [32, 64], [64, 128]]
LEARNING_RATES = [0.01, 0.001, 0.0001]
SHARPENING = 3
"""Smoothed labels keep the odds below about 40 to 1, and detection needs more than that to outweigh normal driving."""


@dataclass
class SequenceLstm(PlainState):
    label_count: int
    seed: int
    sequence: Literal["adf", "joints"]
    units: Sequence[int]
    learning_rate: float
    keyframes: int | None = None
    """None reads every frame."""
    epochs: int = 100
    regularised: bool = False
    stretch: float = 1.0
    """The share of a clip that the network reads at a time. A few hundred whole clips are learned by heart."""

    needs_driver = True

    @property
    def descriptors(self) -> tuple[str, ...]:
        return (self.sequence if self.keyframes is None else f"{self.sequence}-key-{self.keyframes}",)

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        sequences = self._sequences(clips)
        standardise = Standardiser.fit(np.concatenate(sequences))
        weights, losses = train_new(
            [standardise(sequence) for sequence in sequences],
            labels,
            label_count=self.label_count,
            units=self.units,
            learning_rate=self.learning_rate,
            epochs=self.epochs,
            seed=self.seed,
            regularised=self.regularised,
            stretch=self.stretch,
        )
        self._learned = {"mean": standardise.mean, "scale": standardise.scale, "loss_per_epoch": losses}
        self._learned |= network.to_state(weights)

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        standardise = Standardiser(self._learned["mean"], self._learned["scale"])
        parts = [stretches(standardise(sequence), self.stretch) for sequence in self._sequences(clips)]
        per_part = network.probabilities(network.from_state(self._learned), [part for own in parts for part in own])
        counts = np.array([len(own) for own in parts], int)
        probabilities = np.add.reduceat(per_part, np.cumsum(counts) - counts) / counts[:, None]
        if not self.regularised:
            return probabilities
        odds = probabilities**SHARPENING
        return odds / odds.sum(axis=1, keepdims=True)

    def details(self) -> dict[str, Array]:
        return {"loss_per_epoch": self._learned["loss_per_epoch"]}

    def _sequences(self, clips: Sequence[Clip]) -> list[Array]:
        (name,) = self.descriptors
        return [thinned(clip[name]) for clip in clips]


def _skeleton_lstm(name: str, sequence: str, on_keyframes: bool) -> Experiment:
    every_k, best_k = ({"keyframes": KEYFRAMES}, {"keyframes": [10]}) if on_keyframes else ({}, {})
    return Experiment(
        name,
        SequenceLstm,
        grid(units=UNITS, **every_k, learning_rate=LEARNING_RATES),
        quick_grid=grid(units=[[32, 32]], **best_k, learning_rate=[0.01, 0.001]),
        declared=grid(units=[[32, 64]], **best_k, learning_rate=[0.001])[0],
        constants={"sequence": sequence},
        beyond_paper={"regularised": True, "stretch": 0.3},
        uses_ray_train=True,
    )


register(_skeleton_lstm("joints-lstm", "joints", on_keyframes=False))
register(_skeleton_lstm("adf-lstm", "adf", on_keyframes=False))
register(_skeleton_lstm("joints-key-lstm", "joints", on_keyframes=True))
register(_skeleton_lstm("adf-key-lstm", "adf", on_keyframes=True))
