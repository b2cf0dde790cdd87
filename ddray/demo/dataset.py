"""The demo's data set of generated footage. It proves that the parts work together, and says nothing of accuracy."""

from collections.abc import Iterator, Sequence

import numpy as np

from ddray import storage
from ddray.arrays import Image
from ddray.demo.drawing import ACTIONS, Figure, draw_cabin, draw_driver, posture
from ddray.video.write import write_video

type Script = Sequence[tuple[str | None, float]]
"""Actions and how many seconds each lasts. None is an empty seat."""

FPS = 10.0
SIZE = (320, 240)

DEMO_VERSION = 1
"""Rises whenever the clips change, so that those of an older version are written again."""
CLIP_S = 3.0


def draw_frames(driver: int, script: Script, fps: float = FPS, size: tuple[int, int] = SIZE) -> Iterator[Image]:
    """Yield RGB frames of the driver with that number acting out `script`. The movement is the same at any `fps`."""
    person = Figure.numbered(driver)
    cabin = draw_cabin(person, size)
    before = posture(ACTIONS["safe_driving"], 0)
    frame, start_s = 0, 0.0
    for name, duration_s in script:
        end_frame = round((start_s + duration_s) * fps)
        if name is None:
            yield from (cabin.copy() for _ in range(frame, end_frame))
        else:
            action = ACTIONS[name]
            habit = np.random.default_rng([driver, *name.encode()]).normal(0, 0.02, before.shape)
            for number in range(frame, end_frame):
                places = posture(action, max(0, number / fps - start_s) * person.speed, before - habit) + habit
                yield draw_driver(cabin, person, places, action.holds)
            before = posture(action, duration_s * person.speed, before - habit) + habit
        frame, start_s = end_frame, start_s + duration_s


def write_recording(path: str, driver: int, script: Script, fps: float = FPS, size: tuple[int, int] = SIZE) -> None:
    """Write `draw_frames` as an MP4 file."""
    with write_video(path, fps) as video:
        for number, image in enumerate(draw_frames(driver, script, fps, size)):
            video.write(image, number / fps)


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
