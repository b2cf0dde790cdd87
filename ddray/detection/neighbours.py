"""The trips of a history that new footage touches, follows or has to be joined to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray.datasets.dashcams import read_name
from ddray.datasets.times import clock_s
from ddray.detection.cameras import LONGEST_GAP_S, Provenance, in_order, repeated_s
from ddray.detection.events import end_to_end, within
from ddray.detection.finder import EARLIER_TRIPS
from ddray.detection.health import ROAD_FACING
from ddray.detection.history import History, TripRecord, VideoRow, among


def provenance_in(row: VideoRow) -> Provenance:
    """Its driver is a manifest's, if any."""
    started_at = row["started_at"] and datetime.fromisoformat(row["started_at"])
    chapter = read_name(row["path"] or row["video"]).chapter if row["chapter_of"] else None
    return Provenance(row["video"], row["camera"], row["vehicle"], row["listed_performer"], started_at, chapter)


def touched_trips(history: History, new: Sequence[tuple[Provenance, float]], time_zone: str | None) -> set[str]:
    """Return the names of the trips that recordings, each with its duration, belong to or touch."""
    by_camera = defaultdict(list)
    for provenance, length_s in new:
        by_camera[provenance.camera].append((provenance, length_s))
    own_rows = history.rows("video", (provenance.video for provenance, _ in new))
    trips = {row["trip"] for row in own_rows if row["status"] != ROAD_FACING}
    known = _judged(history, ["trip", "camera", "clock_s", "duration_s", "chapter_of"], by_camera)
    for camera, own in by_camera.items() if len(known) else ():
        rows = known.filter(pc.equal(known["camera"], camera))
        starts_s = rows["clock_s"].fill_null(np.nan).to_numpy()
        is_near = among(rows["chapter_of"], {each.chapter[0] for each, _ in own if each.chapter}).to_numpy()
        if spans_s := sorted((clock_s(it.started_at, time_zone), length_s) for it, length_s in own if it.started_at):
            firsts_s, lasts_s = np.cumsum(spans_s, axis=1).T
            before = np.searchsorted(firsts_s, starts_s + rows["duration_s"].to_numpy() + LONGEST_GAP_S, "right")
            is_near = is_near | (np.maximum.accumulate([-np.inf, *lasts_s])[before] >= starts_s - LONGEST_GAP_S)
        trips |= set(rows["trip"].filter(is_near).to_pylist())
    return trips


def earlier_trips(history: History, new: Collection[Provenance], time_zone: str | None) -> set[str]:
    """Return the names of the trips that help to judge recordings."""
    clocks_s = defaultdict(list)
    for each in new:
        clocks_s[each.camera, each.performer].append(clock_s(each.started_at, time_zone) if each.started_at else np.inf)
    known = _judged(history, ["video", "trip", "camera", "performer", "clock_s"], {camera for camera, _ in clocks_s})
    firsts = known.filter(pc.equal(known["video"], known["trip"]))
    firsts = firsts.filter(pc.invert(among(firsts["trip"], (each.video for each in new))))
    trips: set[str] = set()
    for (camera, performer), own_s in clocks_s.items() if len(firsts) else ():
        rows = firsts.filter(pc.and_(pc.equal(firsts["camera"], camera), among(firsts["performer"], [performer])))
        starts_s = rows["clock_s"].fill_null(-np.inf).to_numpy()
        order = np.argsort(starts_s, kind="stable")
        for stop in set(np.searchsorted(starts_s[order], own_s).tolist()):
            trips |= set(rows["trip"].take(order[max(0, stop - EARLIER_TRIPS) : stop]).to_pylist())
    return trips


def joined_to_unread(found: Sequence[TripRecord], touched: Sequence[TripRecord]) -> list[TripRecord]:
    """Join the trips that were `found` to the parts of `touched` ones that could not be read again.

    Those keep their events, and an event that crosses into them still counts once.
    """
    read = {row["video"] for trip in found for row in trip.videos}
    unread = [part for trip in touched for part in trip.without(read)]
    by_camera = defaultdict(list)
    for trip in (*found, *unread):
        by_camera[tuple(trip.videos[0][name] for name in ("camera", "vehicle", "width", "height"))].append(trip)
    trips: list[TripRecord] = []
    for own in by_camera.values():
        first, *others = in_order(own, lambda trip: provenance_in(trip.videos[0]))
        trips.append(first)
        for trip in others:
            last, following = trips[-1].videos[-1], trip.videos[0]
            is_seam = (last["video"] in read) != (following["video"] in read)
            skip_s = _repeated_s(last, following) if is_seam else None
            trips.append(trip if skip_s is None else _joined(trips.pop(), trip, skip_s))
    return [trip for trip in trips if any(row["video"] in read for row in trip.videos)]


def _repeated_s(last: VideoRow, following: VideoRow) -> float | None:
    if last["performer"] != following["performer"]:
        return None
    before, after = (provenance_in(row | {"listed_performer": None}) for row in (last, following))
    return repeated_s(before, last["duration_s"], after, following["duration_s"])


def _joined(first: TripRecord, second: TripRecord, skip_s: float) -> TripRecord:
    row, *others = second.videos
    cut_s = max(0.0, skip_s - row["skip_s"])
    events = within(second.events, cut_s, np.inf, first.edges_s[-1] - cut_s)
    videos = [*first.videos, row | {"skip_s": row["skip_s"] + cut_s}, *others]
    return TripRecord(videos, end_to_end([first.events, events]))


def _judged(history: History, columns: list[str], cameras: Collection[str]) -> pa.Table:
    videos = history.videos
    is_own = pc.and_(among(videos["camera"], cameras), pc.not_equal(videos["status"], ROAD_FACING))
    return videos.select(columns).filter(is_own)
