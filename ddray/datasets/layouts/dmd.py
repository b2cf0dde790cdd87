"""The Driver Monitoring Dataset (DMD): OpenLABEL annotations, read for the body camera."""

import json
import posixpath
from collections.abc import Iterator, Sequence

from ddray import storage
from ddray.datasets.draft import Draft
from ddray.datasets.layouts.annotations import frame_number, frame_rate
from ddray.datasets.recordings import video_source
from ddray.errors import InputError
from ddray.storage import FileInfo

ANNOTATION_ENDING = "_rgb_ann_distraction.json"
VIDEO_ENDING = "_rgb_body.mp4"
ACTION_LEVEL = "driver_actions/"
UNLABELLED = "unclassified"
MAX_BYTES = 256 * 2**20


def annotation_files(files: Sequence[FileInfo]) -> list[str]:
    return [file.path for file in files if file.path.endswith(ANNOTATION_ENDING)]


def read(draft: Draft, annotations: Sequence[str], files: Sequence[FileInfo]) -> None:
    by_path = {file.path.lower(): file for file in files}
    draft.notes.append("Read as DMD, body camera.")
    for path in annotations:
        with draft.collecting(draft.shown(path)):
            video_path = path.removesuffix(ANNOTATION_ENDING) + VIDEO_ENDING
            if video_path.lower() not in by_path:
                raise InputError(f'"{posixpath.basename(video_path)}" does not lie beside it.')
            if by_path[path.lower()].size > MAX_BYTES:
                raise InputError(f"it is larger than the limit of {MAX_BYTES // 2**20} MiB.")
            source = video_source(by_path[video_path.lower()], draft.settings.frame_rate)
            rate = frame_rate(source)
            driver = "_".join(posixpath.basename(path).split("_")[:2])  # gA_1 of gA_1_s1_<time>
            for first, end, action in sorted(_intervals(storage.read_bytes(path))):
                if end > max(first, 0):  # else it was over before the body camera started
                    draft.add(source, draft.shown(path), driver, action, (max(first, 0) / rate, end / rate))


def _intervals(content: bytes) -> Iterator[tuple[int, int, str]]:
    """Yield each action's first frame in the body video, the frame after its last, and its name."""
    try:
        document = json.loads(content)
        root = document["vcd"] if "vcd" in document else document["openlabel"]
        shift = frame_number(root["streams"]["body_camera"]["stream_properties"]["sync"]["frame_shift"])
        for action in root["actions"].values():
            name = action["type"].removeprefix(ACTION_LEVEL)
            if name not in (action["type"], UNLABELLED):
                for interval in action.get("frame_intervals", ()):
                    first, last = frame_number(interval["frame_start"]), frame_number(interval["frame_end"])
                    yield first - shift, last + 1 - shift, name
    except KeyError as error:
        raise InputError(f"it is not a DMD annotation: the key {error} is missing.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"it is not a DMD annotation ({error}). Download it again.") from None
