"""BlazePose, the default pose estimator: a detector finds people, and a landmark network follows them."""

from ddray.vision.blazepose.estimator import BlazePose, fingerprint

__all__ = ["BlazePose", "fingerprint"]
