"""The Driver Monitoring Dataset (DMD): OpenLABEL annotations, read for the body camera."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ddray.datasets.documents import expecting, read_json
from ddray.datasets.draft import Draft
from ddray.datasets.layouts.annotations import frame_number
from ddray.datasets.recordings import frame_rate_of, video_source
from ddray.errors import InputError
from ddray.storage import FileInfo

ANNOTATION_ENDING = "_rgb_ann_distraction.json"
VIDEO_ENDING = "_rgb_body.mp4"
ACTION_LEVEL = "driver_actions/"
UNLABELLED = "unclassified"


def annotation_files(files: Sequence[FileInfo]) -> list[str]:
    return [file.path for file in files if file.path.endswith(ANNOTATION_ENDING)]


def read(draft: Draft, annotations: Sequence[str], files: Sequence[FileInfo]) -> None:
    by_path = {file.path.lower(): file for file in files}
    draft.notes.append("Read as DMD, body camera.")
    videos = {path: path.removesuffix(ANNOTATION_ENDING) + VIDEO_ENDING for path in annotations}
    has_videos = any(path.lower() in by_path for path in videos.values())
    for path, video_path in videos.items():
        if has_videos and video_path.lower() not in by_path:  # The videos come in several archives.
            draft.notes.append(f"{draft.shown(path)} is left out: its body camera's video is not here.")
            continue
        with draft.collecting(draft.shown(path)):
            if video_path.lower() not in by_path:
                raise InputError(f'"{posixpath.basename(video_path)}" does not lie beside it.')
            source = video_source(by_path[video_path.lower()])
            rate = frame_rate_of(source)
            with expecting("a DMD annotation"):
                intervals = sorted(_intervals(draft, path))
            driver = "_".join(posixpath.basename(path).split("_")[:2])  # gA_1 of gA_1_s1_<time>
            for first, end, action in intervals:
                if end > 0:  # else it was over before the body camera started
                    draft.add(source, draft.shown(path), driver, action, (max(first, 0) / rate, end / rate))


def _intervals(draft: Draft, path: str) -> Iterator[tuple[int, int, str]]:
    """Yield each action's first frame in the body video, the frame after its last, and its name."""
    document = read_json(path)
    root = document["vcd"] if "vcd" in document else document["openlabel"]
    shift = _frames_before_body((root.get("metadata", {}) | root)["streams"])  # VCD 4.2 has them in the metadata
    if not root.get("actions"):
        draft.notes.append(f"{draft.shown(path)} is left out: it has no actions.")
        return
    for number, action in root["actions"].items():
        if not action.get("type"):
            draft.notes.append(f"{draft.shown(path)}: action {number} is left out: it has no type.")
            continue
        name = action["type"].removeprefix(ACTION_LEVEL)
        for interval in action.get("frame_intervals", ()) if name not in (action["type"], UNLABELLED) else ():
            with draft.forgiving(f'{draft.shown(path)}: an interval of "{name}"'), expecting("an interval"):
                first, last = frame_number(interval.get("frame_start")), frame_number(interval.get("frame_end"))
                if last < first:
                    raise InputError(f"it ends at frame {last}, before its start at {first}.")
                yield first - shift, last + 1 - shift, name


def _frames_before_body(streams: Mapping[str, Any]) -> int:
    """Shifts are counted from the face camera, and annotations from whichever camera started first."""
    shifts = {
        camera: frame_number(streams[camera]["stream_properties"]["sync"]["frame_shift"])
        for camera in {"body_camera"} | ({"hands_camera"} & streams.keys())
    }
    return shifts["body_camera"] - min(0, *shifts.values())
