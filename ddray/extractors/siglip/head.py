"""SigLIP's pooling head, which can be told where to look.

Steered to a hand, it describes that hand in the space of the sentences. A crop would cost another pass of the tower.
"""

import numpy as np

from ddray.arrays import FloatArray
from ddray.extractors.siglip.checkpoint import HEADS, WIDTH, Checkpoint


class PoolingHead:
    def __init__(self, weights: Checkpoint) -> None:
        def layer(name: str) -> tuple[FloatArray, FloatArray]:
            return weights[f"vision_model.head.{name}weight"], weights[f"vision_model.head.{name}bias"]

        kernels, biases = (np.split(values, 3) for values in layer("attention.in_proj_"))
        query = (kernels[0] @ weights["vision_model.head.probe"].ravel() + biases[0]) * (WIDTH // HEADS) ** -0.5
        # The one query is constant, so each head's scores are a linear function of the patches.
        self._scorers = (kernels[1] * query[:, None]).reshape(HEADS, -1, WIDTH).sum(axis=1)
        self._values = kernels[2].reshape(HEADS, -1, WIDTH), biases[2]
        self._output, self._norm = layer("attention.out_proj."), layer("layernorm.")
        self._widen, self._narrow = layer("mlp.fc1."), layer("mlp.fc2.")

    def __call__(self, patches: FloatArray, log_weights: FloatArray) -> FloatArray:
        """Return (pictures, places, WIDTH) unit vectors, given how much each place weighs each patch.

        With equal weights this is the model's own vector of the picture.
        """
        pictures, places, count = log_weights.shape
        scores = (self._scorers @ patches.mT)[:, None] + log_weights[:, :, None].astype(np.float32)
        attention = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -50))  # Denormal numbers are slow.
        attention /= attention.sum(axis=-1, keepdims=True)
        means = (attention.reshape(pictures, -1, count) @ patches).reshape(-1, HEADS, WIDTH)
        values = (means.swapaxes(0, 1) @ self._values[0].mT).swapaxes(0, 1).reshape(-1, WIDTH) + self._values[1]
        pooled = _dense(values, self._output)
        normal = (pooled - pooled.mean(axis=1, keepdims=True)) / np.sqrt(pooled.var(axis=1, keepdims=True) + 1e-6)
        vectors = pooled + _dense(_gelu(_dense(normal * self._norm[0] + self._norm[1], self._widen)), self._narrow)
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).reshape(pictures, places, WIDTH)


def _dense(rows: FloatArray, layer: tuple[FloatArray, FloatArray]) -> FloatArray:
    return rows @ layer[0].T + layer[1]


def _gelu(values: FloatArray) -> FloatArray:
    return 0.5 * values * (1 + np.tanh((2 / np.pi) ** 0.5 * values * (1 + 0.044715 * values * values)))
