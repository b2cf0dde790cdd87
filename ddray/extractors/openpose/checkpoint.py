"""Finding and reading OpenPose's weights, and the layers that they name."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ddray.arrays import FloatArray
from ddray.errors import WeightsError, WeightsFetchError
from ddray.extractors.weights import cache_folder, from_folder, from_hub, local_copy
from ddray.settings import ExtractionSettings

type Layers = dict[str, tuple[int, int]]
"""Each convolution's filters and the side of its kernel, in order."""

FRONT: tuple[Layers, ...] = (
    {"conv1_1": (64, 3), "conv1_2": (64, 3)},
    {"conv2_1": (128, 3), "conv2_2": (128, 3)},
    {"conv3_1": (256, 3), "conv3_2": (256, 3), "conv3_3": (256, 3), "conv3_4": (256, 3)},
    {"conv4_1": (512, 3), "conv4_2": (512, 3), "conv4_3_CPM": (256, 3), "conv4_4_CPM": (128, 3)},
)
"""With pooling between the blocks."""
STAGES = range(1, 7)
BRANCH_MAPS = {1: 38, 2: 19}
"""Branch 1 gives the affinity fields and branch 2 the heat maps."""

logger = logging.getLogger(__name__)
REPO, FILENAME = "lllyasviel/Annotators", "body_pose_model.pth"
REVISION = "982e7edaec38759d914a963c48c4726685de7d96"
SHA256 = "25a948c16078b0f08e236bda51a385d855ef4c153598947c28c0d47ed94bb746"
GRAPH_SUFFIX = ".pb"
SUFFIXES = (".pth", ".safetensors", GRAPH_SUFFIX)


def branch_layers(stage: int, branch: int) -> Layers:
    name = "conv5_{}_CPM" if stage == 1 else f"Mconv{{}}_stage{stage}"
    hidden = [(128, 3)] * 3 + [(512, 1)] if stage == 1 else [(128, 7)] * 5 + [(128, 1)]
    layers = enumerate([*hidden, (BRANCH_MAPS[branch], 1)], start=1)
    return {f"{name.format(number)}_L{branch}": layer for number, layer in layers}


def weight_shapes() -> dict[str, tuple[int, ...]]:
    """Return the shape of every array, in PyTorch's order of axes."""
    shapes: dict[str, tuple[int, ...]] = {}

    def chain(channels: int, layers: Layers) -> int:
        for name, (filters, side) in layers.items():
            shapes[f"{name}.weight"], shapes[f"{name}.bias"] = (filters, channels, side, side), (filters,)
            channels = filters
        return channels

    features = chain(3, {name: layer for block in FRONT for name, layer in block.items()})
    for stage in STAGES:
        for branch in BRANCH_MAPS:
            chain(features if stage == 1 else features + sum(BRANCH_MAPS.values()), branch_layers(stage, branch))
    return shapes


def find_weights(settings: ExtractionSettings) -> Path:
    """Return the file that the user named, or else CMU's, on this machine."""
    named = settings.pose.weights
    if named is None:
        return _fetch(settings)
    if not named.endswith(SUFFIXES):
        raise WeightsError(f'OpenPose weights are a file ending in one of {", ".join(SUFFIXES)}, not "{named}".')
    return local_copy(named)


def read_weights(path: Path) -> dict[str, FloatArray]:
    """Return the arrays of CMU's network from a .pth or .safetensors file. No code in the file is run."""
    require_reader(path)
    try:
        stored = _read_pth(path) if path.suffix == ".pth" else load_file(path)
        # A file saved from a PyTorch module has the module's name before each layer's.
        weights = {".".join(name.split(".")[-2:]): np.asarray(array, np.float32) for name, array in stored.items()}
    except Exception as error:  # what an unpickler raises depends on the bytes that it meets
        raise WeightsError(f'"{path}" is damaged, or holds something other than named arrays.') from error
    for name, shape in weight_shapes().items():
        if name not in weights or weights[name].shape != shape:
            raise WeightsError(f'"{path}" is not OpenPose\'s COCO network: it has no "{name}" of shape {list(shape)}.')
    return weights


def require_reader(path: Path) -> None:
    if path.suffix == ".pth" and find_spec("torch") is None:
        raise WeightsError(
            f'Reading "{path}" needs PyTorch. Install the extra ddray[openpose], or give a .safetensors copy of it '
            "with --pose-weights."
        )


def _read_pth(path: Path) -> dict[str, Any]:
    import torch

    return torch.load(path, map_location="cpu", weights_only=True)


def _fetch(settings: ExtractionSettings) -> Path:
    name = f"{REPO}/{FILENAME}"
    if not (from_folder(settings.weights_folder, name, SHA256) or (cache_folder() / "hub" / name).exists()):
        logger.warning("Fetching CMU's OpenPose weights. Their licence allows non-commercial research use only.")
    try:
        return from_hub(REPO, REVISION, FILENAME, SHA256, settings)
    except WeightsFetchError as error:
        raise WeightsFetchError(f"{error} Or give the file with --pose-weights.") from error
