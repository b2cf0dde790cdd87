"""The example clips of the page, with their pictures."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ddray.arrays import Array, Image
from ddray.data.arrays_table import from_table
from ddray.data.run import Run
from ddray.errors import InputError, StorageError
from ddray.report.clip_plots import keyframe_strip, motion_steps
from ddray.report.figures import Picture
from ddray.report.illustrations import Example, examples_of


@dataclass(frozen=True)
class Card:
    example: Example
    keyframes: Picture | None
    motion: Picture | None
    remark: str


def gallery_of(run: Run, frames: bool) -> tuple[list[Card], list[Card]]:
    """Return a card for each action, and one for each of the most confident mistakes."""
    arrays: dict[str, dict[str, Array]] = defaultdict(dict)
    for owner, name, array in from_table(run.details):
        arrays[owner][name] = array
    clips = {clip["clip"]: clip for clip in run.clips.to_pylist()}
    typical, mistakes = (
        [_card(example, clips[example.clip], arrays[example.clip], run if frames else None) for example in examples]
        for examples in examples_of(run.predictions)
    )
    return [card for card in typical if card.keyframes or card.motion], mistakes


def _card(example: Example, clip: Mapping[str, Any], arrays: Mapping[str, Array], frames_from: Run | None) -> Card:
    has_pose, has_motion = "keyframe_joints" in arrays, "mhi" in arrays
    remarks = ["No driver was found."] if clip["frames"] and arrays and not has_pose else []
    times_s = [*arrays.get("keyframe_times_s", ()), *([arrays["difference_time_s"]] if has_motion else [])]
    frames: list[Image] = []
    if frames_from and times_s:
        try:
            frames = _decode(frames_from, clip["video"], [(clip["start_s"] or 0) + float(each) for each in times_s])
        except StorageError:  # An outage or expired credentials are not this video's fault.
            raise
        except (InputError, OSError) as error:
            remarks.append(f"No video frames from {clip['video']}: {error}")
    keyframes = keyframe_strip(arrays, frames) if has_pose else None
    motion = motion_steps(arrays, frames[-1:]) if has_motion else None
    return Card(example, keyframes, motion, " ".join(remarks))


def _decode(run: Run, video: str, times_s: list[float]) -> list[Image]:
    from ddray.report.video_frames import frames_at
    from ddray.settings.job import make_settings

    return frames_at(video, make_settings(run.info.settings), times_s)
