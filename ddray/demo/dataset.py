"""The demo's data set. It proves that the parts work together, and says nothing about accuracy on people."""

from collections.abc import Sequence

from ddray import storage
from ddray.demo.actions import ACTIONS
from ddray.demo.footage import write_recording

DEMO_VERSION = 1
"""Rises whenever the clips change, so that those of an older version are written again."""
CLIP_S = 3.0


def write_demo_dataset(folder: str, drivers: int = 6, actions: Sequence[str] = tuple(ACTIONS)) -> str:
    """Write a clip of each driver doing each action, unless they are there already, and return the manifest's path."""
    folder = storage.absolute(folder)
    clips = {
        f"{_performer(driver)}/{action}/v{DEMO_VERSION}.mp4": (driver, action)
        for driver in range(drivers)
        for action in actions
    }
    present = {file.path for file in storage.list_files(folder)}
    for name, (driver, action) in clips.items():
        if storage.join(folder, name) not in present:
            write_recording(storage.join(folder, name), driver, [(action, CLIP_S)])
    if storage.join(folder, "SYNTHETIC") not in present:
        storage.write_bytes(storage.join(folder, "SYNTHETIC"), b"")
    rows = "".join(f"{name},{_performer(driver)},{action}\n" for name, (driver, action) in clips.items())
    manifest, content = storage.join(folder, "manifest.csv"), f"path,performer,action\n{rows}".encode()
    if manifest not in present or storage.read_bytes(manifest) != content:
        storage.write_bytes(manifest, content)
    return manifest


def _performer(driver: int) -> str:
    return f"driver{driver + 1}"
