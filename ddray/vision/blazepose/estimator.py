"""BlazePose as a pose estimator."""

from ddray.settings.extraction import ExtractionSettings, Region
from ddray.vision.blazepose import files
from ddray.vision.blazepose.detector import Detector
from ddray.vision.blazepose.landmarks import LandmarkNetwork
from ddray.vision.blazepose.tracker import Tracker
from ddray.vision.runtime import Runtime

VERSION = 3


def fingerprint(settings: ExtractionSettings) -> list[object]:
    """Return all that the keypoints depend on, having fetched the weights."""
    files.fetch(settings)
    return ["blazepose", VERSION, files.DETECTOR.sha256, files.LANDMARKS.sha256, settings.pose.driver]


class BlazePose:
    def __init__(self, settings: ExtractionSettings, runtime: Runtime) -> None:
        detector, landmarks = files.fetch(settings)
        self._detector = Detector(detector, runtime)
        self._landmarks = LandmarkNetwork(landmarks, runtime)
        self._rule = settings.pose.driver

    def track(self, driver_region: Region | None) -> Tracker:
        return Tracker(self._detector, self._landmarks, driver_region, self._rule)
