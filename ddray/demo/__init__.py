"""Generated videos of drawn drivers."""

from ddray.demo.actions import ACTIONS
from ddray.demo.dataset import DEMO_VERSION, write_demo_dataset
from ddray.demo.footage import draw_frames, write_recording

__all__ = ["ACTIONS", "DEMO_VERSION", "draw_frames", "write_demo_dataset", "write_recording"]
