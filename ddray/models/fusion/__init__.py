"""`fusion`: appearance, posture, trajectory and motion, each weighted by what it showed on unseen performers."""

from ddray.models.fusion.model import Fusion

__all__ = ["Fusion"]
