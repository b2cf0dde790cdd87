"""The frozen ImageNet networks of the CNN-LSTM experiments."""

from ddray.vision.backbones.backbone import Backbone, BackboneName, fingerprint

__all__ = ["Backbone", "BackboneName", "fingerprint"]
