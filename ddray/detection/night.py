"""What one run of `detect` has to do to a history: which videos are new or changed, and which trips they join."""

import json
import logging
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray import storage
from ddray.datasets.dashcams import read_name
from ddray.datasets.dataset import Dataset, Entry
from ddray.datasets.roster import Roster
from ddray.datasets.times import clock_s
from ddray.detection.cameras import LONGEST_GAP_S, Provenance
from ddray.detection.finder import EARLIER_TRIPS
from ddray.detection.health import ROAD_FACING, VideoHealth
from ddray.detection.history import INCOMPLETE, WHOLE, History, VideoRow, among, tombstone
from ddray.keys import make_key
from ddray.settings import Camera, ExtractionSettings, Settings
from ddray.store.recording import Recording
from ddray.video.source import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Listed:
    """A recording as the input has it."""

    name: str
    source: Source
    performer: str | None = None
    started_at: datetime | None = None
    vehicle: str | None = None


def listed_in(dataset: Dataset) -> dict[str, Listed]:
    """Return each recording by its path. Its spans do not limit what is looked at."""
    by_path: dict[str, list[Entry]] = defaultdict(list)
    for entry in dataset.entries:
        by_path[entry.source.path].append(entry)
    return {
        path: Listed(
            own[0].listed_path, own[0].source, *(_agreed(own, n) for n in ("performer", "started_at", "vehicle"))
        )
        for path, own in by_path.items()
    }


def _agreed(entries: Iterable[Entry], column: str) -> Any:
    by_value = {getattr(entry, column): entry for entry in entries if getattr(entry, column)}
    if len(by_value) > 1:
        first, second, *_ = by_value.values()
        log.warning(
            '%s: "%s" has another %s than in %s, so its events carry none.',
            *(second.origin, second.listed_path, column, first.origin),
        )
        return None
    return next(iter(by_value), None)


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

    def __post_init__(self) -> None:
        fleet, extraction = self.settings.fleet, extraction_of(self.settings)
        shared = {name: value for name, value in extraction.items() if name not in ("camera", "cameras")}
        placing = [fleet.pattern and fleet.pattern.pattern, fleet.time_zone, fleet.skip_road_facing]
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
        by_path = {row["path"]: row for row in self.history.rows("path", recordings)}
        by_name = {row["video"]: row for row in self.history.rows("video", (self.listed[p].name for p in recordings))}
        alike = self.history.rows("content_id", (each.content_id for each in recordings.values()))
        twins = {(row["content_id"], row["camera"], row["started_at"]): row for row in alike if row["started_at"]}
        for path, recording in recordings.items():
            if tombstone(recording.content_id, None) in self.history.erased:  # A copy, or it has moved.
                continue
            provenance, row = self._provenance(self.listed[path], recording), by_path.get(path)
            twin_key = recording.content_id, provenance.camera, _text(provenance.started_at)
            if row and self._is_another(row, provenance, recording):
                self.changes[row["video"]], row = {"path": None}, None
                provenance = replace(provenance, video=f"{provenance.video} ({_text(provenance.started_at)})")
            elif not row and (twin := twins.get(twin_key)):
                if twin["path"] in self.listed:
                    self.copies.append(provenance.video)
                    continue
                row = twin
            elif not row and (namesake := by_name.get(provenance.video)):
                row = namesake if self._has_moved(namesake, provenance, recording) else None
                provenance = replace(provenance, video=path)
            if row:
                provenance = replace(provenance, video=row["video"])
            if provenance.started_at:
                twins[twin_key] = {"path": path}
            if row and self._stays(row, provenance, recording):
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
                started_at = row["started_at"] and datetime.fromisoformat(row["started_at"])
                chapter = read_name(row["video"]).chapter if row["chapter_of"] else None
                self.provenances[path] = Provenance(
                    row["video"], row["camera"], row["vehicle"], row["listed_performer"], started_at, chapter
                )
                listed = self.listed.get(path)
                is_as_it_was = listed and (listed.source.size, listed.source.stamp) == (row["size"], row["stamp"])
                gone = Source(path, row["size"], row["stamp"], frame_rate=self.settings.dataset.frame_rate)
                sources[path] = listed.source if listed and is_as_it_was else gone
        self.wanted |= sources.keys() if is_wanted else set()
        return sources

    def joined_videos(self, recordings: Mapping[str, Recording]) -> list[VideoRow]:
        """Return all videos of the history's trips that a wanted recording belongs to or touches."""
        by_camera = defaultdict(list)
        for path in self.wanted:
            by_camera[self.provenances[path].camera].append((self.provenances[path], recordings[path].info.duration_s))
        trips = {row["trip"] for row in self.history.rows("video", (self.provenances[p].video for p in self.wanted))}
        known = self._judged(["trip", "camera", "clock_s", "duration_s", "chapter_of"], by_camera)
        for camera, own in by_camera.items() if len(known) else ():
            rows = known.filter(pc.equal(known["camera"], camera))
            starts_s = rows["clock_s"].fill_null(np.nan).to_numpy()
            is_near = among(rows["chapter_of"], {each.chapter[0] for each, _ in own if each.chapter}).to_numpy()
            if spans_s := sorted((self._clock_s(each), length_s) for each, length_s in own if each.started_at):
                firsts_s, lasts_s = np.cumsum(spans_s, axis=1).T
                before = np.searchsorted(firsts_s, starts_s + rows["duration_s"].to_numpy() + LONGEST_GAP_S, "right")
                is_near = is_near | (np.maximum.accumulate([-np.inf, *lasts_s])[before] >= starts_s - LONGEST_GAP_S)
            trips |= set(rows["trip"].filter(is_near).to_pylist())
        return [row for row in self.history.rows("trip", trips) if row["status"] != ROAD_FACING]

    def earlier_videos(self) -> list[VideoRow]:
        """Return the videos of the trips that help to judge the wanted ones."""
        clocks_s = defaultdict(list)
        for provenance in self.with_drivers({path: self.provenances[path] for path in self.wanted}).values():
            clocks_s[provenance.camera, provenance.performer].append(
                self._clock_s(provenance) if provenance.started_at else np.inf
            )
        known = self._judged(["video", "trip", "camera", "performer", "clock_s"], {camera for camera, _ in clocks_s})
        firsts = known.filter(pc.equal(known["video"], known["trip"]))
        firsts = firsts.filter(pc.invert(among(firsts["trip"], (self.provenances[path].video for path in self.wanted))))
        trips: set[str] = set()
        for (camera, performer), own_s in clocks_s.items() if len(firsts) else ():
            rows = firsts.filter(pc.and_(pc.equal(firsts["camera"], camera), among(firsts["performer"], [performer])))
            starts_s = rows["clock_s"].fill_null(-np.inf).to_numpy()
            order = np.argsort(starts_s, kind="stable")
            for stop in set(np.searchsorted(starts_s[order], own_s).tolist()):
                trips |= set(rows["trip"].take(order[max(0, stop - EARLIER_TRIPS) : stop]).to_pylist())
        return self.history.rows("trip", trips)

    def placed(self, recordings: Mapping[str, Recording]) -> dict[str, Provenance]:
        """Return the provenances of `recordings` with their drivers. A chapter starts where the one before ends."""
        provenances = {path: self.provenances[path] for path in recordings}
        chapters = {(each.camera, *each.chapter): path for path, each in provenances.items() if each.chapter}
        for (camera, number, place), path in sorted(chapters.items()):
            if (before := chapters.get((camera, number, place - 1))) and (started_at := provenances[before].started_at):
                started_at += timedelta(seconds=recordings[before].info.duration_s)
                provenances[path] = replace(provenances[path], started_at=started_at)
        return self.with_drivers(provenances)

    def with_drivers(self, provenances: Mapping[str, Provenance]) -> dict[str, Provenance]:
        """A video keeps its driver when the roster no longer goes back to it."""
        names = (each.video for each in provenances.values())
        before = {row["video"]: row["performer"] for row in self.history.rows("video", names)}
        drivers: Sequence[str | None] = [None] * len(provenances)
        if self.roster:
            clocks_s = np.array([self._clock_s(each) if each.started_at else np.nan for each in provenances.values()])
            vehicles = pa.array([each.vehicle for each in provenances.values()], pa.string())
            drivers = self.roster.drivers(vehicles, clocks_s).to_pylist()
        return {
            path: replace(each, performer=each.performer or driver or before.get(each.video))
            for (path, each), driver in zip(provenances.items(), drivers, strict=True)
        }

    def rostered(self, history: History) -> History:
        """Return it with the drivers that the roster names now, for old videos too."""
        videos = history.videos
        drivers = [self.roster.drivers(videos["vehicle"], videos["clock_s"].to_numpy())] if self.roster else []
        performers = pc.coalesce(videos["listed_performer"], *drivers, videos["performer"])
        return replace(
            history, videos=videos.set_column(videos.column_names.index("performer"), "performer", performers)
        )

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

    def _placing(self, provenance: Provenance, recording: Recording) -> dict[str, Any]:
        return {
            "content_id": recording.content_id,
            "basis": self._basis_of(recording.source.path),
            "camera": provenance.camera,
            "width": recording.info.width,
            "height": recording.info.height,
            "vehicle": provenance.vehicle,
            "started_at": _text(provenance.started_at),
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
        names = ["content_id", "basis", "camera", "vehicle", *([] if provenance.chapter else ["started_at"])]
        return all(row[name] == now[name] for name in names)

    def _is_another(self, row: VideoRow, provenance: Provenance, recording: Recording) -> bool:
        """Whether a recorder that counts its files has come round to a name again, as after its card was wiped."""
        listed = self.listed[recording.source.path]
        if listed.started_at or read_name(listed.name, self.settings.fleet.pattern).started_at:
            return False
        if row["content_id"] == recording.content_id or not (provenance.started_at and row["clock_s"]):
            return False
        return bool(self._clock_s(provenance) > row["clock_s"] + row["duration_s"])

    def _has_moved(self, row: VideoRow, provenance: Provenance, recording: Recording) -> bool:
        """Whether a video of the same name that lay elsewhere is this one."""
        if row["path"] in self.listed:
            return False
        if (
            row["vehicle"] == provenance.vehicle
            and provenance.started_at
            and row["started_at"] == _text(provenance.started_at)
        ):
            return True
        is_elsewhere = row["vehicle"] != provenance.vehicle and row["path"] and storage.exists(row["path"])
        return row["content_id"] in (None, recording.content_id) and not is_elsewhere

    def _provenance(self, listed: Listed, recording: Recording) -> Provenance:
        fleet, created_at = self.settings.fleet, recording.info.created_at
        name = read_name(listed.name, fleet.pattern)
        if name.started_at and not name.vehicle and "/" not in listed.name:  # The input is one vehicle's folder.
            vehicle = read_name("/" + listed.source.path.removeprefix(storage.S3_PREFIX).lstrip("/")).vehicle
            name = replace(name, vehicle=vehicle, camera=posixpath.join(vehicle or "", name.camera))
        started_at = (
            listed.started_at or name.started_at or (datetime.fromisoformat(created_at) if created_at else None)
        )
        if started_at and fleet.time_zone:
            zone = ZoneInfo(fleet.time_zone)
            started_at = started_at.astimezone(zone) if started_at.tzinfo else started_at.replace(tzinfo=zone)
        vehicle, is_from_metadata = listed.vehicle or name.vehicle, not (listed.started_at or name.started_at)
        return Provenance(
            listed.name, name.camera, vehicle, listed.performer, started_at, name.chapter, is_from_metadata
        )

    def _judged(self, columns: list[str], cameras: Collection[str]) -> pa.Table:
        videos = self.history.videos
        is_own = pc.and_(among(videos["camera"], cameras), pc.not_equal(videos["status"], ROAD_FACING))
        return videos.select(columns).filter(is_own)

    def _clock_s(self, provenance: Provenance) -> float:
        assert provenance.started_at
        return clock_s(provenance.started_at, self.settings.fleet.time_zone)

    def _basis_of(self, path: str) -> str:
        return self._basis_with(self.settings.camera_for(path))

    def _seen(self, listed: Listed) -> str:
        return self._seen_key(self._basis_of(listed.source.path), listed.performer, listed.started_at, listed.vehicle)


def _text(moment: datetime | None) -> str | None:
    return moment.isoformat(" ") if moment else None
