"""OpenPose as a pose estimator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ddray.arrays import Array, Image, Keypoints
from ddray.errors import WeightsError
from ddray.extractors.driver import DriverChoice, choose_driver
from ddray.extractors.inference import Network, load_graph, load_keras
from ddray.extractors.openpose.candidates import find_candidates, people_among
from ddray.extractors.openpose.checkpoint import GRAPH_SUFFIX, find_weights, read_weights, require_reader
from ddray.extractors.openpose.grouping import HEAT_MAPS, LIMBS, find_people
from ddray.extractors.protocol import Batches, NetworkExtractor, Picture
from ddray.extractors.weights import sha256_of
from ddray.keys import make_key
from ddray.settings import Camera, ExtractionSettings, Region
from ddray.video.frame import Frame

if TYPE_CHECKING:
    import keras

INPUT_PIXELS = 288 * 216
"""A picture keeps its shape and is scaled to this area, so that every camera costs the same.
A driver fills the picture, and at OpenPose's usual 368 rows is larger than the people it was trained on."""
STRIDE = 8
PADDING_GREY = 128
GRAPH_OUTPUT = "Openpose/concat_stage7"


@dataclass(frozen=True, slots=True)
class Scaling:
    """How a frame becomes the network's input. Sizes are width and height."""

    frame_size: tuple[int, int]

    @property
    def scaled_size(self) -> tuple[int, int]:
        width, height = self.frame_size
        scale = math.sqrt(INPUT_PIXELS / (width * height))
        return max(1, round(width * scale)), max(1, round(height * scale))

    def to_input(self, frame: Frame) -> Image:
        """Return BGR, padded on the right and below to whole cells."""
        width, height = self.scaled_size
        picture = cv2.cvtColor(cv2.resize(frame.rgb(max(width, height)), (width, height)), cv2.COLOR_RGB2BGR)
        padded = np.full((height + -height % STRIDE, width + -width % STRIDE, 3), PADDING_GREY, np.uint8)
        padded[:height, :width] = picture
        return padded

    def to_pixels(self, people: Keypoints) -> Keypoints:
        """Return keypoints in the frame's pixels, from the maps' cells."""
        pixels = (people[..., :2] + 0.5) * STRIDE * np.divide(self.frame_size, self.scaled_size) - 0.5
        return np.concatenate([pixels, people[..., 2:]], axis=-1, dtype=np.float32)


class OpenPose(NetworkExtractor):
    version = 3

    @classmethod
    def can_use_gpu(cls, settings: ExtractionSettings) -> bool:
        """JAX cannot run a frozen graph."""
        return not (settings.pose.weights or "").endswith(GRAPH_SUFFIX)

    def fingerprint(self) -> list[object]:
        require_reader(self._path)
        return ["openpose", self.version, sha256_of(self._path), self.settings.pose.driver]

    def prepare(self, frame: Frame) -> Array:
        return Scaling(frame.size).to_input(frame)

    def start(self, camera: Camera) -> Crowd:
        return Crowd(self, camera.decoded_region)

    @property
    def _path(self) -> Path:
        """Asked on each machine, as each has its own cache."""
        return find_weights(self.settings)

    @cached_property
    def _network(self) -> Callable[[tuple[int, int, int]], Network]:
        return lru_cache(maxsize=2)(self._load)  # Each shape has its own compiled network, and CMU's holds over 200 MB.

    def infer(self, pictures: Array, needed: Array | None = None) -> list[Keypoints]:
        """Return everybody in each of a batch of the network's inputs, in cells."""
        _, height, width, _ = pictures.shape
        outputs = self._network((height, width, 3))(pictures)
        if self.device.kind == "gpu":
            return [people_among(*candidates) for candidates in zip(*outputs, strict=True)]
        (maps,) = outputs
        expected = (height // STRIDE, width // STRIDE, HEAT_MAPS + LIMBS.size)
        if maps.shape[1:] != expected:
            raise WeightsError(f'"{self._path}" gives maps of shape {maps.shape[1:]}, and OpenPose\'s are {expected}.')
        return [find_people(one) for one in maps]

    def _load(self, shape: tuple[int, int, int]) -> Network:
        if self._path.suffix == GRAPH_SUFFIX:
            return load_graph(self._path, self.device, shape, [GRAPH_OUTPUT])
        winograd = self.device.kind == "cpu" and self.device.precision == "f32"
        key = make_key("openpose", self.version, sha256_of(self._path), winograd)
        return load_keras(key, partial(_build, self.settings, shape, winograd), shape, self.device, find_candidates)


def _build(settings: ExtractionSettings, shape: tuple[int, int, int], winograd: bool) -> keras.Model:
    weights = read_weights(find_weights(settings))
    from ddray.extractors.openpose.network import build_model

    return build_model(weights, shape, winograd)


class Crowd:
    """Finds everybody in each frame of a chunk, and then the driver among them."""

    def __init__(self, estimator: OpenPose, region: Region | None) -> None:
        self._rule, self._region = estimator.settings.pose.driver, region
        self._batches = Batches(estimator.infer)
        self._times_s: list[float] = []
        self._scaling = Scaling((1, 1))

    def add(self, picture: Picture) -> None:
        self._scaling = Scaling(picture.frame_size)
        self._times_s.append(picture.time_s)
        self._batches.add(picture)

    def finish(self, needed: Array | None = None) -> Keypoints:
        return self.choose().unless_refused()

    def choose(self) -> DriverChoice:
        people = [self._scaling.to_pixels(found) for found in self._batches.results()]
        return choose_driver(people, self._times_s, self._scaling.frame_size, self._region, self._rule)
