"""The pose estimators that `--pose` can name."""

from collections.abc import Callable
from dataclasses import dataclass

from ddray.settings.extraction import ExtractionSettings
from ddray.vision import blazepose, openpose
from ddray.vision.protocol import PoseEstimator
from ddray.vision.runtime import Runtime


@dataclass(frozen=True)
class EstimatorKind:
    load: Callable[[ExtractionSettings, Runtime], PoseEstimator]
    fingerprint: Callable[[ExtractionSettings], list[object]]
    can_use_gpu: bool


ESTIMATORS = {
    "blazepose": EstimatorKind(blazepose.BlazePose, blazepose.fingerprint, can_use_gpu=False),
    "openpose": EstimatorKind(openpose.OpenPose, openpose.fingerprint, can_use_gpu=True),
}
