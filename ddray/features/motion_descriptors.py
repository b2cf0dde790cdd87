"""The descriptors that come from motion masks."""

from ddray.data.excerpt import Excerpt
from ddray.features.descriptor import Clip, Descriptor
from ddray.features.mhi import motion_history
from ddray.features.phog import phog


def _describe_motion(excerpt: Excerpt) -> Clip:
    history = motion_history(excerpt)
    return {"mhi": history, "phog": phog(history)}


DESCRIPTORS = (Descriptor(("mhi", "phog"), ("motion",), _describe_motion, version=2),)
