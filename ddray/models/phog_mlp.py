"""`phog-mlp`: a perceptron with one hidden layer."""

import warnings

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.models.phog_model import PhogModel

LEARNING_RATE = 0.003
MOST_EPOCHS = 200


class PhogMlp(PhogModel):
    def __init__(self, label_count: int, seed: int, pca: int | None = None, width: int = 128) -> None:
        super().__init__(label_count, seed, pca)
        self.width = width

    def _fit_rows(self, rows: FloatArray, labels: IntArray) -> dict[str, Array]:
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            (self.width,), learning_rate_init=LEARNING_RATE, max_iter=MOST_EPOCHS, tol=1e-3, random_state=self.seed
        )
        # It warns of reaching the last epoch, and of few clips per label. Neither is a fault.
        with warnings.catch_warnings(action="ignore"):
            network.fit(rows, labels)
        (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
        if len(network.classes_) == 2:  # one logistic output, which is a softmax against zero
            output, output_bias = np.pad(output, ((0, 0), (1, 0))), np.pad(output_bias, (1, 0))
        return {
            "classes": network.classes_,
            "hidden": hidden,
            "hidden_bias": hidden_bias,
            "output": output,
            "output_bias": output_bias,
        }

    def _classify_rows(self, rows: FloatArray) -> FloatArray:
        learned = self._learned
        hidden = np.maximum(rows.astype(np.float64) @ learned["hidden"] + learned["hidden_bias"], 0)
        logits = hidden @ learned["output"] + learned["output_bias"]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = np.zeros((len(rows), self.label_count))
        probabilities[:, learned["classes"]] = odds / odds.sum(axis=1, keepdims=True)
        return probabilities
