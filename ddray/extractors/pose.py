"""The driver's keypoints, from the estimator that `--pose` names or from the files of CMU's OpenPose."""

from functools import cached_property
from typing import Any

from ddray.arrays import Array, FloatArray, IntArray, Keypoints
from ddray.extractors.blazepose.estimator import BlazePose
from ddray.extractors.openpose import json_files
from ddray.extractors.openpose.estimator import OpenPose
from ddray.extractors.protocol import Collector, Extractor, NetworkExtractor
from ddray.registry import register
from ddray.settings import Camera, ExtractionSettings, Settings
from ddray.store.recording import Chunk
from ddray.video.frame import Frame

ESTIMATORS: dict[str, type[NetworkExtractor]] = {"blazepose": BlazePose, "openpose": OpenPose}


@register
class Pose(NetworkExtractor):
    name = "pose"
    column = "keypoints"
    is_interchangeable = True

    @classmethod
    def can_use_gpu(cls, settings: ExtractionSettings) -> bool:
        return ESTIMATORS[settings.pose.estimator].can_use_gpu(settings)

    @cached_property
    def _estimator(self) -> Extractor:
        return ESTIMATORS[self.settings.pose.estimator](self.settings, self.device)

    def fingerprint(self) -> list[object]:
        return [self.settings.pose.estimator, *self._estimator.fingerprint()]

    def identity(self, camera: Camera) -> dict[str, Any]:
        return {**super().identity(camera), "driver": self.settings.pose.driver}

    def prepare(self, frame: Frame) -> Array:
        return self._estimator.prepare(frame)

    def start(self, camera: Camera) -> Collector:
        return self._estimator.start(camera)


class KeypointFiles(Pose):
    """Takes the place of every extractor for a recording that is OpenPose's JSON files, and has no pictures."""

    settings: Settings

    def fingerprint(self) -> Any:
        return json_files.VERSION

    def identity(self, camera: Camera) -> dict[str, Any]:
        return {**super().identity(camera), "json_frame_size": self.settings.dataset.frame_size}

    def read(self, chunk: Chunk) -> tuple[IntArray, FloatArray, Keypoints]:
        recording = chunk.recording
        return json_files.read_chunk(recording.source, recording.info, chunk.number, recording.camera, self.settings)
