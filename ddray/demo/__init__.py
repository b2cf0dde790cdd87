"""Generated videos of drawn drivers."""

from ddray.demo.dataset import write_demo_dataset, write_recording
from ddray.demo.fleet import write_demo_fleet

__all__ = ["write_demo_dataset", "write_demo_fleet", "write_recording"]
