"""Finding and reading OpenPose's weights."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ddray.arrays import FloatArray
from ddray.errors import WeightsError, WeightsFetchError
from ddray.settings.extraction import ExtractionSettings
from ddray.vision.openpose.layout import weight_shapes
from ddray.vision.weights import cache_folder, from_folder, from_hub, local_copy

logger = logging.getLogger(__name__)

REPO, FILENAME = "lllyasviel/Annotators", "body_pose_model.pth"
REVISION = "982e7edaec38759d914a963c48c4726685de7d96"
SHA256 = "25a948c16078b0f08e236bda51a385d855ef4c153598947c28c0d47ed94bb746"
GRAPH_SUFFIX = ".pb"
SUFFIXES = (".pth", ".safetensors", GRAPH_SUFFIX)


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
