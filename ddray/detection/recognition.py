"""Which video of a history a listed recording is, though it may have been moved, copied or recorded over."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ddray import storage
from ddray.datasets.times import clock_s
from ddray.detection.cameras import Provenance
from ddray.detection.history import History, VideoRow
from ddray.detection.listed import Listed
from ddray.store.recording import Recording


@dataclass(frozen=True)
class Recognition:
    name: str
    """The one that it has in the history, or is to get there."""
    row: VideoRow | None = None
    """What the history holds of it."""
    is_copy: bool = False
    """Of a video whose own file is listed too."""
    recorded_over: str | None = None
    """The video that lay at its path before."""


class Recogniser:
    def __init__(
        self, history: History, listed: Mapping[str, Listed], recordings: Mapping[str, Recording], time_zone: str | None
    ) -> None:
        """`recordings` are those that it will be asked about. Like `listed`, they are by path."""
        self._listed, self._time_zone = listed, time_zone
        self._by_path = {row["path"]: row for row in history.rows("path", recordings)}
        self._by_name = {row["video"]: row for row in history.rows("video", (listed[path].name for path in recordings))}
        self._by_content, self._by_file = defaultdict(list), defaultdict(list)
        for row in history.rows("content_id", (each.content_id for each in recordings.values())):
            self._by_content[row["content_id"], row["camera"], row["chapter_of"] or row["started_at"]].append(row)
            self._by_file[row["content_id"], posixpath.basename(row["path"] or ""), row["stamp"]].append(row)
        self._taken: set[str] = set()
        self._met: set[tuple[str, str, str | None]] = set()

    def recognise(self, provenance: Provenance, recording: Recording) -> Recognition:
        path = recording.source.path
        moment = provenance.chapter[0] if provenance.chapter else provenance.start_text
        likeness = recording.content_id, provenance.camera, moment
        twins = self._by_content[likeness] if moment else []
        is_repeated = bool(moment) and likeness in self._met
        self._met.add(likeness)

        if row := self._by_path.get(path):
            if self._is_another(row, provenance, recording):
                return Recognition(f"{provenance.video} ({provenance.start_text})", recorded_over=row["video"])
            return Recognition(row["video"], row)
        if is_repeated or any(twin["path"] in self._listed for twin in twins):
            return Recognition(provenance.video, is_copy=True)
        if row := next(iter(twins), None) or self._moved(provenance, recording):
            self._taken.add(row["video"])
            return Recognition(row["video"], row)
        return Recognition(path if provenance.video in self._by_name else provenance.video)

    def _is_another(self, row: VideoRow, provenance: Provenance, recording: Recording) -> bool:
        """Whether a recorder that counts its files has come round to a name again, as after its card was wiped."""
        if row["content_id"] == recording.content_id or not provenance.is_timed_by_metadata:
            return False
        if not (provenance.started_at and row["clock_s"]):
            return False
        return bool(clock_s(provenance.started_at, self._time_zone) > row["clock_s"] + row["duration_s"])

    def _moved(self, provenance: Provenance, recording: Recording) -> VideoRow | None:
        """Return the video that it was before its input moved, or it was itself moved, as to another vehicle."""
        namesake, source = self._by_name.get(provenance.video), recording.source
        if namesake and self._is_free(namesake) and _fits(namesake, provenance, recording):
            return namesake
        same_files = self._by_file[recording.content_id, posixpath.basename(source.path), source.stamp]
        return next((row for row in same_files if self._is_free(row) and not storage.exists(row["path"])), None)

    def _is_free(self, row: VideoRow) -> bool:
        return row["path"] not in self._listed and row["video"] not in self._taken


def _fits(namesake: VideoRow, provenance: Provenance, recording: Recording) -> bool:
    is_same_vehicle = namesake["vehicle"] == provenance.vehicle
    if is_same_vehicle and provenance.started_at and namesake["started_at"] == provenance.start_text:
        return True
    is_elsewhere = not is_same_vehicle and namesake["path"] and storage.exists(namesake["path"])
    return namesake["content_id"] in (None, recording.content_id) and not is_elsewhere
