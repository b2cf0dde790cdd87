"""The image features of `fusion` and `pretrained`: SigLIP's view of the driver, read at the hands and the head."""

import zlib
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from ddray.arrays import Array, FloatArray, Image, Joints
from ddray.extractors.inference import BATCH_SIZE, Device, load_keras
from ddray.extractors.low_light import lit
from ddray.extractors.protocol import NetworkExtractor, Picture
from ddray.extractors.siglip.changes import stand_ins
from ddray.extractors.siglip.checkpoint import PATCH_SIDE, SIDE, WEIGHTS_SHA256, WIDTH, Checkpoint, weights_file
from ddray.extractors.siglip.copies import greyed, mirrored
from ddray.extractors.siglip.head import PoolingHead
from ddray.extractors.view import LONGEST_SIDE, SPREADS, body_places, hands, view
from ddray.keys import make_key
from ddray.registry import register
from ddray.settings import Camera, ExtractionSettings, Rate
from ddray.skeleton import HEAD_JOINTS, Joint, limb_length
from ddray.video.frame import Frame

if TYPE_CHECKING:
    import keras

VERSION = 1
"""Raise it when the network, the view, the places or the copies change, so that stored features are computed again."""
VECTORS = ("whole", "right hand", "left hand", "face")
"""A picture's first rows, which lie in the space of the sentences. The mean patch at each body place follows."""
SHAPE = (len(VECTORS) + len(SPREADS), WIDTH)
STEERED_PLACES = [0, 1, 3]
STEERED_SPREAD = 0.1
"""As a share of the view."""
COPIES = (greyed, mirrored)

MARGIN_IN_LIMBS = 0.55
LEAST_SIDE_IN_LIMBS = 5
LEAST_SIDE_SHARE = 0.5
"""Of the frame's shorter side. In the dark a skeleton may shrink, and a closer view would then miss the hands."""
WIDENINGS = (1.0, 1.15)
"""Of views in turn. One crop can make a badge on the wheel look like a phone, and two seldom do."""


@register
class Siglip(NetworkExtractor):
    name = "siglip"
    version = VERSION
    needs = "pose"
    bears = ("int8", "int8-f32")

    @property
    def rate(self) -> Rate:
        return self.settings.image_fps

    def fingerprint(self) -> list[object]:
        weights_file(self.settings)
        return [self.name, self.version, WEIGHTS_SHA256]

    def prepare(self, frame: Frame) -> Array:
        return frame.rgb(LONGEST_SIDE)

    def start(self, camera: Camera) -> ChangedPictures:
        return ChangedPictures(self.encoder)

    @property
    def encoder(self) -> ViewEncoder:
        return _encoder(self.settings.weights_folder, self.device)


@register
class SiglipCopies(Siglip):
    """Altered copies of every third picture. Only training reads them."""

    name = "siglip-copies"

    @property
    def rate(self) -> Rate:
        return self.settings.image_fps / 3

    def start(self, camera: Camera) -> AlteredPictures:
        return AlteredPictures(self.encoder)


@lru_cache(maxsize=1)
def _encoder(weights_folder: str | None, device: Device) -> ViewEncoder:
    """Both extractors share a worker's one network."""
    return ViewEncoder(Checkpoint(ExtractionSettings(weights_folder=weights_folder)), device)


def upper_body_boxes(joints: Joints, size: FloatArray) -> FloatArray:
    """Return (frames, 2, 2): the top left corner and the size of each frame's view, as shares of the frame."""
    limb = limb_length(joints)
    points = np.concatenate([joints[:, : Joint.RIGHT_HIP], joints[:, HEAD_JOINTS], hands(joints)], axis=1)
    low, high = np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)
    least = np.clip(LEAST_SIDE_IN_LIMBS * limb, LEAST_SIDE_SHARE * size.min(), size.min())
    sides = np.maximum(high - low + 2 * MARGIN_IN_LIMBS * limb, least) / size
    sides = np.minimum(sides * np.resize(WIDENINGS, len(sides))[:, None], 1)
    boxes = np.stack([np.clip((low + high) / 2 / size - sides / 2, 0, 1 - sides), sides], axis=1)
    boxes[np.isnan(boxes).any(axis=(1, 2))] = [(0, 0), (1, 1)]
    return boxes


class ViewEncoder:
    def __init__(self, weights: Checkpoint, device: Device) -> None:
        build = partial(_build, weights)
        self._tower = load_keras(make_key("siglip", VERSION, WEIGHTS_SHA256), build, (SIDE, SIDE, 3), device)
        self._head = PoolingHead(weights)

    def features(self, pictures: Sequence[Image], joints: Joints) -> Array:
        """Return (pictures, *SHAPE) float16, given joints in the pictures' pixels. Unseen places' patches are NaN."""
        features = np.empty((len(pictures), *SHAPE), np.float16)
        size = np.array(pictures[0].shape[1::-1] if pictures else (1, 1))
        boxes = upper_body_boxes(joints, size)
        places = body_places((joints / size - boxes[:, :1]) / boxes[:, 1:])
        for first in range(0, len(features), BATCH_SIZE):
            batch = slice(first, first + BATCH_SIZE)
            views = [view(lit(picture), box) for picture, box in zip(pictures[batch], boxes[batch], strict=True)]
            (patches,) = self._tower(np.stack(views))
            steered = np.nan_to_num(_log_weights(places[batch][:, STEERED_PLACES], STEERED_SPREAD))
            weights = np.exp(np.maximum(_log_weights(places[batch], 1.1 * SPREADS[:, None, None]), -50))
            features[batch, : len(VECTORS)] = self._head(patches, np.pad(steered, [(0, 0), (1, 0), (0, 0)]))
            features[batch, len(VECTORS) :] = weights / weights.sum(axis=-1, keepdims=True) @ patches
        return features


def _build(weights: Checkpoint) -> keras.Model:
    from ddray.extractors.siglip.towers import image_tower

    return image_tower(weights)


def _log_weights(places: FloatArray, spreads: FloatArray | float) -> FloatArray:
    """Return (views, places, patches): a Gaussian around each place."""
    count = SIDE // PATCH_SIDE
    along = -0.5 * (((np.arange(count) + 0.5) / count - places[..., None]) / spreads) ** 2
    return (along[:, :, 1, :, None] + along[:, :, 0, None, :]).reshape(*places.shape[:2], -1).astype(np.float32)


class ChangedPictures:
    """Holds one chunk's frames until their keypoints are known."""

    def __init__(self, encoder: ViewEncoder) -> None:
        self._encoder = encoder
        self._pictures: list[Image] = []
        self._scale = np.ones(2)

    def add(self, picture: Picture) -> None:
        self._pictures.append(picture.pixels)
        self._scale = np.divide(picture.pixels.shape[1::-1], picture.frame_size)

    def finish(self, needed: Array | None = None) -> Array:
        """Return (frames, *SHAPE). A frame that differs little from the one before repeats its features."""
        joints = np.asarray(needed)[..., :2] * self._scale
        looked_at, rows = np.unique(stand_ins(self._pictures, joints), return_inverse=True)
        return self._encoder.features([self._pictures[index] for index in looked_at], joints[looked_at])[rows]


class AlteredPictures(ChangedPictures):
    def finish(self, needed: Array | None = None) -> Array:
        """Return (frames, COPIES, *SHAPE). Each frame's content seeds its alterations."""
        features = np.empty((len(self._pictures), len(COPIES), *SHAPE), np.float16)
        for row, picture, joints in zip(
            features, self._pictures, np.asarray(needed)[..., :2] * self._scale, strict=True
        ):
            random = np.random.default_rng(zlib.crc32(picture.tobytes()))
            pictures, moved = zip(*(alter(picture, joints, random) for alter in COPIES), strict=True)
            row[:] = self._encoder.features(pictures, np.stack(moved))
        return features
