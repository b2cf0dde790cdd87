"""Grouping files into recordings: videos, numbered images and OpenPose JSON."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from ddray import storage
from ddray.datasets.listing import Listing, composed, is_clutter, stem, suffix
from ddray.errors import InputError
from ddray.keys import make_key
from ddray.storage import FileInfo
from ddray.video.source import IMAGE_EXTENSIONS, VIDEO_EXTENSIONS, Source

USUAL_FRAME_RATE = 30.0

_OPENPOSE_FILE = re.compile(r"(?P<video>.*?)_?(?P<frame>\d*)_keypoints\.json", re.IGNORECASE)
_NUMBERED_IMAGE = re.compile(r"(?P<before>.*?)(?P<frame>\d+)\D*")
_NUMBER = re.compile(r"(\d+)")


def video_source(file: FileInfo, frame_rate: float | None = None) -> Source:
    return Source(file.path, file.size, file.stamp, frame_rate=frame_rate)


def frames_source(
    path: str, kind: Literal["images", "openpose"], frames: Sequence[FileInfo], frame_rate: float | None
) -> Source:
    frame_rate = frame_rate or USUAL_FRAME_RATE
    stamp = make_key(frame_rate, [(frame.path, frame.size, frame.stamp) for frame in frames])
    return Source(path, sum(frame.size for frame in frames), stamp, kind, tuple(f.path for f in frames), frame_rate)


def frame_rate_of(source: Source) -> float:
    from ddray.video.probe import header_frame_rate  # PyAV loads only for data sets that count frames

    return header_frame_rate(source)


def recording_of_file(file: FileInfo, frame_rate: float | None) -> Source:
    """Return the recording that one file is. A file that the user names is a video whatever its extension."""
    if suffix(file.path) in IMAGE_EXTENSIONS:
        return frames_source(file.path, "images", [file], frame_rate)
    if suffix(file.path) != ".json":
        return video_source(file, frame_rate)
    name = posixpath.basename(file.path)
    match = _OPENPOSE_FILE.fullmatch(name)
    if match and not match["frame"]:
        return frames_source(file.path, "openpose", [file], frame_rate)
    raise InputError(f'"{name}" is not a recording. For OpenPose output, give its folder or <folder>/<video name>.')


def recordings_in(folder: str, files: Iterable[FileInfo], frame_rate: float | None) -> list[Source]:
    """Return the recordings that the `files` directly in `folder` make."""
    videos, images, poses = [], [], defaultdict(list)
    for file in files:
        name = posixpath.basename(file.path)
        if is_clutter(name):
            continue
        if suffix(name) in VIDEO_EXTENSIONS:
            videos.append(video_source(file, frame_rate))
        elif suffix(name) in IMAGE_EXTENSIONS:
            images.append(file)
        elif name.lower().endswith("_keypoints.json") and (match := _OPENPOSE_FILE.fullmatch(name)):
            poses[match["video"]].append(file)
    groups: dict[Literal["images", "openpose"], dict[str, list[FileInfo]]]
    groups = {"images": _image_sequences(images), "openpose": poses}
    return videos + [
        frames_source(storage.join(folder, name).rstrip("/"), kind, sorted(frames, key=_natural_order), frame_rate)
        for kind, frames_by_name in groups.items()
        for name, frames in sorted(frames_by_name.items())
    ]


def _image_sequences(images: Sequence[FileInfo]) -> dict[str, list[FileInfo]]:
    """Group numbered images by the name before their number. A folder's only sequence has no name."""
    by_prefix, first_frames = defaultdict(list), dict[str, int]()
    has_two_formats = len({stem(image.path) for image in images}) < len(images)  # 1.jpg and 1.png are not two moments.
    for image in images:
        if match := _NUMBERED_IMAGE.fullmatch(stem(image.path)):
            prefix, frame = match["before"], int(match["frame"])
            name = prefix + "#" + match.string[match.end("frame") :] + (suffix(image.path) if has_two_formats else "")
            by_prefix[name].append(image)
            first_frames[name] = min(frame, first_frames.get(name, frame))
    # cam1_001 and cam2_001 each count from the start. Clock times, as in 11-59-58 and 12-00-00, count on.
    if len(set(first_frames.values())) > 1 or all(len(frames) == 1 for frames in by_prefix.values()):
        by_pattern = defaultdict[str, list[FileInfo]](list)
        for name, frames in by_prefix.items():
            by_pattern[_NUMBER.sub("#", name)] += frames
        by_prefix = by_pattern
    return {"" if len(by_prefix) == 1 else name: frames for name, frames in by_prefix.items()}


def _natural_order(file: FileInfo) -> list[str | int]:
    """Put 2.jpg before 10.jpg."""
    return [int(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(posixpath.basename(file.path)))]


class Finder:
    """Finds the recording that a path in a manifest means."""

    def __init__(self, listing: Listing, frame_rate: float | None) -> None:
        self._listing = listing
        self._frame_rate = frame_rate
        self._numbered: dict[str, dict[str, Source]] = {}

    def find(self, path: str) -> Source | None:
        """Return a file's recording, a folder's only one, or the numbered files called `<folder>/<video name>`."""
        parent, name = posixpath.split(path)
        file = self._listing.folder(parent).files.get(name)
        if file is None and (spelled := self._listing.resolve(path)):
            parent, name = posixpath.split(spelled)
            file = self._listing.folder(parent).files.get(name)
            if file is None:
                return self._only_one_in(spelled)
        if file:
            return recording_of_file(file, self._frame_rate)
        if not self._listing.folder(parent):
            parent = self._listing.resolve(parent) or parent
        return self._numbered_in(parent).get(composed(name))

    def _only_one_in(self, folder: str) -> Source:
        named = self._numbered_in(folder)
        # Pictures beside OpenPose's files are what it read or drew.
        sources = [source for source in named.values() if source.kind == "openpose"] or list(named.values())
        name = posixpath.basename(folder)
        if len(sources) == 1:
            return sources[0]
        if not sources:
            raise InputError(f'the folder "{name}" holds no numbered images or OpenPose JSON files. Name a video file.')
        example = posixpath.basename(sources[0].path)
        raise InputError(f'the folder "{name}" holds {len(sources)} recordings. Name one, as in "{name}/{example}".')

    def _numbered_in(self, folder: str) -> dict[str, Source]:
        if folder not in self._numbered:
            sources = recordings_in(folder, self._listing.folder(folder).files.values(), self._frame_rate)
            self._numbered[folder] = {
                composed(source.path[len(folder) + 1 :]): source for source in sources if source.kind != "video"
            }
        return self._numbered[folder]
