"""Drives that are mostly normal driving, joined from labelled clips."""

import csv
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import av
import cv2
import numpy as np

from ddray.arrays import Image
from ddray.video.write import write_video

NORMAL = "safe_driving"
NORMAL_PER_DISTRACTED = 4
"""So that four fifths of a drive are normal."""

Shown = tuple[Image, float]
"""A picture, and the seconds for which it is shown."""
Alteration = Callable[[Image], Image]


@dataclass(frozen=True)
class Labelled:
    path: Path
    performer: str
    action: str


@dataclass(frozen=True)
class TrueSpan:
    start_s: float
    end_s: float
    action: str


def labelled_clips(folder: Path) -> list[Labelled]:
    with open(folder / "manifest.csv", newline="") as file:
        return [Labelled(folder / row["path"], row["performer"], row["action"]) for row in csv.DictReader(file)]


def write_drive(
    path: Path, normal: Sequence[Labelled], distractions: Sequence[Labelled], alter: Alteration | None = None
) -> list[TrueSpan]:
    """Spread the distractions evenly through the normal clips, which start again when they run out."""
    order = random.Random(path.stem)
    driving = cycle(shown for clip in order.sample(normal, len(normal)) for shown in _pictures(clip.path))
    clips = [(clip.action, list(_pictures(clip.path))) for clip in order.sample(distractions, len(distractions))]
    gap_s = NORMAL_PER_DISTRACTED * sum(length_s for _, clip in clips for _, length_s in clip) / (len(clips) + 1)
    parts = [(NORMAL, _lasting(driving, gap_s))]
    for clip in clips:
        parts += [clip, (NORMAL, _lasting(driving, gap_s))]

    spans, time_s = [], 0.0
    with write_video(str(path), 1 / parts[-1][1][-1][1]) as video:
        for action, pictures in parts:
            start_s = time_s
            for picture, length_s in pictures:
                video.write(alter(picture) if alter else picture, time_s)
                time_s += length_s
            spans.append(TrueSpan(round(start_s, 3), round(time_s, 3), action))
    return spans


def poor_camera(name: str) -> Alteration:
    """Return a dark, grey, noisy, tilted and zoomed camera, which is mounted differently for each name.

    It shares no code with training's altered copies, and differs from them: it is tilted further, has perspective,
    dark corners and a soft lens, takes its grey from the red channel, and has noise that grows with the light.
    """
    mounting = random.Random(name)
    degrees, zoom = mounting.choice([-1, 1]) * mounting.uniform(9, 13), mounting.uniform(1.12, 1.22)
    keystone, gain = mounting.uniform(-0.1, 0.1), mounting.uniform(0.35, 0.5)
    cv2.setRNGSeed(mounting.getrandbits(31))

    def alter(picture: Image) -> Image:
        height, width = picture.shape[:2]
        warp = np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom), [0, 0, 1]])
        warp[2] = keystone / width, 0, 1 - keystone / 2
        red = cv2.GaussianBlur(cv2.warpPerspective(picture[..., 0], warp, (width, height)), (3, 3), 0)
        rows, columns = (1 - 0.25 * np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in (height, width))
        light = red * (gain * rows[:, None] * columns)
        noise = cv2.randn(np.empty_like(light), 0, 1) * np.sqrt(9 + 0.4 * light)
        return np.asarray(cv2.cvtColor(np.clip(light + noise, 0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB), np.uint8)

    return alter


def _pictures(path: Path) -> Iterator[Shown]:
    with av.open(path) as container:
        length_s = 1 / float(container.streams.video[0].average_rate or 30)
        for frame in container.decode(video=0):
            yield np.asarray(frame.to_ndarray(format="rgb24"), np.uint8), length_s


def _lasting(pictures: Iterator[Shown], least_s: float) -> list[Shown]:
    taken = [next(pictures)]
    while sum(length_s for _, length_s in taken) < least_s:
        taken.append(next(pictures))
    return taken
