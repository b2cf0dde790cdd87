"""Pose, motion and image features behind one protocol, and the stages that fill a store with them."""

from importlib import import_module

from ddray.extractors.protocol import EXTRACTORS

for _module in ("pose", "motion", "backbones.extractor", "dinov2.extractor", "siglip.extractor"):
    import_module(f"{__name__}.{_module}")
EXTRACTORS.seal()
