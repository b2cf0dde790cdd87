"""The usual way to search: a Ray Tune trial for each Keras `fit`, on actors that are reused."""

import io
import os
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ray import tune

from benchmarks.comparison import wall_seconds
from benchmarks.peers.tensorflow_network import tensorflow_on_one_thread
from ddray.arrays import FloatArray, IntArray
from ddray.models.neural.training import BATCH
from ddray.runtime.ray_tune import TUNE_ENVIRONMENT


@dataclass(frozen=True)
class KerasFit:
    train: FloatArray
    labels: IntArray
    test: FloatArray
    label_count: int
    units: Sequence[int]
    learning_rate: float
    epochs: int

    def __call__(self) -> FloatArray:
        tensorflow_on_one_thread()
        import keras

        first, second = self.units
        layers = keras.layers.LSTM(first, return_sequences=True), keras.layers.LSTM(second)
        model = keras.Sequential(
            [keras.Input(self.train.shape[1:]), *layers, keras.layers.Dense(self.label_count, "softmax")]
        )
        model.compile(keras.optimizers.Adam(self.learning_rate), "sparse_categorical_crossentropy")
        model.fit(self.train, self.labels, batch_size=BATCH, epochs=self.epochs, verbose=0)
        return model(self.test).numpy()


class KerasTrial(tune.Trainable):
    def setup(self, config: dict[str, Any], fits: Sequence[KerasFit]) -> None:  # type: ignore[override]
        self._fits = fits
        # What an actor pays only once must not be multiplied along with the fits.
        self._start_s = wall_seconds(replace(fits[0], epochs=1))

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        return {"fit_s": wall_seconds(self._fits[self.config["fit"]]), "start_s": self._start_s, "done": True}


def time_fits(fits: Sequence[KerasFit], folder: Path) -> tuple[float, list[float]]:
    """On the running cluster, return an actor's seconds for importing and warming up, and those of each fit."""
    os.environ.update(TUNE_ENVIRONMENT)
    with redirect_stdout(io.StringIO()):
        results = tune.Tuner(
            tune.with_parameters(KerasTrial, fits=fits),
            param_space={"fit": tune.grid_search(list(range(len(fits))))},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(
                storage_path=str(folder), verbose=0, checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False)
            ),
        ).fit()
    if results.errors:
        raise results.errors[0]
    times = [results[number].metrics or {} for number in range(len(results))]
    return min(each["start_s"] for each in times), [each["fit_s"] for each in times]
