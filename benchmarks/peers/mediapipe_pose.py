"""MediaPipe's pose solution with its defaults: the full landmark network, tracking from frame to frame."""

import json
import os
from pathlib import Path

from benchmarks.comparison import SkippedError
from benchmarks.product import run_program

SCRIPT = Path(__file__).with_name("mediapipe_script.py")


class MediaPipe:
    """It needs an old NumPy, so it runs in an environment of its own."""

    def __init__(self) -> None:
        self._python = os.environ.get("DDRAY_MEDIAPIPE_PYTHON")
        if not self._python:
            raise SkippedError("DDRAY_MEDIAPIPE_PYTHON does not name a Python that has mediapipe 0.10.21")
        self.name, self.frames_with_person = "MediaPipe", 0

    def cpu_seconds(self, clip: Path) -> float:
        """Return the time of decoding and of the pose in every frame, after loading and five frames of warming up."""
        result = json.loads(run_program(self._python, SCRIPT, clip))
        self.name, self.frames_with_person = f"MediaPipe {result['version']}", result["found"]
        return result["cpu_s"]
