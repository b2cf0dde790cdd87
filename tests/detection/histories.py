"""Histories that are made up, with no footage behind them."""

from datetime import datetime, timedelta

from ddray.datasets.times import clock_s
from ddray.detection.actions import default_severity
from ddray.detection.events import Event, within
from ddray.detection.health import VideoHealth
from ddray.detection.history import DetectionInfo, History, TripRecord
from ddray.detection.labels import is_distraction
from ddray.settings import Camera
from ddray.store.index import Identity, add_to_index, index_key
from ddray.store.store import Store
from ddray.video.probe import probe_and_hash


def trip_of(name, events, files=1, performer=None, vehicle=None, started_at: datetime | None = None, **columns):
    """Its videos are equally long, and all but the first have a number after `name`."""
    length_s, rows = events[-1].end_s / files, []
    for number in range(files):
        moment = started_at and started_at + timedelta(seconds=number * length_s)
        health = VideoHealth.of(within(events, number * length_s, (number + 1) * length_s))
        rows.append(
            {"video": f"{name}+{number}" if number else name, "duration_s": length_s, "skip_s": 0.0, "status": "whole"}
            | {"performer": performer, "vehicle": vehicle, "camera": f"{vehicle}/*", "model": "model@0"}
            | {"started_at": moment and moment.isoformat(" "), "clock_s": moment and clock_s(moment, None)}
            | health.columns()
            | columns
        )
    return TripRecord(rows, events)


def history_of(trips, normal="safe", **fields):
    actions = sorted({event.action for trip in trips for event in trip.events if is_distraction(event.action, normal)})
    info = {
        **dict.fromkeys(("model", "experiment", "input"), "made up"),
        "key": "0",
        "model_name": "model@0",
        "labels": [normal, *actions],
        "normal": normal,
        "normals": [normal],
        "distractions": actions,
        "severities": {action: default_severity(action) for action in actions},
        "settings": {},
        "scores": None,
        "failures": [],
        "notes": [],
    }
    return History(DetectionInfo(**info | fields)).with_trips(trips)


def filmed_trip(sources, events, skips_s=None, store=None, **columns):
    """Its videos are real, and named after their files. A `store` gets them into its index."""
    rows = []
    for source, skip_s in zip(sources, skips_s or [0] * len(sources), strict=True):
        info, content_id = probe_and_hash(source, Camera())
        if store:
            add_to_index(Store.open(str(store)), {index_key(source, Camera(), None): Identity(content_id, info)})
        own = {"path": source.path, "size": source.size, "stamp": source.stamp, "content_id": content_id}
        (row,) = trip_of(source.path.rpartition("/")[2], [Event(0, info.duration_s, "safe")], **columns).videos
        rows.append(row | own | {"skip_s": skip_s})
    return TripRecord(rows, events)
