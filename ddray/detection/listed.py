"""What the input and a file's name tell of each recording: its camera, its vehicle and its start."""

import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from ddray import storage
from ddray.datasets.dashcams import read_name
from ddray.datasets.dataset import Dataset, Entry
from ddray.detection.cameras import Provenance, is_next_chapter
from ddray.settings import FleetSettings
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


def provenance_of(listed: Listed, recording: Recording, fleet: FleetSettings) -> Provenance:
    name, created_at = read_name(listed.name, fleet.pattern), recording.info.created_at
    if name.started_at and not name.vehicle:  # The input is one vehicle's folder.
        vehicle = read_name("/" + listed.source.path.removeprefix(storage.S3_PREFIX).lstrip("/")).vehicle
        name = replace(name, vehicle=vehicle, camera=posixpath.join(vehicle or "", name.camera))
    started_at = listed.started_at or name.started_at or (datetime.fromisoformat(created_at) if created_at else None)
    if started_at and fleet.time_zone:
        zone = ZoneInfo(fleet.time_zone)
        started_at = started_at.astimezone(zone) if started_at.tzinfo else started_at.replace(tzinfo=zone)
    vehicle, is_from_metadata = listed.vehicle or name.vehicle, not (listed.started_at or name.started_at)
    return Provenance(listed.name, name.camera, vehicle, listed.performer, started_at, name.chapter, is_from_metadata)


def with_chapters_timed(
    provenances: Mapping[str, Provenance], recordings: Mapping[str, Recording]
) -> dict[str, Provenance]:
    """A chapter starts where the one before ends, whatever its metadata says. All are by path."""
    timed, paths = dict(provenances), defaultdict(list)
    for chapter, path in sorted((each.chapter, path) for path, each in provenances.items() if each.chapter):
        camera = timed[path].camera
        paths[camera, chapter].append(path)
        for before in paths[camera, (chapter[0], chapter[1] - 1)]:
            if (started_at := timed[before].started_at) and is_next_chapter(timed[before], provenances[path]):
                started_at += timedelta(seconds=recordings[before].info.duration_s)
                timed[path] = replace(timed[path], started_at=started_at)
    return timed
