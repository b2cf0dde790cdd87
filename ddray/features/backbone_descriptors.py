"""The inputs of the CNN-LSTM models: a backbone's features at each step of an even grid of time."""

from functools import partial

from ddray.data.excerpt import Excerpt
from ddray.features.descriptor import Clip, Descriptor
from ddray.features.resample import grid_indices


def _on_grid(backbone: str, excerpt: Excerpt) -> Clip:
    return {backbone: excerpt.samples[backbone].values[grid_indices(excerpt, backbone)]}


DESCRIPTORS = tuple(Descriptor((name,), (name,), partial(_on_grid, name)) for name in ("vgg16", "inception"))
"""Each is (steps, values) float16."""
