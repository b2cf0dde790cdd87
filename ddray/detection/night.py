"""What one run of `detect` has to do to a history: which videos are new or changed, and what their rows become."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray.datasets.roster import Roster
from ddray.datasets.times import clock_s
from ddray.detection.cameras import Provenance
from ddray.detection.health import ROAD_FACING, VideoHealth
from ddray.detection.history import INCOMPLETE, WHOLE, History, TripRecord, VideoRow, among, tombstone
from ddray.detection.listed import Listed, provenance_of, with_chapters_timed
from ddray.detection.neighbours import earlier_trips, joined_to_unread, provenance_in, touched_trips
from ddray.detection.recognition import Recogniser
from ddray.keys import make_key
from ddray.settings import Camera, ExtractionSettings, Settings
from ddray.store.recording import Recording
from ddray.video.source import Source


def extraction_of(settings: Settings) -> dict[str, Any]:
    """Return the settings that decide what is seen in a video."""
    names = {*ExtractionSettings.model_fields, "camera", "cameras"} - {"weights_folder"}
    return settings.model_dump(mode="json", include=names)


@dataclass
class Night:
    history: History
    listed: Mapping[str, Listed]
    settings: Settings
    key: str
    """Of the model and the settings of detection."""
    roster: Roster | None = None
    redoes_all: bool = False

    provenances: dict[str, Provenance] = field(default_factory=dict)
    """By path, of each recording that is read."""
    wanted: set[str] = field(default_factory=set)
    """The paths of those whose events are to be found."""
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name, what is new in the rows of videos whose events stay."""
    copies: list[str] = field(default_factory=list)
    cut_short: list[str] = field(default_factory=list)
    """Videos that were whole when their events were found, and are not now."""
    touched: set[str] = field(default_factory=set)
    """The names of the history's trips that the wanted recordings belong to or touch."""

    def __post_init__(self) -> None:
        fleet, extraction = self.settings.fleet, extraction_of(self.settings)
        shared = {name: value for name, value in extraction.items() if name not in ("camera", "cameras")}
        placing: list[Any] = [fleet.pattern and fleet.pattern.pattern, fleet.time_zone, fleet.skip_road_facing]
        placing += [self.settings.dataset.frame_rate, self.settings.dataset.frame_size]
        self.basis = make_key(self.key, extraction)
        self._basis_with = cache(lambda camera: make_key(self.key, shared, Camera.model_dump(camera)))
        self._seen_key = cache(lambda basis, *listed: make_key(basis, placing, list(map(str, listed))))

    def unsettled(self) -> list[str]:
        """Return the paths of the listed recordings that the history does not hold as they are."""
        videos = self.history.videos
        places = pc.index_in(pa.array(list(self.listed), pa.string()), videos["path"].combine_chunks())
        known = zip(*(videos[name].take(places).to_pylist() for name in ("size", "stamp", "seen")), strict=True)
        erased = self.history.erased
        return [
            path
            for (path, each), row in zip(self.listed.items(), known, strict=True)
            if (self.redoes_all or row != (each.source.size, each.source.stamp, self._seen(each)))
            and not (erased and {tombstone(each.name, each.source.size), tombstone(each.name, None)} & erased)
        ]

    def outdated(self) -> list[VideoRow]:
        """Return the videos that are no longer listed, and were scored with another model or setting."""
        if self.history.info is None or self.history.info.basis == self.basis:
            return []
        videos = self.history.videos
        gone = videos.filter(pc.and_(videos["path"].is_valid(), pc.invert(among(videos["path"], self.listed))))
        rows = gone.filter(pc.not_equal(gone["status"], ROAD_FACING)).to_pylist()
        return [row for row in rows if row["basis"] != self._basis_of(row["path"])]

    def sort_out(self, recordings: Mapping[str, Recording]) -> None:
        """Tell, of unsettled recordings by path, which the history holds after all, and which are wanted."""
        fleet = self.settings.fleet
        recogniser = Recogniser(self.history, self.listed, recordings, fleet.time_zone)
        for path, recording in recordings.items():
            if tombstone(recording.content_id, None) in self.history.erased:  # A copy, or it has moved.
                continue
            provenance = provenance_of(self.listed[path], recording, fleet)
            known = recogniser.recognise(provenance, recording)
            provenance, row = replace(provenance, video=known.name), known.row
            if known.recorded_over:
                self.changes[known.recorded_over] = {"path": None}
            if known.is_copy:
                self.copies.append(known.name)
            elif row and self._stays(row, provenance, recording):
                self.changes[row["video"]] = self._as_seen(path) | self._adopted(row, provenance, recording)
            elif row and row["status"] == WHOLE and row["content_id"] and recording.info.is_incomplete:
                self.cut_short.append(row["video"])
            else:
                self.provenances[path] = provenance
                self.wanted.add(path)

    def add_known(self, rows: Iterable[VideoRow], is_wanted: bool = False) -> dict[str, Source]:
        """Take in videos of the history, and return by path the sources of those that were not in yet."""
        taken, sources = {provenance.video for provenance in self.provenances.values()}, {}
        for row in (row | self.changes.get(row["video"], {}) for row in rows):
            if (path := row["path"]) and row["video"] not in taken and path not in self.provenances:
                self.provenances[path] = provenance_in(row)
                listed = self.listed.get(path)
                is_as_it_was = listed and (listed.source.size, listed.source.stamp) == (row["size"], row["stamp"])
                gone = Source(path, row["size"], row["stamp"], frame_rate=self.settings.dataset.frame_rate)
                sources[path] = listed.source if listed and is_as_it_was else gone
        self.wanted |= sources.keys() if is_wanted else set()
        return sources

    def joined_videos(self, recordings: Mapping[str, Recording]) -> list[VideoRow]:
        """Return all videos of the history's trips that a wanted recording belongs to or touches."""
        new = [(self.provenances[path], recordings[path].info.duration_s) for path in self.wanted]
        self.touched = touched_trips(self.history, new, self.settings.fleet.time_zone)
        return self.history.rows("trip", self.touched)

    def earlier_videos(self) -> list[VideoRow]:
        """Return the videos of the trips that help to judge the wanted ones."""
        new = self._with_drivers({path: self.provenances[path] for path in self.wanted}).values()
        return self.history.rows("trip", earlier_trips(self.history, new, self.settings.fleet.time_zone))

    def placed(self, recordings: Mapping[str, Recording]) -> dict[str, Provenance]:
        """Return the provenances of `recordings`, with their drivers and the times of their chapters."""
        return self._with_drivers(
            with_chapters_timed({path: self.provenances[path] for path in recordings}, recordings)
        )

    def history_with(self, found: Sequence[TripRecord], skipped: Sequence[TripRecord]) -> History:
        """Return the history with this night's trips, and the drivers that the roster names now for old videos."""
        history = self.history.with_changes(self.changes)
        videos = history.videos
        drivers = videos["performer"]
        if self.roster:
            drivers = self.roster.drivers(videos["vehicle"], videos["clock_s"].to_numpy(), drivers)
        performers = pc.coalesce(videos["listed_performer"], drivers)
        videos = videos.set_column(videos.column_names.index("performer"), "performer", performers)
        history = replace(history, videos=videos).with_trips(skipped)
        touched = [trip for trip in history.trips(self.touched) if trip.videos[0]["status"] != ROAD_FACING]
        history = history.with_trips(joined_to_unread(found, touched))
        return history if performers.equals(self.history.videos["performer"]) else history.with_one_driver_a_trip()

    def row(self, recording: Recording, provenance: Provenance, model: str, health: VideoHealth | None) -> VideoRow:
        """Return a video's row, but for its place in a trip. One without `health` faces the road."""
        source, info = recording.source, recording.info
        status = ROAD_FACING if health is None else INCOMPLETE if info.is_incomplete else WHOLE
        return {
            "video": provenance.video,
            "path": source.path,
            "size": source.size,
            "stamp": source.stamp,
            **self._as_seen(source.path),
            **self._placing(provenance, recording),
            "model": model,
            "features": json.dumps(dict(recording.keys)),
            "status": status,
            "performer": provenance.performer,
            "listed_performer": self.provenances[source.path].performer,
            "duration_s": info.duration_s,
            "skip_s": 0.0,
            **(health or VideoHealth.of([])).columns(),
        }

    def _with_drivers(self, provenances: Mapping[str, Provenance]) -> dict[str, Provenance]:
        """A video keeps its driver when the roster no longer goes back to it, unless it was another vehicle's."""
        own = provenances.values()
        rows = self.history.rows("video", (each.video for each in own))
        before = {(row["video"], row["vehicle"]): row["performer"] for row in rows}
        earlier = [before.get((each.video, each.vehicle)) or before.get((each.video, None)) for each in own]
        drivers = pa.array(earlier, pa.string())
        if self.roster:
            clocks_s = np.array([self._clock_s(each) if each.started_at else np.nan for each in own])
            drivers = self.roster.drivers(pa.array([each.vehicle for each in own], pa.string()), clocks_s, drivers)
        return {
            path: replace(each, performer=each.performer or driver)
            for (path, each), driver in zip(provenances.items(), drivers.to_pylist(), strict=True)
        }

    def _placing(self, provenance: Provenance, recording: Recording) -> dict[str, Any]:
        return {
            "content_id": recording.content_id,
            "basis": self._basis_of(recording.source.path),
            "camera": provenance.camera,
            "width": recording.info.width,
            "height": recording.info.height,
            "vehicle": provenance.vehicle,
            "started_at": provenance.start_text,
            "clock_s": provenance.started_at and self._clock_s(provenance),
            "chapter_of": provenance.chapter and provenance.chapter[0],
        }

    def _as_seen(self, path: str) -> dict[str, Any]:
        if not (listed := self.listed.get(path)):
            return {}
        source = listed.source
        seen = {"seen": self._seen(listed), "listed_performer": listed.performer}
        return {"path": path, "size": source.size, "stamp": source.stamp, **seen}

    def _adopted(self, row: VideoRow, provenance: Provenance, recording: Recording) -> dict[str, Any]:
        """Return what a row of format 1 lacks."""
        return {} if row["content_id"] else self._placing(provenance, recording)

    def _stays(self, row: VideoRow, provenance: Provenance, recording: Recording) -> bool:
        if self.redoes_all or row["status"] == ROAD_FACING:
            return False
        if not row["content_id"]:  # Format 1 has only this key.
            listed = self.listed[recording.source.path]
            as_listed = listed.name, listed.performer, str(listed.started_at)
            return bool(row["key"] == make_key(self.key, as_listed, recording.content_id, dict(recording.keys)))
        now = self._placing(provenance, recording)
        is_timed_by_another = provenance.chapter and provenance.chapter[1] > 1
        names = ["content_id", "basis", "camera", "vehicle", "width", "height"]
        names += [] if is_timed_by_another else ["started_at"]
        return all(row[name] == now[name] for name in names)

    def _clock_s(self, provenance: Provenance) -> float:
        assert provenance.started_at
        return clock_s(provenance.started_at, self.settings.fleet.time_zone)

    def _basis_of(self, path: str) -> str:
        return self._basis_with(self.settings.camera_for(path))

    def _seen(self, listed: Listed) -> str:
        return self._seen_key(self._basis_of(listed.source.path), listed.performer, listed.started_at, listed.vehicle)
