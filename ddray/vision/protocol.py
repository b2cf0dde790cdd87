"""What extraction asks of a pose estimator."""

from typing import Protocol

from ddray.arrays import Keypoints
from ddray.settings.extraction import Region
from ddray.video.frame import Frame


class PoseTracker(Protocol):
    """Follows the driver through the sampled frames of one chunk."""

    def add(self, frame: Frame) -> None: ...

    def finish(self) -> Keypoints:
        """Return (frames added, 18, 3) keypoints, or raise VideoError when it is unclear who is driving."""


class PoseEstimator(Protocol):
    """Built once per worker as `Kind(settings: ExtractionSettings, runtime: Runtime)`."""

    def track(self, driver_region: Region | None) -> PoseTracker: ...
