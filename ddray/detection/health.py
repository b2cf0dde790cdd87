"""How much of each camera's footage could be judged, why the rest could not, and what its owner can do."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.cabin import CabinView, side_faced
from ddray.detection.checks import FROZEN, MIRRORED, OTHER_WAY, SIDEWAYS, TURNED, TWO_PEOPLE, UPSIDE_DOWN, CabinCheck
from ddray.detection.events import Event
from ddray.detection.intervals import joined, shared, total_s
from ddray.detection.judgement import NEVER_NORMAL, UNFAMILIAR_VIEW

RECENT_DAYS = 3
JUDGED, ROAD_FACING = "judged", "road-facing"
STATES = (JUDGED, UNCERTAIN, "dark", "frozen", NO_DRIVER)
CAMERAS = pa.schema(
    [
        ("camera", pa.string()),
        ("health", pa.string()),
        ("videos", pa.int64()),
        ("duration_s", pa.float64()),
        *((f"{state}_s", pa.float64()) for state in STATES),
        ("driver_faces", pa.string()),
        ("note", pa.string()),
    ]
)
ADVICE = {
    TURNED: "It is upside down, and its pictures were turned.",
    MIRRORED: (
        "Its driver faces the other way than in the model's training data, so its pictures were mirrored. "
        "If the wheel is on the other side instead, left and right are swapped in its events."
    ),
    OTHER_WAY: (
        "Its driver faces the other way than in the model's training data. "
        "If the camera mirrors its picture, left and right are swapped in its events: set camera.mirror."
    ),
    UPSIDE_DOWN: "It is upside down for part of the time, which is uncertain.",
    SIDEWAYS: "It lies on its side or is tilted far, so that time is uncertain. Set camera.rotate.",
    FROZEN: "Its picture freezes, and that time is uncertain.",
    TWO_PEOPLE: (
        "Two people stay in view and nothing tells who drives, so that time is uncertain. Set camera.driver_region "
        "to [left, top, right, bottom], as shares of the picture, so that it holds the driver's head alone."
    ),
    UNFAMILIAR_VIEW: "Its view is unlike the model's training data, so only the actions of `pretrained` were found.",
    NEVER_NORMAL: (
        "Its driver looks distracted in all of its trips, so something in its view probably misleads the model, and "
        "that time is uncertain. Watch some of it, and train a model on labels from this camera."
    ),
}
"""By the note of an event, or what was done to a recording."""


class VideoHealth(BaseModel):
    seconds: dict[str, float]
    """In each of STATES."""
    findings: list[str]
    """Keys of ADVICE."""
    facing_left_s: float
    facing_right_s: float

    @classmethod
    def of(cls, events: Sequence[Event], check: CabinCheck | None = None) -> VideoHealth:
        """Time counts as dark only where it was not judged. The events of ddray 0.1 come without a check."""
        check = check or CabinCheck(CabinView(), [], frozenset())
        seconds = dict.fromkeys(STATES, 0.0)
        for state in ("frozen", UNCERTAIN, NO_DRIVER):
            own = joined((event.start_s, event.end_s) for event in events if _state_of(event) == state)
            dark_s = total_s(shared(own, check.view.dark))
            seconds[state] = total_s(own) - dark_s
            seconds["dark"] += dark_s
        seconds[JUDGED] = sum(event.duration_s for event in events if _state_of(event) == JUDGED)
        notes = {event.note for event in events} | check.findings
        return cls(
            seconds={state: round(value, 3) for state, value in seconds.items()},
            findings=[finding for finding in ADVICE if finding in notes],
            facing_left_s=round(check.view.facing_left_s, 3),
            facing_right_s=round(check.view.facing_right_s, 3),
        )

    def columns(self) -> dict[str, object]:
        """As a history's table of videos has it."""
        return {f"{state}_s": value for state, value in self.seconds.items()} | self.model_dump(exclude={"seconds"})


def cameras_table(videos: pa.Table) -> pa.Table:
    """Sum up each camera's latest days, from rows of a history, so that a long good record hides no new fault."""
    names = pa.table({"camera": videos["camera"], "clock_s": videos["clock_s"]})
    lasts = names.group_by("camera").aggregate([("clock_s", "max")])
    last_s = lasts["clock_s_max"].take(pc.index_in(videos["camera"], lasts["camera"].combine_chunks()))
    is_recent = pc.greater(videos["clock_s"], pc.subtract(last_s, RECENT_DAYS * 86400)).fill_null(True)
    sums = [*(f"{state}_s" for state in STATES), "duration_s", "skip_s", "facing_left_s", "facing_right_s"]
    recent = videos.select(["camera", "width", "height", "status", "findings", *sums]).filter(is_recent)
    keys = ["camera", "width", "height"]
    groups = recent.group_by(keys, use_threads=False).aggregate(
        [("status", "count"), ("status", "distinct"), *((name, "sum") for name in sums)]
    )
    findings = defaultdict(set)
    for row in recent.filter(pc.greater(pc.list_value_length(recent["findings"]), 0)).to_pylist():
        findings[tuple(map(row.get, keys))].update(row["findings"])
    sizes = Counter(groups["camera"].to_pylist())
    rows = [_row(each, findings[tuple(map(each.get, keys))], sizes[each["camera"]]) for each in groups.to_pylist()]
    return pa.Table.from_pylist(rows, CAMERAS).sort_by("camera")


def needing_attention(cameras: pa.Table) -> Iterable[tuple[str, str]]:
    """Yield the name of each camera that was mostly not judged or has a note, and what is the matter with it."""
    for row in cameras.filter(pc.not_equal(cameras["health"], ROAD_FACING)).to_pylist():
        state = row["health"]
        share = f"{state.replace('_', ' ').capitalize()} for {row[f'{state}_s'] / row['duration_s']:.0%} of its time."
        if matter := " ".join(filter(None, [state != JUDGED and share, row["note"]])):
            yield row["camera"], matter


def _state_of(event: Event) -> str:
    if event.note == FROZEN:
        return "frozen"
    return event.action if event.action in (UNCERTAIN, NO_DRIVER) else JUDGED


def _row(sums: Mapping[str, Any], findings: Collection[str], sizes: int) -> dict[str, object]:
    seconds = {state: sums[f"{state}_s_sum"] for state in STATES}
    duration_s = sums["duration_s_sum"] - sums["skip_s_sum"]
    seen_s = sum(seconds.values()) - seconds[NO_DRIVER] - seconds["dark"]
    state = JUDGED if seconds[JUDGED] >= sum(seconds.values()) / 2 else max(STATES[1:], key=seconds.__getitem__)
    size = f" {sums['width']}x{sums['height']}" if sizes > 1 and sums["width"] else ""
    return {
        "camera": sums["camera"] + size,
        "health": ROAD_FACING if sums["status_distinct"] == [ROAD_FACING] else state,
        "videos": sums["status_count"],
        "duration_s": round(duration_s, 3),
        **{f"{state}_s": round(value, 3) for state, value in seconds.items()},
        "driver_faces": side_faced(sums["facing_left_s_sum"], sums["facing_right_s_sum"], seen_s),
        "note": " ".join(advice for finding, advice in ADVICE.items() if finding in findings) or None,
    }
