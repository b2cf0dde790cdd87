"""The image features of `fusion`: DINOv2's patches, pooled where the skeleton says to look."""

from ddray.vision.dinov2.driver_images import DriverImages, fingerprint

__all__ = ["DriverImages", "fingerprint"]
