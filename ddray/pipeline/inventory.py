"""Finding out what a job's inputs hold, reading only those that the store's index does not know."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from ddray.data.dataset import Dataset, Entry
from ddray.data.formats import write_json
from ddray.data.index import Identity, add_to_index, index_key, look_up
from ddray.data.problems import content_problems
from ddray.data.recording import Recording, Span
from ddray.data.run import Failure
from ddray.errors import InputError
from ddray.pipeline import child_process
from ddray.pipeline.job import Job
from ddray.pipeline.sharing import require_shared
from ddray.pipeline.stage import Failed, Stage, run_stage
from ddray.settings.extraction import Camera
from ddray.settings.job import matches
from ddray.steps.identify import Identifier
from ddray.steps.recipe import Recipe, can_use_gpu, make_recipe
from ddray.video.source import Source

log = logging.getLogger(__name__)

INDEX_ROWS_PER_FILE = 2000
SAVE_INDEX_EVERY_S = 60
BYTES_PER_TASK = 500e6
FILES_PER_TASK = 100
MOST_BYTES_WITHOUT_RAY = 200e6
MOST_WARNINGS = 50


@dataclass
class Inventory:
    """Each source of a data set, by path, is in `recordings` or in `failures`."""

    dataset: Dataset
    recipe: Recipe
    recordings: dict[str, Recording]
    failures: dict[str, str]
    refused: dict[str, str] = field(default_factory=dict)
    """Why some entries, by name, fail while their recording is sound."""

    def fail(self, path: str, reason: str) -> None:
        self.recordings.pop(path, None)
        self.failures.setdefault(path, reason)

    @property
    def clips(self) -> list[tuple[Entry, Span]]:
        usable = (entry for entry in self.dataset.entries if not self._reason(entry))
        return [(entry, self.recordings[entry.source.path].span(entry.start_s, entry.end_s)) for entry in usable]

    @property
    def failed_entries(self) -> list[Failure]:
        return [Failure(input=entry.name, reason=why) for entry in self.dataset.entries if (why := self._reason(entry))]

    def _reason(self, entry: Entry) -> str | None:
        return self.refused.get(entry.name) or self.failures.get(entry.source.path)

    @property
    def warnings(self) -> list[str]:
        return [f"{path}: {found.info.warning}" for path, found in self.recordings.items() if found.info.warning]

    @property
    def problems(self) -> list[str]:
        """What makes the data set unusable, now that its content is known."""
        content_ids = {path: recording.content_id for path, recording in self.recordings.items()}
        infos = {path: recording.info for path, recording in self.recordings.items()}
        return content_problems(self.dataset, content_ids, infos)


def refuse(problems: Sequence[str]) -> None:
    if problems:
        raise InputError("\n".join(problems))


def take_inventory(job: Job, dataset: Dataset, features: Iterable[str]) -> Inventory:
    settings, sources, wanted = job.settings, dataset.sources, list(features)
    for group in settings.cameras:
        if not any(matches(group, source.path) for source in sources):
            log.warning('The camera settings for "%s" match no input.', group.files)
    readable = [source for source in sources if source.path not in dataset.unreadable]
    require_shared(job.cluster, f"the input {dataset.path}", [(each.parts or [each.path])[0] for each in readable])
    # Several inputs that are to be decoded need a cluster anyway.
    is_light = (len(readable) <= 1 or not wanted) and sum(source.size for source in readable) < MOST_BYTES_WITHOUT_RAY
    if is_light and not job.cluster.is_running:
        child_process.start_early()
    on_gpu = any(can_use_gpu(feature, settings) for feature in wanted) and job.cluster.gpus_per_worker > 0
    recipe = make_recipe(settings, wanted, sources, on_gpu)

    @cache
    def shared(camera: Camera, from_json: bool) -> tuple[Camera, dict[str, str]]:
        keys = recipe.keys(camera, from_json)
        for feature, key in keys.items():
            write_json(job.store.file(feature, key, "settings.json"), recipe.how(feature, camera, from_json))
        return camera, keys

    inventory = Inventory(dataset, recipe, {}, dict(dataset.unreadable))
    with job.timing("reading"):
        for source, identity in _identify(job, readable, is_light and not job.cluster.is_running):
            if isinstance(identity, Failed):
                inventory.fail(source.path, identity.reason)
            else:
                camera, keys = shared(settings.camera_for(source.path), source.kind == "openpose")
                inventory.recordings[source.path] = Recording(source, camera, identity.content_id, identity.info, keys)
    if wanted:  # `ddray check` has them among its results.
        _warn([*dataset.notes, *inventory.warnings])
    return inventory


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings[:MOST_WARNINGS]:
        log.warning("%s", warning)
    if len(warnings) > MOST_WARNINGS:
        log.warning("Warnings like these that are not shown: %d.", len(warnings) - MOST_WARNINGS)


def _identify(job: Job, sources: Sequence[Source], without_ray: bool) -> list[tuple[Source, Identity | Failed]]:
    settings = job.settings
    keys = {each.path: index_key(each, settings.camera_for(each.path), settings.dataset.frame_size) for each in sources}
    known: dict[str, Identity | Failed] = dict(look_up(job.store, set(keys.values())))
    unknown = [source for source in sources if keys[source.path] not in known]
    stage = Stage[Source, Identity]("Reading", "file", partial(Identifier, settings), _cost, opens_videos=True)
    unsaved: dict[str, Identity] = {}
    saved_at = time.monotonic()
    try:
        for source, identity in run_stage(job.cluster, stage, unknown, without_ray):
            known[keys[source.path]] = identity
            if isinstance(identity, Identity):
                unsaved[keys[source.path]] = identity
            if len(unsaved) >= INDEX_ROWS_PER_FILE or time.monotonic() - saved_at > SAVE_INDEX_EVERY_S:
                add_to_index(job.store, unsaved)
                unsaved, saved_at = {}, time.monotonic()
    finally:
        add_to_index(job.store, unsaved)
    return [(source, known[keys[source.path]]) for source in sources]


def _cost(source: Source) -> float:
    return source.size / BYTES_PER_TASK + 1 / FILES_PER_TASK
