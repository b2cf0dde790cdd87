"""SigLIP 2's two transformers in Keras. Importing this module imports TensorFlow."""

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from ddray.arrays import Array
from ddray.extractors.siglip.checkpoint import BLOCKS, HEADS, PATCH_SIDE, SIDE, TEXT_TOKENS, WIDTH, Checkpoint
from ddray.extractors.transformer import attend, dense, normalise, with_weights


def image_tower(weights: Checkpoint) -> keras.Model:
    """Return a network from (SIDE, SIDE, 3) RGB in 0..255 to its patches by row, as the pooling head reads them."""
    name, turn = "vision_model.embeddings", _rotation()
    kernel = weights[f"{name}.patch_embedding.weight"].transpose(2, 3, 1, 0) @ turn
    offsets = (weights[f"{name}.position_embedding.weight"] + weights[f"{name}.patch_embedding.bias"]) @ turn
    images = keras.Input((SIDE, SIDE, 3))
    project = layers.Conv2D(WIDTH, PATCH_SIDE, PATCH_SIDE, use_bias=False, kernel_initializer="zeros")
    tokens = layers.Reshape(offsets.shape)(with_weights(project, images / 127.5 - 1, kernel)) + offsets[None]
    return keras.Model(images, _encode(tokens, weights, "vision_model", "post_layernorm", turn))


def text_tower(weights: Checkpoint) -> keras.Model:
    """Return a network from the (TEXT_TOKENS, WIDTH) embeddings of a sentence's tokens to its vector."""
    words = keras.Input((TEXT_TOKENS, WIDTH))
    tokens = words + weights["text_model.embeddings.position_embedding.weight"][None]
    last = _encode(tokens, weights, "text_model", "final_layer_norm", np.eye(WIDTH, dtype=np.float32))[:, -1]
    return keras.Model(words, dense(last, weights["text_model.head.weight"].T, weights["text_model.head.bias"]))


def _rotation() -> Array:
    """Return a random rotation of the channels that keeps their mean, so that layer normalisation commutes with it.

    A few channels are far larger than the rest. Turned, all are alike and fit 8 bits without calibration on any
    pictures (Ashkboos et al., 2024). It is folded into the weights, and changes no result.
    """
    random = np.random.default_rng(0)
    first, second = (
        np.linalg.qr(np.column_stack([np.ones(WIDTH), random.normal(size=(WIDTH, WIDTH - 1))]))[0] for _ in range(2)
    )
    return (first @ second.T).astype(np.float32)


def _encode(tokens: KerasTensor, weights: Checkpoint, tower: str, last_norm: str, turn: Array) -> KerasTensor:
    """Take tokens whose channels are turned, and return them turned back."""
    for block in range(BLOCKS):
        tokens = _block(tokens, weights, f"{tower}.encoder.layers.{block}", turn)
    name = f"{tower}.{last_norm}"
    return dense(normalise(tokens), turn.T * weights[f"{name}.weight"], weights[f"{name}.bias"])


def _block(tokens: KerasTensor, weights: Checkpoint, name: str, turn: Array) -> KerasTensor:
    def read(normal: KerasTensor, norm: str, layer: str, scale: float = 1.0) -> KerasTensor:
        kernel = weights[f"{name}.{layer}.weight"].T * scale
        bias = weights[f"{name}.{norm}.bias"] @ kernel + weights[f"{name}.{layer}.bias"] * scale
        return dense(normal, (turn.T * weights[f"{name}.{norm}.weight"]) @ kernel, bias)

    def write(values: KerasTensor, layer: str) -> KerasTensor:
        return dense(values, weights[f"{name}.{layer}.weight"].T @ turn, weights[f"{name}.{layer}.bias"] @ turn)

    normal = normalise(tokens)
    queries = read(normal, "layer_norm1", "self_attn.q_proj", (WIDTH // HEADS) ** -0.5)
    keys, values = (read(normal, "layer_norm1", f"self_attn.{part}_proj") for part in "kv")
    tokens += write(attend(queries, keys, values, HEADS), "self_attn.out_proj")
    return tokens + write(ops.gelu(read(normalise(tokens), "layer_norm2", "mlp.fc1"), approximate=True), "mlp.fc2")
