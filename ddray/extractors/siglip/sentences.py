"""Sentences as vectors that SigLIP's pictures can be compared with."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ddray.arrays import FloatArray
from ddray.errors import InputError
from ddray.extractors.inference import Device, load_keras
from ddray.extractors.siglip.checkpoint import TEXT_TOKENS, WEIGHTS_SHA256, WIDTH, Checkpoint, tokenizer_file
from ddray.extractors.weights import cached
from ddray.keys import make_key
from ddray.settings import ExtractionSettings
from ddray.wording import quoted

if TYPE_CHECKING:
    import keras

VERSION = 1
_KEY = make_key("siglip-text", VERSION, WEIGHTS_SHA256)


def sentence_vectors(sentences: Sequence[str], settings: ExtractionSettings) -> FloatArray:
    """Return a unit vector for each. They are computed once per machine."""

    def write(target: Path) -> None:
        np.save(target, _compute(sentences, settings))

    return np.load(cached(f"sentences/{make_key(_KEY, list(sentences))}.npy", write))


def _compute(sentences: Sequence[str], settings: ExtractionSettings) -> FloatArray:
    from tokenizers import Tokenizer

    weights = Checkpoint(settings)
    tokenizer = Tokenizer.from_file(tokenizer_file(settings)).compile()

    def words(sentence: str) -> FloatArray:
        tokens = tokenizer.encode(sentence.lower()).ids  # The model learned from lower case. The tokenizer pads.
        if len(tokens) > TEXT_TOKENS:
            raise InputError(f"The sentence {quoted(sentence)} is too long. Say it in at most 40 words.")
        return np.stack([weights.row("text_model.embeddings.token_embedding.weight", token) for token in tokens])

    def build() -> keras.Model:
        from ddray.extractors.siglip.towers import text_tower

        return text_tower(weights)

    embedded = np.stack([words(sentence) for sentence in sentences])
    (vectors,) = load_keras(_KEY, build, (TEXT_TOKENS, WIDTH), Device())(embedded)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
