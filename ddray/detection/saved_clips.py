"""The clips of the worst events, which a detection keeps in its folder so that they outlive the footage.

They are cut before the history is saved, so a job that is killed finds the same events new, and cuts them, again.
"""

import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray import storage
from ddray.datasets.footage import SAVED_CLIP
from ddray.detection.clips import Stretch, WrittenClip, cut, stretches_of
from ddray.detection.folder import News
from ddray.detection.history import History, SavedClip, among
from ddray.detection.worst import events_within, worst_events
from ddray.keys import make_key
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage

log = logging.getLogger(__name__)

CLIPS = "clips"
MARGIN_S = 3.0
LONGEST_S = 20.0
"""Of an event that is shown."""
CLIPS_PER_TASK = 10


@dataclass(frozen=True)
class ClipToCut:
    stretch: Stretch
    path: str


def with_new_clips(job: Job, folder: str, history: History, news: News, listed: Collection[str]) -> History:
    """Cut the worst new events of the footage whose paths are `listed`, and drop the clips whose events are gone."""
    by_event, count = clips_by_event(history), job.settings.fleet.clips
    if count:
        has_footage = among(history.videos["path"], listed).to_numpy()[history.video_of_events]
        rows = worst_events(history, count, has_footage & events_within(history, [*news.added, *news.redone]))
        if not len(rows):
            log.info("No clips are cut, as this run found no new distraction.")
        by_event |= _cut_out(job, folder, history, [row for row in rows.tolist() if row not in by_event])
    return with_clips(history, by_event)


def with_clips(history: History, files: dict[int, str]) -> History:
    """Return it with just these clips, which are by the row of their event."""
    assert history.info
    rows = sorted(files)
    events = history.events.take(pa.array(rows, pa.int64())).to_pylist()
    clips = [SavedClip(file=files[row], **event) for row, event in zip(rows, events, strict=True)]
    return replace(history, info=history.info.model_copy(update={"clips": clips}))


def without_clips_of(history: History, videos: Collection[str]) -> History:
    """Drop the clips that show any of `videos`, if only in their margin."""
    assert history.info
    rows = {row["video"]: row for row in history.rows("video", {*videos, *(each.video for each in history.info.clips)})}
    going_s = defaultdict(list)
    for row in filter(None, map(rows.get, videos)):
        going_s[row["trip"]].append((row["trip_start_s"], row["trip_start_s"] + row["duration_s"] - row["skip_s"]))

    def is_going(clip: SavedClip) -> bool:
        row = rows[clip.video]
        start_s, end_s = np.add(_shown_s(clip.start_s, clip.end_s, MARGIN_S), row["trip_start_s"] - row["skip_s"])
        return any(first_s < end_s and start_s < last_s for first_s, last_s in going_s[row["trip"]])

    clips = [clip for clip in history.info.clips if clip.video in rows and not is_going(clip)]
    return replace(history, info=history.info.model_copy(update={"clips": clips}))


def clips_by_event(history: History) -> dict[int, str]:
    """Return the file of each clip, by the row of an event of its action that lies in the time that it shows."""
    assert history.info
    if not (clips := history.info.clips):
        return {}
    videos = pc.index_in(pa.array([clip.video for clip in clips]), history.videos["video"].combine_chunks())
    starts_s, ends_s = history.event_bounds_s.T
    files: dict[int, str] = {}
    for action in {clip.action for clip in clips}:
        (rows,) = np.nonzero(among(history.events["action"], [action]).to_numpy())
        rows = rows[np.argsort(starts_s[rows])]
        own_ends_s = ends_s[rows]
        for clip, video in zip(clips, videos.to_pylist(), strict=True):
            if clip.action == action and video is not None:
                start_s, end_s = np.add(_shown_s(clip.start_s, clip.end_s), history.zeros_s[video])
                place = np.searchsorted(own_ends_s, start_s + 1e-3)
                if place < len(rows) and starts_s[rows[place]] < end_s - 1e-3:
                    files.setdefault(int(rows[place]), clip.file)
    return files


@contextmanager
def unused_clips_removed(folder: str, history: History) -> Iterator[None]:
    """Remove them once the block has saved `history`. Those that another job cuts after that are left alone."""
    assert history.info
    used = {clip.file for clip in history.info.clips}
    paths = [file.path for file in storage.list_folder(storage.join(folder, CLIPS))[0]]
    yield
    storage.read_each(
        storage.remove, [path for path in paths if SAVED_CLIP.search(path) and posixpath.basename(path) not in used]
    )


def _shown_s(start_s: float, end_s: float, margin_s: float = 0) -> tuple[float, float]:
    return start_s - margin_s, min(end_s, start_s + LONGEST_S) + margin_s


def _cut_out(job: Job, folder: str, history: History, rows: Sequence[int]) -> dict[int, str]:
    if not rows:
        return {}
    events = history.events.take(rows).to_pylist()
    spans = [(event["video"], *_shown_s(event["start_s"], event["end_s"], MARGIN_S)) for event in events]
    paths = [storage.join(folder, CLIPS, _file_name(event)) for event in events]
    by_path, files = dict(zip(paths, rows, strict=True)), {}
    stage = Stage(
        "Cutting clips", "clip", _cut, (ClipToCut, WrittenClip), lambda _: 1 / CLIPS_PER_TASK, opens_videos=True
    )
    for task, outcome in job.map(stage, list(map(ClipToCut, stretches_of(history, spans), paths, strict=True))):
        if isinstance(outcome, Failed):
            log.warning(
                'An event of "%s" gets no clip: %s', task.stretch.parts[task.stretch.main].video, outcome.reason
            )
        else:
            files[by_path[task.path]] = posixpath.basename(task.path)
    return files


def _cut(task: ClipToCut) -> WrittenClip:
    return cut(task.stretch, task.path)


def _file_name(event: dict) -> str:
    """They sort by time, and name no driver."""
    moment = (event["started_at"] or "")[:19].replace(":", "")
    words = re.sub(r"[^A-Za-z0-9]+", "-", f"{moment} {event['action'][:40]}").strip("-") or "event"
    return f"{words}-{make_key(event['video'], event['start_s'], event['action'])}.mp4"
