"""The files of SigLIP 2's base model, and its sizes."""

from pathlib import Path

from ddray.arrays import Array
from ddray.extractors.weights import from_hub
from ddray.settings import ExtractionSettings

REPO = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
WEIGHTS_SHA256 = "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b"
TOKENIZER_SHA256 = "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322"

SIDE = 224
PATCH_SIDE = 16
WIDTH = 768
HEADS = 12
BLOCKS = 12
TEXT_TOKENS = 64


def weights_file(settings: ExtractionSettings) -> Path:
    return from_hub(REPO, REVISION, "model.safetensors", WEIGHTS_SHA256, settings)


def tokenizer_file(settings: ExtractionSettings) -> Path:
    return from_hub(REPO, REVISION, "tokenizer.json", TOKENIZER_SHA256, settings)


class Checkpoint:
    """Reads each array when it is asked for. The file has 1.5 GB, and a worker needs a fiftieth of it."""

    def __init__(self, settings: ExtractionSettings) -> None:
        from safetensors import safe_open

        self._settings, self._file = settings, safe_open(weights_file(settings), "numpy")

    def __reduce__(self) -> tuple[type[Checkpoint], tuple[ExtractionSettings]]:
        """A GPU worker opens its own machine's copy."""
        return Checkpoint, (self._settings,)

    def __getitem__(self, name: str) -> Array:
        return self._file.get_tensor(name)

    def row(self, name: str, index: int) -> Array:
        return self._file.get_slice(name)[index : index + 1][0]
