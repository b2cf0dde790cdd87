"""OpenPose as a pose estimator."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ddray.arrays import Image, Keypoints
from ddray.errors import WeightsError
from ddray.keys import make_key
from ddray.settings.extraction import ExtractionSettings, Region
from ddray.video.frame import Frame
from ddray.vision.batches import Batches
from ddray.vision.driver import choose_driver
from ddray.vision.inference import Network, load_graph, load_keras
from ddray.vision.openpose.checkpoint import GRAPH_SUFFIX, find_weights, read_weights, require_reader
from ddray.vision.openpose.grouping import HEAT_MAPS, LIMBS, find_people
from ddray.vision.runtime import Runtime
from ddray.vision.weights import sha256_of

if TYPE_CHECKING:
    import keras

VERSION = 1
INPUT_PIXELS = 288 * 216
"""A picture keeps its shape and is scaled to this area, so that every camera costs the same.
A driver fills the picture, and at OpenPose's usual 368 rows is larger than the people it was trained on."""
STRIDE = 8
PADDING_GREY = 128
GRAPH_OUTPUT = "Openpose/concat_stage7"


def fingerprint(settings: ExtractionSettings) -> list[object]:
    """Return what the keypoints depend on. Missing weights are fetched now, so that their absence is an early error."""
    path = find_weights(settings)
    require_reader(path)
    return ["openpose", VERSION, sha256_of(path), settings.pose.driver]


@dataclass(frozen=True, slots=True)
class Fit:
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


class OpenPose:
    """Built once per worker."""

    def __init__(self, settings: ExtractionSettings, runtime: Runtime) -> None:
        self.settings, self.runtime = settings, runtime
        self._path = find_weights(settings)
        # Each shape of picture has its own compiled network, and CMU's holds over 200 MB.
        self._network = lru_cache(maxsize=2)(self._load)

    def track(self, driver_region: Region | None) -> Tracker:
        return Tracker(self, driver_region)

    def people_in(self, inputs: Image) -> list[Keypoints]:
        """Return everybody in each of a batch of the network's inputs, in cells."""
        _, height, width, _ = inputs.shape
        (maps,) = self._network((height, width, 3))(inputs)
        expected = (height // STRIDE, width // STRIDE, HEAT_MAPS + LIMBS.size)
        if maps.shape[1:] != expected:
            raise WeightsError(f'"{self._path}" gives maps of shape {maps.shape[1:]}, and OpenPose\'s are {expected}.')
        return [find_people(one) for one in maps]

    def _load(self, shape: tuple[int, int, int]) -> Network:
        if self._path.suffix == GRAPH_SUFFIX:
            return load_graph(self._path, self.runtime, shape, [GRAPH_OUTPUT])
        winograd = self.runtime.device == "cpu" and self.runtime.precision == "f32"

        def build() -> keras.Model:
            weights = read_weights(self._path)
            from ddray.vision.openpose.network import build_model

            return build_model(weights, shape, winograd)

        return load_keras(make_key("openpose", VERSION, sha256_of(self._path), winograd), build, shape, self.runtime)


class Tracker:
    """Finds everybody in each frame of a chunk, and then the driver among them."""

    def __init__(self, estimator: OpenPose, region: Region | None) -> None:
        self._rule, self._region = estimator.settings.pose.driver, region
        self._batches = Batches(estimator.people_in)
        self._times_s: list[float] = []
        self._fit = Fit((1, 1))

    def add(self, frame: Frame) -> None:
        self._fit = Fit(frame.size)
        self._times_s.append(frame.time_s)
        self._batches.add(self._fit.to_input(frame))

    def finish(self) -> Keypoints:
        people = [self._fit.to_pixels(found) for found in self._batches.finish()]
        return choose_driver(people, self._times_s, self._fit.frame_size, self._region, self._rule)
