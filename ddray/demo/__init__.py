"""Generated videos of drawn drivers."""

from ddray.demo.dataset import write_demo_dataset, write_recording

__all__ = ["write_demo_dataset", "write_recording"]
