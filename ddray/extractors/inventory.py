"""Finding out what a job's inputs hold, reading only those that the store's index does not know."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from ddray.datasets.dataset import Dataset, Entry, Failure
from ddray.datasets.problems import content_problems, within_recordings
from ddray.extractors.gpu import why_unusable
from ddray.extractors.openpose.json_files import probe_json
from ddray.extractors.plan import ExtractionPlan, extractors_for
from ddray.extractors.protocol import Extractor, NetworkExtractor
from ddray.keys import make_key
from ddray.runtime.isolation import deadline
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.settings import Camera, Settings, matches
from ddray.store.files import write_json
from ddray.store.index import Identity, add_to_index, index_key, look_up
from ddray.store.recording import Chunk, Recording, Span
from ddray.video.probe import probe_and_hash
from ddray.video.source import Source, content_id

log = logging.getLogger(__name__)

INDEX_ROWS_PER_FILE = 2000
SAVE_INDEX_EVERY_S = 60
BYTES_PER_TASK = 200e6
FILES_PER_TASK = 1000
SLOWEST_BYTES_PER_S = 1e6
LONGEST_CLIP_S = 1800
MOST_WARNINGS = 50


@dataclass
class Inventory:
    """Each source of a data set, by path, is in `recordings` or in `failures`."""

    dataset: Dataset
    plan: ExtractionPlan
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
    def chunks(self) -> list[Chunk]:
        return [chunk for recording in self.recordings.values() for chunk in recording.chunks]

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

    def fail_lacking(self, features: Collection[str], reason: str) -> None:
        """Fail the recordings that can give none of `features`."""
        for path in [path for path, each in self.recordings.items() if each.keys.keys().isdisjoint(features)]:
            self.fail(path, reason)

    def refuse_long_clips(self) -> None:
        for entry, span in self.clips:
            if (length_s := span.end_s - span.start_s) > LONGEST_CLIP_S:
                self.refused[entry.name] = (
                    f"a clip may last {LONGEST_CLIP_S // 60} minutes, and this one lasts {length_s / 60:.0f}. "
                    "List spans of it, or use `ddray detect`"
                )


def take_inventory(job: Job, dataset: Dataset, features: Iterable[str], later: Sequence[Source] = ()) -> Inventory:
    """Its plan also suits the sources that the caller may `recall` `later`."""
    settings, kinds = job.settings, extractors_for(features)
    for group in settings.cameras:
        if not any(matches(group, source.path) for source in dataset.sources):
            log.warning('The camera settings for "%s" match no input.', group.files)
    sources = [source for source in dataset.sources if source.path not in dataset.unreadable]
    job.require_shared(f"the input {dataset.path}", [(each.parts or [each.path])[0] for each in sources])
    stage = Stage("Reading", "file", partial(identify, settings), (Source, Identity), _cost, opens_videos=True)
    job.expect(stage, sources, __name__)
    has_pictures = any(each.has_pictures for each in (*sources, *later))
    on_gpu = _features_on_gpu(job, kinds) if has_pictures else []
    plan = ExtractionPlan.make(settings, (kind.name for kind in kinds), has_pictures, on_gpu)

    inventory, recording_of = Inventory(dataset, plan, {}, dict(dataset.unreadable)), _recording_maker(job, plan)
    with job.timing("reading"):
        for source, identity in _identities(job, stage, sources):
            if isinstance(identity, Failed):
                inventory.fail(source.path, identity.reason)
            else:
                inventory.recordings[source.path] = recording_of(source, identity)
    durations_s = {path: recording.info.duration_s for path, recording in inventory.recordings.items()}
    inventory.dataset = within_recordings(dataset, durations_s)
    if kinds:  # `ddray check` has them among its results.
        _warn([*inventory.dataset.notes, *inventory.warnings])
    return inventory


def _recording_maker(job: Job, plan: ExtractionPlan) -> Callable[[Source, Identity], Recording]:
    @cache
    def shared(camera: Camera, has_pictures: bool) -> tuple[Camera, dict[str, str]]:
        identities = plan.identities(camera, has_pictures)
        for feature, identity in identities.items():
            write_json(job.store.file(feature, make_key(identity), "settings.json"), identity)
        return camera, {feature: make_key(identity) for feature, identity in identities.items()}

    def recording_of(source: Source, identity: Identity) -> Recording:
        camera, keys = shared(job.settings.camera_for(source.path), source.has_pictures)
        return Recording(source, camera, identity.content_id, identity.info, keys)

    return recording_of


def recall(job: Job, plan: ExtractionPlan, sources: Sequence[Source]) -> dict[str, Recording]:
    """Return, by path, those that the store's index knows. No file is opened, so they may be gone."""
    keys = _index_keys(job.settings, sources)
    known, recording_of = look_up(job.store, set(keys.values())) if keys else {}, _recording_maker(job, plan)
    return {each.path: recording_of(each, known[keys[each.path]]) for each in sources if keys[each.path] in known}


def _index_keys(settings: Settings, sources: Sequence[Source]) -> dict[str, str]:
    return {each.path: index_key(each, settings.camera_for(each.path), settings.dataset.frame_size) for each in sources}


def _features_on_gpu(job: Job, kinds: Sequence[type[Extractor]]) -> list[str]:
    """It is settled before any work, as it decides their keys. A user's extractor sees to its own runtime."""
    able = [kind for kind in kinds if kind.can_use_gpu(job.settings)]
    networks = [kind.name for kind in able if issubclass(kind, NetworkExtractor)]
    users = [kind.name for kind in able if kind.name not in networks and job.cluster.gpus_per_worker]
    if networks and job.cluster.offers_gpu_workers and job.gpu_workers.start(why_unusable, bool(users)):
        return networks + users
    return users


def identify(settings: Settings, source: Source) -> Identity:
    with deadline(settings.cluster.stall_s + source.size / SLOWEST_BYTES_PER_S + len(source.parts)):
        camera = settings.camera_for(source.path)
        if source.has_pictures:
            info, identifier = probe_and_hash(source, camera)
            return Identity(identifier, info)
        info = probe_json(source, settings.dataset.frame_size, camera)
    return Identity(content_id(source), info)


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings[:MOST_WARNINGS]:
        log.warning("%s", warning)
    if len(warnings) > MOST_WARNINGS:
        log.warning("Warnings like these that are not shown: %d.", len(warnings) - MOST_WARNINGS)


def _identities(
    job: Job, stage: Stage[Source, Identity], sources: Sequence[Source]
) -> list[tuple[Source, Identity | Failed]]:
    keys = _index_keys(job.settings, sources)
    known: dict[str, Identity | Failed] = dict(look_up(job.store, set(keys.values())))
    unknown = [source for source in sources if keys[source.path] not in known]
    unsaved: dict[str, Identity] = {}
    saved_at = time.monotonic()
    try:
        for source, identity in job.map(stage, unknown):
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
