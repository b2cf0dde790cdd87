"""What the page plays: clips, cut in child processes because a decoder can crash or hang, and their skeletons."""

import json
import math
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from queue import LifoQueue
from typing import Any

import numpy as np

from ddray import storage
from ddray.datasets.recordings import video_source
from ddray.detection.checks import MIRRORED, turned_region
from ddray.detection.clips import Part, Stretch, cut, stretches_of
from ddray.detection.history import History
from ddray.detection.kept import read_kept
from ddray.detection.label_files import LabelledClip
from ddray.errors import FootageGoneError, InputError
from ddray.extractors.pose import Pose
from ddray.runtime.isolation import Isolated, deadline, start_early
from ddray.runtime.stage import pack
from ddray.settings import Region, Settings
from ddray.store.store import Store
from ddray.video.probe import probe
from ddray.video.source import CHUNK_S

AROUND_S = 3.0
LONGEST_S = 24.0
"""Of a longer moment, this much is played and kept as a label."""
STALL_S = 40.0
MOST_CUTTERS = 4
MOST_CACHED_BYTES = 128 * 2**20

type _Key = tuple[str, str | None, float, float]


@dataclass(frozen=True)
class Playable:
    content: bytes
    start_s: float
    end_s: float
    """What it shows, in the time of the video that was named."""
    videos: tuple[str, ...]
    driver_region: Region | None


def shown_around(start_s: float, end_s: float) -> tuple[float, float]:
    return round(start_s - AROUND_S, 3), round(min(end_s, start_s + LONGEST_S) + AROUND_S, 3)


class Children:
    """Does one kind of work for several threads. A process starts when it is first needed."""

    def __init__(self, name: str, work: Callable[[Any], Any], count: int) -> None:
        self._free = LifoQueue[Isolated]()
        for _ in range(count):
            self._free.put(Isolated(name, pack(work), is_heard=False))

    def __call__(self, item: Any) -> Any:
        with self._taken() as child:
            outcome = child(0, item)
        if error := outcome.exception:
            raise error
        return outcome.result

    def close(self) -> None:
        """One that is at work ends with this process."""
        for child in list(self._free.queue):
            child.close()

    @contextmanager
    def _taken(self) -> Iterator[Isolated]:
        child = self._free.get()
        try:
            yield child
        finally:
            self._free.put(child)


class Player:
    """It keeps the latest clips in memory, so that no face is left in a temporary folder."""

    def __init__(self) -> None:
        start_early(__name__, is_heard=False)
        self._cutters = Children("Cutting clips", _Cutter(STALL_S), MOST_CUTTERS)
        self._clips = OrderedDict[_Key, Future[Playable]]()
        self._lock = threading.Lock()

    def clip(self, history: History, video: str, start_s: float, end_s: float) -> Playable:
        key = video, _content_of(history, video), round(start_s, 3), round(end_s, 3)
        with self._lock:
            is_new = key not in self._clips
            future = self._clips.setdefault(key, Future())
            self._clips.move_to_end(key)
        if is_new:
            try:
                future.set_result(self._cutters(*stretches_of(history, [(video, start_s, end_s)])))
            except Exception as error:
                with self._lock:
                    del self._clips[key]
                future.set_exception(error)
            self._trim()
        playable = future.result()
        if len(history.rows("video", playable.videos)) < len(playable.videos):  # One was erased since it was cut.
            with self._lock:
                self._clips.pop(key, None)
            return self.clip(history, video, start_s, end_s)
        return playable

    def clip_holding(self, history: History, video: str, start_s: float, end_s: float) -> Playable:
        """Return the clip in which the reviewer saw a moment, or else a new one."""
        own, last_s = (video, _content_of(history, video)), min(end_s, start_s + LONGEST_S)
        with self._lock:
            seen = [key[2:] for key in self._clips if key[:2] == own and key[2] <= start_s and last_s <= key[3]]
        shortest = min(seen, key=lambda span: span[1] - span[0], default=shown_around(start_s, end_s))
        return self.clip(history, video, *shortest)

    def close(self) -> None:
        self._cutters.close()

    def _trim(self) -> None:
        with self._lock:
            size = 0
            for key, future in reversed(list(self._clips.items())):
                if future.done() and (size := size + len(future.result().content)) > MOST_CACHED_BYTES:
                    del self._clips[key]


def kept_clip(clip: LabelledClip, moment_start_s: float, videos: tuple[str, ...]) -> Playable:
    """Return a label's own clip, in the time in which its moment starts at `moment_start_s`."""
    start_s, camera = moment_start_s - clip.start_s, Settings().camera_for(clip.path)
    end_s = start_s + probe(video_source(storage.file_info(clip.path)), camera).duration_s
    return Playable(storage.read_bytes(clip.path), round(start_s, 6), round(end_s, 6), videos, camera.driver_region)


def skeletons(history: History, video: str, start_s: float, end_s: float) -> list[tuple[float, list[list[float]]]]:
    """Return each sample's time and joints: x and y as shares of the picture, and a confidence that is 0 if unseen."""
    assert history.info
    (stretch,), store = stretches_of(history, [(video, start_s, end_s)]), history.info.store
    found: list[tuple[float, list[list[float]]]] = []
    for part in stretch.parts:
        (row,) = history.rows("video", [part.video])
        key = json.loads(row["features"] or "{}").get(Pose.name)
        for chunk in range(int(part.start_s // CHUNK_S), math.ceil(part.end_s / CHUNK_S)) if key and store else ():
            kept = read_kept(Store(str(store)), {Pose.name: key}, f"{row['content_id']}-{chunk:05}.parquet")
            if pose := kept.get(Pose.name):
                pose = pose.between(part.start_s, part.end_s)
                joints = pose.values.astype(float) / (row["width"], row["height"], 1)
                if MIRRORED in row["findings"]:  # The model was shown a mirror image, and the reviewer is not.
                    joints[..., 0] = 1 - joints[..., 0]
                joints[np.isnan(joints).any(axis=-1)] = 0
                found += zip((pose.times_s + part.shift_s).round(3).tolist(), joints.round(3).tolist(), strict=True)
    if not found:
        raise InputError("The pose of this moment is not kept in the store, so there is no skeleton to show.")
    return found


def _content_of(history: History, video: str) -> str | None:
    for row in history.rows("video", [video]):
        return row["content_id"]
    raise FootageGoneError(f'The history no longer holds "{video}".')


@dataclass(frozen=True)
class _Cutter:
    stall_s: float

    def __call__(self, stretch: Stretch) -> Playable:
        with tempfile.TemporaryDirectory(prefix="ddray-") as folder, deadline(self.stall_s):
            clip = cut(stretch, storage.absolute(f"{folder}/clip.mp4"))
            videos, region = tuple(part.video for part in stretch.parts), _driver_region(stretch.parts[stretch.main])
            return Playable(storage.read_bytes(clip.path), clip.start_s, clip.end_s, videos, region)


def _driver_region(part: Part) -> Region | None:
    """In the clip's picture."""
    region = part.camera.decoded_region
    return turned_region(region) if region and part.is_turned else region
