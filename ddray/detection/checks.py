"""The second pass over what chunks stored of the cabin: cameras put right, and the time that cannot be judged."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.cabin import CabinView, CabinWatcher, side_faced
from ddray.detection.cameras import CameraFootage
from ddray.detection.events import Event, column_rows, rows_column
from ddray.detection.intervals import Intervals, holds, joined, lasting, shared, total_s, without
from ddray.detection.seats import Seating, find_seating, stays
from ddray.detection.smoothing import LEAST_ABSENCE_S
from ddray.extractors.extraction import work_on_chunks
from ddray.extractors.inventory import Inventory
from ddray.extractors.openpose.json_files import UNKNOWN_FRAME_SIZE
from ddray.extractors.pose import Pose
from ddray.keys import make_key
from ddray.models.saved import TrainedModel
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.settings import Region
from ddray.store.files import write_json
from ddray.store.recording import Recording, Span
from ddray.video.framing import half_turned

FROZEN, TWO_PEOPLE, PASSENGER = "frozen picture", "two people", "passenger alone"
UPSIDE_DOWN, SIDEWAYS = "upside down", "camera on its side"
TURNED, MIRRORED, OTHER_WAY = "turned", "mirrored", "faces the other way"
LEAST_FROZEN_S = 5.0
"""Recorders repeat a frame for a moment when they are busy, and clips made of a photograph last a few seconds."""
CHUNKS_PER_TASK = 500


@dataclass(frozen=True)
class CabinCheck:
    """Of one recording."""

    view: CabinView
    unjudged: list[Event]
    """In order of time. They replace whatever the model says."""
    findings: frozenset[str]
    """Of TURNED, MIRRORED and OTHER_WAY."""


def check_cabins(
    job: Job,
    inventory: Inventory,
    cameras: Sequence[CameraFootage],
    model: TrainedModel,
    process: Callable[[list[Recording]], None],
) -> dict[str, CabinCheck]:
    """Check the inventory's recordings, and replace there those that are better read turned, mirrored or in part.

    `process` is the caller's work on recordings, which may store their views. Replaced ones are given to it again.
    """
    needs_driver = model.model.needs_driver
    sees_people = needs_driver or job.settings.detect.check_seat
    watcher, views = CabinWatcher.make(job.store, inventory.plan), dict[str, CabinView]()

    def read(recordings: Iterable[Recording]) -> set[str]:
        changed = {recording.source.path: recording for recording in recordings}
        inventory.recordings.update(changed)
        process(list(changed.values()))
        for path, view in _read_views(job, inventory, watcher, changed).items():
            views[path] = view if sees_people else CabinView(still=view.still, dark=view.dark)
        return set(changed)

    def paths_of(recordings: Iterable[Recording]) -> list[str]:
        return [each.source.path for each in recordings if each.source.path in inventory.recordings]

    read(list(inventory.recordings.values()))
    trips = [paths_of(trip.recordings) for camera in cameras for trip in camera.trips]
    inverted = [path for trip in trips if is_upside_down([views[path] for path in trip]) for path in trip]
    turnable = [inventory.recordings[path] for path in inverted if inventory.recordings[path].source.has_pictures]
    turned = read([turned_over(job, recording) for recording in turnable])

    learned = getattr(model.model, "driver_faces", None)
    trips = [[path for path in trip if path in inventory.recordings] for trip in trips]
    other_way = {path for trip in trips if faces_away([views[path] for path in trip], learned) for path in trip}
    # A model that has sentences beside it learned from mirrored copies too, so only its hands are in doubt.
    mirrored = read([] if model.words else [_mirrored(job, inventory.recordings[path]) for path in sorted(other_way)])
    findings = {TURNED: turned, MIRRORED: mirrored, OTHER_WAY: other_way - mirrored}

    seatings: dict[str, Seating] = {}
    for camera in cameras:
        whole = find_seating([views[path] for path in paths_of(camera.recordings)])
        for paths in (paths_of(trip.recordings) for trip in camera.trips):
            # A camera that was moved between trips leaves each trip to tell for itself.
            seatings |= dict.fromkeys(paths, whole if whole.driver else find_seating([views[path] for path in paths]))
    regions = {path: driver_region(inventory.recordings[path], views[path], each) for path, each in seatings.items()}
    for path in read([_within(inventory.recordings[path], region) for path, region in regions.items() if region]):
        seatings[path] = Seating()

    return {
        path: CabinCheck(
            views[path],
            unjudged_events(recording, views[path], seatings.get(path, Seating()), needs_driver, sees_people),
            frozenset(finding for finding, paths in findings.items() if path in paths),
        )
        for path, recording in inventory.recordings.items()
    }


def unjudged_in(job: Job, inventory: Inventory, model: TrainedModel, span: Span) -> list[Event]:
    """Check only the chunks of a span, whose views are stored."""
    view = CabinWatcher.make(job.store, inventory.plan).view_of(span.recording, span.chunks)
    needs_driver, first_s, last_s = model.model.needs_driver, span.chunks[0].start_s, span.chunks[-1].end_s
    sees_people = needs_driver or job.settings.detect.check_seat
    return [
        replace(event, start_s=start_s, end_s=end_s)
        for event in unjudged_events(span.recording, view, find_seating([view]), needs_driver, sees_people)
        for start_s, end_s in shared([(event.start_s, event.end_s)], [(first_s, last_s)])
    ]


def is_upside_down(views: Sequence[CabinView]) -> bool:
    """Whether the driver hangs head down for most of the time that they are seen."""
    seen = [view.present("followed") for view in views]
    inverted_s = sum(total_s(shared(own, view.upside_down)) for own, view in zip(seen, views, strict=True))
    return inverted_s > sum(map(total_s, seen)) / 2


def faces_away(views: Sequence[CabinView], learned: str | None) -> bool:
    """Whether the driver looks to the other side of the picture than those that a model `learned` from."""
    view = CabinView.of_all(views)
    seen_s = sum(total_s(each.present("followed")) for each in views)
    return learned is not None and side_faced(view.facing_left_s, view.facing_right_s, seen_s) not in (None, learned)


def driver_region(recording: Recording, view: CabinView, seating: Seating) -> Region | None:
    """Return the driver's side of the decoded picture, if a chunk followed a passenger while the driver was there."""
    driver, info = seating.driver, recording.info
    if driver is None or Pose.name not in recording.keys or (info.width, info.height) == UNKNOWN_FRAME_SIZE:
        return None
    chunks = {occupant.chunk for occupant in seating.occupants(view, [driver])}
    passengers = seating.occupants(view, seating.passengers)
    if not any(each.role == "followed" and each.chunk in chunks for each in passengers):
        return None
    region = list(recording.camera.decoded_region or (0.0, 0.0, 1.0, 1.0))
    for seat in seating.passengers:
        axis = int(abs(seat.y - driver.y) > abs(seat.x - driver.x))
        own, other = ((each.x * info.height / info.width, each.y)[axis] for each in (driver, seat))
        # Rounded, so that more footage of the same seats finds its probabilities in the store.
        middle = min(max(round((own + other) / 2, 2), region[axis] + 0.01), region[axis + 2] - 0.01)
        region[axis + 2 * (own < other)] = middle
    return region[0], region[1], region[2], region[3]


def unjudged_events(
    recording: Recording, view: CabinView, seating: Seating, needs_driver: bool, sees_people: bool = True
) -> list[Event]:
    """Return the time in which the model's answer does not stand. Where several reasons meet, the first counts."""
    whole = [(0.0, recording.info.duration_s)]
    passengers = seating.occupants(view, seating.passengers)
    others = [each for each in view.occupants if each not in passengers]
    seen = joined((each for one in others for each in one.present), LEAST_ABSENCE_S) if sees_people else whole
    reasons: list[tuple[str, str | None, Intervals]] = [
        (UNCERTAIN, FROZEN, shared(lasting(view.still, LEAST_FROZEN_S), seen)),
        (UNCERTAIN, UPSIDE_DOWN, shared(view.upside_down, seen)),
        (UNCERTAIN, SIDEWAYS, shared(view.sideways, seen)),
        (NO_DRIVER, PASSENGER, lasting(without(stays(passengers), seen), LEAST_ABSENCE_S)),
        (UNCERTAIN, TWO_PEOPLE, _contested(view, seating, follows_one=Pose.name in recording.keys)),
        # A model that needs a driver sees an empty seat for itself.
        (NO_DRIVER, None, [] if needs_driver else lasting(without(whole, seen), LEAST_ABSENCE_S) if seen else whole),
    ]
    events, free = [], whole
    for action, note, intervals in reasons:
        events += [Event(start_s, end_s, action, note=note) for start_s, end_s in shared(free, intervals)]
        free = without(free, intervals)
    return sorted(events, key=lambda event: event.start_s)


def hide_steps(steps: pa.Table, unjudged: Sequence[Event]) -> pa.Table:
    """Return stored steps as if nobody had been there in the unjudged time."""
    if not unjudged:
        return steps
    centres_s = (steps["start_s"].to_numpy() + steps["end_s"].to_numpy()) / 2
    is_hidden = holds(joined((event.start_s, event.end_s) for event in unjudged), centres_s)
    for name in "whole", "short":
        rows = rows_column(np.where(is_hidden[:, None], 0, column_rows(steps[name])))
        steps = steps.set_column(steps.column_names.index(name), name, rows.cast(steps[name].type))
    return steps


def overlaid(events: Sequence[Event], unjudged: Sequence[Event], sliver_s: float) -> list[Event]:
    """Return a recording's events with `unjudged` in their place.

    Steps there were hidden from the model whole, so up to `sliver_s` of `no_driver` beside one belongs to it.
    """
    if not unjudged:
        return list(events)
    covered = joined((event.start_s, event.end_s) for event in unjudged)
    rest = [
        replace(event, start_s=start_s, end_s=end_s)
        for event in events
        for start_s, end_s in without([(event.start_s, event.end_s)], covered)
    ]
    kept = [event for event in rest if event.duration_s > (sliver_s if event.action == NO_DRIVER else 0)]
    result: list[Event] = []
    for event in sorted([*kept, *unjudged], key=lambda event: event.start_s):
        if not (
            result and event.action == NO_DRIVER and (result[-1].action, result[-1].note) == (NO_DRIVER, event.note)
        ):
            result.append(event)
    edges_s = [events[0].start_s, *(event.start_s for event in result[1:]), events[-1].end_s]
    return [replace(event, start_s=edges_s[n], end_s=edges_s[n + 1]) for n, event in enumerate(result)]


def _contested(view: CabinView, seating: Seating, follows_one: bool) -> Intervals:
    """Return when the person who is judged may not be the driver."""
    passengers = seating.occupants(view, seating.passengers)
    doubted = seating.occupants(view, seating.doubted)
    rivals = [each for each in view.occupants if each.role == "rival" and each not in passengers]
    if not follows_one:  # Such a model judges the whole picture, so it is enough that the driver is in it.
        return stays([] if seating.driver else [*rivals, *doubted])
    return stays([*rivals, *doubted, *(each for each in passengers if each.role == "followed")])


def _read_views(
    job: Job, inventory: Inventory, watcher: CabinWatcher, paths: Mapping[str, Recording]
) -> dict[str, CabinView]:
    """Look at the chunks that have no view yet. A recording that fails moves to the inventory's failures."""

    def sound() -> list[Recording]:
        return [recording for path, recording in paths.items() if path in inventory.recordings]

    files = [(chunk, watcher.view_file(chunk)) for recording in sound() for chunk in recording.chunks]
    present = job.store.present({file for _, file in files})
    pending = [chunk for chunk, file in files if file not in present]
    work_on_chunks(job, inventory, "Watching the cabin", watcher, pending)
    types = Recording, CabinView
    stage = Stage("Checking cameras", "recording", watcher.view_of, types, lambda r: len(r.chunks) / CHUNKS_PER_TASK)
    views = {}
    for recording, outcome in job.map(stage, sound()):
        if isinstance(outcome, Failed):
            inventory.fail(recording.source.path, outcome.reason)
        else:
            views[recording.source.path] = outcome
    return views


def turned_region(region: Region) -> Region:
    left, top, right, bottom = region
    return 1 - right, 1 - bottom, 1 - left, 1 - top


def turned_over(job: Job, recording: Recording) -> Recording:
    """Return it as if its file said that it is upside down. A driver region turns with the picture."""
    info, camera = half_turned(recording.info), recording.camera
    if camera.driver_region:
        camera = camera.model_copy(update={"driver_region": turned_region(camera.driver_region)})
    return replace(recording, camera=camera, info=info, keys=_keys_after(TURNED, job, recording))


def _mirrored(job: Job, recording: Recording) -> Recording:
    camera = recording.camera.model_copy(update={"mirror": not recording.camera.mirror})
    return replace(recording, camera=camera, keys=_keys_after(MIRRORED, job, recording))


def _keys_after(change: str, job: Job, recording: Recording) -> dict[str, str]:
    identities = {feature: {"change": change, "of": key} for feature, key in recording.keys.items()}
    for feature, identity in identities.items():
        write_json(job.store.file(feature, make_key(identity), "settings.json"), identity)
    return {feature: make_key(identity) for feature, identity in identities.items()}


def _within(recording: Recording, decoded_region: Region) -> Recording:
    # Mirroring is its own inverse, so this gives the region in the picture as recorded.
    region = recording.camera.model_copy(update={"driver_region": decoded_region}).decoded_region
    camera = recording.camera.model_copy(update={"driver_region": region})
    return replace(recording, camera=camera, keys={name: make_key(key, region) for name, key in recording.keys.items()})
