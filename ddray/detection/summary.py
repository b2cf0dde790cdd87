"""How much time was distracted, and by what, for each video, trip, driver and vehicle."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray.arrays import BoolArray, FloatArray
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.health import ROAD_FACING
from ddray.detection.history import INCOMPLETE, WHOLE, DetectionInfo, History, among

LITTLE_FOOTAGE_S = 600.0
"""One event in less judged time makes a rate that says more about the footage than about the driver."""
_SUMS = ("duration_s", "normal_s", "distracted_s", "uncertain_s", "no_driver_s")


def events_table(history: History) -> pa.Table:
    """Return the events, each with the driver, vehicle, trip and model of the video in which it starts."""
    of_video = history.videos.select(["performer", "vehicle", "trip", "model"]).take(history.video_of_events)
    events = history.events.add_column(5, "performer", of_video["performer"])
    for name in of_video.column_names[1:]:
        events = events.append_column(name, of_video[name])
    return events


def severities_of(actions: pa.ChunkedArray, info: DetectionInfo) -> FloatArray:
    """Whatever is no distraction has 0."""
    places = pc.index_in(actions, pa.array(list(info.severities), pa.string())).fill_null(len(info.severities))
    return np.array([*info.severities.values(), 0.0])[places.to_numpy()]


def videos_table(history: History) -> pa.Table:
    """An event counts under the video in which it starts, and its time where it lies.

    The time of an action whose severity is 0 counts as normal.
    """
    assert history.info
    videos, actions, own = history.videos, history.events["action"], history.video_of_events
    severities, lengths_s = severities_of(actions, history.info), np.diff(history.event_bounds_s)[:, 0]
    durations_s, skips_s = (videos[name].to_numpy() for name in ("duration_s", "skip_s"))
    bounds_s = history.zeros_s[:, None] + np.column_stack([skips_s, durations_s])

    def seconds(is_counted: BoolArray) -> FloatArray:
        return _covered_s(history.event_bounds_s[is_counted], bounds_s)

    is_uncertain, is_absent = (among(actions, [action]).to_numpy() for action in (UNCERTAIN, NO_DRIVER))
    columns = {
        "duration_s": durations_s - skips_s,
        "normal_s": seconds((severities == 0) & ~is_uncertain & ~is_absent),
        "distracted_s": seconds(severities > 0),
        "uncertain_s": seconds(is_uncertain),
        "no_driver_s": seconds(is_absent),
        "events": np.bincount(own[severities > 0], minlength=len(videos)),
    }
    for action in history.info.distractions:
        is_own, longest_s = among(actions, [action]).to_numpy(), np.zeros(len(videos))
        np.maximum.at(longest_s, own[is_own], lengths_s[is_own])
        columns[f"{action}_events"] = np.bincount(own[is_own], minlength=len(videos))
        columns[f"{action}_longest_s"] = longest_s
    columns["weighted_events"] = np.bincount(own, severities, len(videos)).astype(float)
    after = {name: videos[name] for name in ("vehicle", "trip", "started_at", "status", "model")}
    table = pa.table({"video": videos["video"], "performer": videos["performer"], **_finished(columns), **after})
    return table.filter(pc.not_equal(videos["status"], ROAD_FACING))


def totals(videos: pa.Table, by: Sequence[str], distractions: Iterable[str], **others: tuple[str, str]) -> pa.Table:
    """Add up rows of `videos_table`. `others` are further columns, each a column and how it is aggregated."""
    figures = dict.fromkeys((*_SUMS, "events"), "sum")
    for action in distractions:
        figures |= {f"{action}_events": "sum", f"{action}_longest_s": "max"}
    figures["weighted_events"] = "sum"
    wanted = [("video", "count"), *figures.items(), *others.values()]
    # Columns go by number here, since Arrow takes a name that starts with a dot for a path.
    numbered = pa.table({name: videos[name] for name in by} | {str(n): videos[it[0]] for n, it in enumerate(wanted)})
    groups = numbered.group_by(list(by), use_threads=False).aggregate([(str(n), it[1]) for n, it in enumerate(wanted)])
    groups = groups.rename_columns([*by, *map("_".join, wanted)]).sort_by([(name, "ascending") for name in by])
    columns = _finished({name: groups[f"{name}_{how}"].to_numpy() for name, how in figures.items()})
    judged_h = (columns["normal_s"].to_numpy() + columns["distracted_s"].to_numpy()) / 3600
    columns["judged_h"] = pa.array(judged_h.round(4))
    columns["weighted_events_per_hour"] = _ratio(columns["weighted_events"].to_numpy(), judged_h, 2)
    firsts = {**{name: groups[name] for name in by}, "videos": groups["video_count"]}
    return pa.table({**firsts, **columns, **{name: groups["_".join(how)] for name, how in others.items()}})


def ranking(videos: pa.Table, by: str, distractions: Iterable[str]) -> pa.Table:
    """Return drivers or vehicles, worst first. Those with little footage follow the others.

    Videos that name none are in no row.
    """
    table = totals(videos.filter(videos[by].is_valid()), [by], distractions, trips=("trip", "count_distinct"))
    table = table.append_column("little_footage", pc.less(table["judged_h"], LITTLE_FOOTAGE_S / 3600))
    table = table.sort_by([("little_footage", "ascending"), ("weighted_events_per_hour", "descending")])
    is_unjudged = table["weighted_events_per_hour"].is_null().to_numpy()
    return table.append_column("rank", pa.array(np.arange(1, len(table) + 1), mask=is_unjudged))


def trips_table(videos: pa.Table, distractions: Iterable[str]) -> pa.Table:
    """A trip is named after its first video, and has that one's driver."""
    marked = videos.append_column("is_cut_off", pc.equal(videos["status"], INCOMPLETE))
    table = totals(marked, ["trip"], distractions, is_cut_off=("is_cut_off", "any"))
    names = ["vehicle", "performer", "started_at", "model"]
    firsts = videos.select(names).take(pc.index_in(table["trip"], videos["video"].combine_chunks()))
    for place, name in enumerate(names[:3], start=1):
        table = table.add_column(place, name, firsts[name])
    table = table.append_column("status", pc.if_else(table["is_cut_off"], INCOMPLETE, WHOLE))
    return table.drop_columns("is_cut_off").append_column("model", firsts["model"])


def _finished(columns: dict[str, np.ndarray]) -> dict[str, pa.Array]:
    """The distracted share is of the time that could be judged, so it leaves out no_driver and uncertain."""
    rounded = {name: values.round(3) for name, values in columns.items()}
    share = _ratio(rounded["distracted_s"], rounded["distracted_s"] + rounded["normal_s"], 4)
    arrays = {name: pa.array(values) for name, values in rounded.items()}
    return {**{name: arrays[name] for name in _SUMS}, "distracted_share": share, **arrays}


def _ratio(parts: FloatArray, wholes: FloatArray, decimals: int) -> pa.Array:
    return pa.array((parts / np.where(wholes > 0, wholes, 1)).round(decimals), mask=wholes <= 0)


def _covered_s(spans_s: FloatArray, bounds_s: FloatArray) -> FloatArray:
    """Return how much of each of the bounds lies in spans that do not overlap. Both are (n, 2)."""
    if not len(spans_s):
        return np.zeros(len(bounds_s))
    spans_s = spans_s[np.argsort(spans_s[:, 0])]
    until_s = np.append(0, np.cumsum(spans_s[:, 1] - spans_s[:, 0]))
    covered_s = np.interp(bounds_s, np.maximum.accumulate(spans_s.ravel()), np.repeat(until_s, 2)[1:-1])
    return np.maximum(covered_s[:, 1] - covered_s[:, 0], 0)
