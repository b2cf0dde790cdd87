"""The JSON files that CMU's OpenPose writes, one a frame, read in place of running a network."""

import re
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from ddray import storage
from ddray.arrays import FloatArray, IntArray, Keypoints
from ddray.errors import VideoError
from ddray.extractors.driver import DriverChoice, choose_driver
from ddray.settings import Camera, Settings
from ddray.skeleton import Joint, to_coco18
from ddray.video.framing import framed, framed_points
from ddray.video.images import images_frame_rate
from ddray.video.sampling import nearest_samples, sample
from ddray.video.source import CHUNK_S, Source, VideoInfo, check_length

VERSION = 1
"""Raise it when the same files give other keypoints."""
MAX_PEOPLE = 100
MAX_FILE_BYTES = 4_000_000
"""Room for MAX_PEOPLE with their hands and faces."""
MAX_COORDINATE = 1e6
UNKNOWN_FRAME_SIZE = (1001, 1001)
"""The files do not give the picture's size, and a guess from the joints would change with what the driver does.
This one is of the usual order, and no camera has it."""
REACH_S = 1.0
"""A frame further than this from any file has no driver, rather than the pose from before or after the gap."""

_COCO_18 = [joint.name.lower() for joint in Joint]
_JOINT_NAMES = {3 * 18: _COCO_18, 3 * 25: [*_COCO_18[:8], "mid_hip", *_COCO_18[8:], *["foot"] * 6]}
_OTHER_SIDE = [
    Joint[joint.name.replace("LEFT", "RIGHT") if "LEFT" in joint.name else joint.name.replace("RIGHT", "LEFT")]
    for joint in Joint
]
_FRAME_NUMBER = re.compile(r"([0-9]{1,12})_keypoints\.json$", re.IGNORECASE)
_NOBODY = np.empty((0, len(Joint), 3), np.float32)
_ASK_FOR_SIZE = (
    "OpenPose's files do not give the picture's size: set dataset.frame_size to the video's [width, height]."
)


class _Skeleton(BaseModel):
    values: list[Annotated[float, Field(strict=True, ge=-MAX_COORDINATE, le=MAX_COORDINATE)]] = Field(
        validation_alias=AliasChoices("pose_keypoints_2d", "pose_keypoints"), fail_fast=True
    )


class _File(BaseModel):
    people: list[_Skeleton] = Field(max_length=MAX_PEOPLE, fail_fast=True)


@dataclass(frozen=True, slots=True)
class _Frame:
    number: int
    time_s: float


def probe_json(source: Source, frame_size: tuple[int, int] | None = None, camera: Camera | None = None) -> VideoInfo:
    """Describe the recording from its files' names. `frame_size` is the width and height of OpenPose's input."""
    rate = images_frame_rate(source)
    numbers = _frame_numbers(source, range(len(source.parts)))
    if len(stalls := np.flatnonzero(np.diff(numbers) <= 0)):
        earlier, later = source.parts[stalls[0] : stalls[0] + 2]
        raise VideoError(f'"{later}" does not have a higher frame number than "{earlier}".')
    times_s = (numbers - numbers[0]) / rate
    duration_s = float(times_s[-1]) + 1 / rate
    check_length(duration_s, int(numbers[-1] - numbers[0]) + 1)
    _read_people(source.parts[0])
    first_files = np.searchsorted(times_s, np.arange(times_s[-1] // CHUNK_S + 1) * CHUNK_S)
    if camera and camera.crop and not frame_size:
        raise VideoError(f"its crop cannot be placed. {_ASK_FOR_SIZE}")
    info = VideoInfo(*(frame_size or UNKNOWN_FRAME_SIZE), duration_s, len(numbers), tuple(first_files.tolist()))
    return framed(info, camera or Camera())


def read_chunk(
    source: Source, info: VideoInfo, chunk: int, camera: Camera, settings: Settings
) -> tuple[IntArray, FloatArray, Keypoints]:
    """Return the numbers, the times and the driver's (n, 18, 3) keypoints of the chunk's sampled frames."""
    numbers, times_s, choice = read_choice(source, info, chunk, camera, settings)
    if choice.refusal and (info.width, info.height) == UNKNOWN_FRAME_SIZE:
        raise VideoError(f"{choice.refusal} {_ASK_FOR_SIZE} The heads' places above are only rough without it.")
    return numbers, times_s, choice.unless_refused()


def read_choice(
    source: Source, info: VideoInfo, chunk: int, camera: Camera, settings: Settings
) -> tuple[IntArray, FloatArray, DriverChoice]:
    frame_size = info.width, info.height
    if camera.driver_region is not None and frame_size == UNKNOWN_FRAME_SIZE:
        raise VideoError(f"its driver region cannot be placed. {_ASK_FOR_SIZE}")
    first, end = (*info.chunk_first_frames, info.frame_count)[chunk : chunk + 2]
    places = range(max(first - 1, 0), min(end + 1, info.frame_count))
    numbers = _frame_numbers(source, places)
    paths = dict(zip(numbers.tolist(), source.parts[places.start : places.stop], strict=True))
    frames = [frame for frame, _ in sample(_chunk_frames(source, chunk, numbers), {"pose": settings.fps})]
    people = [_read_people(paths[frame.number]) if frame.number in paths else _NOBODY for frame in frames]
    if camera.crop or camera.rotate:
        moved = (framed_points(found, info, settings.dataset.frame_size or UNKNOWN_FRAME_SIZE) for found in people)
        people = [found[~np.isnan(found).all(axis=(1, 2))] for found in moved]
    if camera.mirror:
        people = [found[:, _OTHER_SIDE] * (-1, 1, 1) + (info.width - 1, 0, 0) for found in people]
    times_s = np.array([frame.time_s for frame in frames])
    choice = choose_driver(people, times_s, frame_size, camera.decoded_region, settings.pose.driver)
    return np.array([frame.number for frame in frames], np.int64), times_s, choice


def _frame_numbers(source: Source, places: range) -> IntArray:
    """A file without a number, such as a photograph's, is numbered by its place."""
    return np.array([int(found[1]) if (found := _FRAME_NUMBER.search(source.parts[at])) else at for at in places])


def _chunk_frames(source: Source, chunk: int, with_files: IntArray) -> list[_Frame]:
    """Return the chunk's frames that have a file, and those that lie deep in a gap between files."""
    rate, (origin,) = images_frame_rate(source), _frame_numbers(source, range(1))
    numbers = origin + np.arange(int(chunk * CHUNK_S * rate), int((chunk + 1) * CHUNK_S * rate) + 2)
    times_s = (numbers - origin) / rate
    to_file_s = np.abs(with_files[nearest_samples(with_files / rate, numbers / rate)] - numbers) / rate
    kept = (times_s // CHUNK_S == chunk) & (numbers <= with_files[-1]) & ((to_file_s == 0) | (to_file_s > REACH_S))
    return list(map(_Frame, numbers[kept].tolist(), times_s[kept].tolist(), strict=True))


def _read_people(path: str) -> Keypoints:
    with storage.open_file(path) as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise VideoError(f'"{path}" exceeds the limit of {MAX_FILE_BYTES // 10**6} MB for one frame\'s keypoints.')
    try:
        people = _File.model_validate_json(content).people
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "too_long":
            raise VideoError(f'"{path}" exceeds the limit of {MAX_PEOPLE} people in a frame.') from error
        where = ".".join(map(str, problem["loc"])) or "the file"
        raise VideoError(f'"{path}" is not OpenPose output ({where}: {problem["msg"]}).') from error
    return np.concatenate([_NOBODY, *(_to_keypoints(person.values, path) for person in people if person.values)])


def _to_keypoints(values: list[float], path: str) -> Keypoints:
    names = _JOINT_NAMES.get(len(values))
    if names is None:
        raise VideoError(f'"{path}" has a person with {len(values)} values. COCO-18 has 54, and BODY_25 has 75.')
    keypoints = np.array(values, np.float32).reshape(1, -1, 3)
    keypoints[(keypoints[..., :2] == 0).all(axis=-1) | (keypoints[..., 2] <= 0)] = np.nan
    return to_coco18(keypoints, names)
