"""`ddray detect`."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import pyarrow.compute as pc

from ddray import storage
from ddray.commands.options import JobOptions, input_files, settings_for_model, settings_from
from ddray.datasets.dataset import Dataset, Failure
from ddray.datasets.footage import Footage, read_footage
from ddray.datasets.forms import read_truth
from ddray.datasets.roster import Roster, read_roster
from ddray.datasets.table import TABLE_EXTENSIONS
from ddray.detection.account import failures_of, news_of, notes_of
from ddray.detection.actions import ActionRules
from ddray.detection.cameras import Provenance, group_cameras
from ddray.detection.finder import EventFinder, FoundTrip, find_events
from ddray.detection.folder import DETECTION_FILES, Detection, News, save, write_probabilities
from ddray.detection.history import EVENTS, VIDEOS, DetectionInfo, History, TripRecord, VideoRow, model_name
from ddray.detection.kept import discard_kept, further_features
from ddray.detection.labels import normal_labels
from ddray.detection.ledger import DETECTION, Generation, Overtaken, next_generation, open_history
from ddray.detection.lenses import road_facing
from ddray.detection.listed import listed_in
from ddray.detection.night import Night, extraction_of
from ddray.detection.pointers import leave_pointer
from ddray.detection.saved_clips import unused_clips_removed, with_new_clips
from ddray.detection.truth import Truth, refuse_unrelated
from ddray.detection.windows import model_key, needing_no_footage
from ddray.errors import InputError, refuse
from ddray.extractors.inventory import Inventory, recall
from ddray.keys import make_key
from ddray.models.loading import load_model
from ddray.models.prediction import inventory_for_model
from ddray.models.saved import TrainedModel
from ddray.report.timeline_page import timeline_page
from ddray.runtime.job import Job, run_job
from ddray.settings import default_store
from ddray.storage import PathLike
from ddray.storage.output import Output
from ddray.video.source import Source
from ddray.wording import some_of

log = logging.getLogger(__name__)

VERSION = 1
"""Raise it when all footage is to be scored again."""
SYNTHETIC = "The model was trained on synthetic data. Its events say nothing about real drivers."
NO_POSE = "detect.check_seat is off and the model needs no pose, so an empty seat may count as normal or distracted."
UNUSED_SPANS = "The listed spans have no actions, and are not used: detection reads whole recordings."


def detect(
    model: PathLike,
    input: PathLike,
    out: PathLike,
    *,
    normal: str | Sequence[str] | None = None,
    normal_share: float | None = None,
    roster: PathLike | None = None,
    clips: int | None = None,
    truth: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Detection:
    """Find timed events in whole recordings, and add them to the history in the folder `out`.

    They are scored against the true spans in `truth`, or else against those that `input` lists.

    Args:
        model: A folder made by `train`, or `"pretrained"`, which needs no labels.
        input: A video, a folder of videos or OpenPose files, or a data set.
        out: The folder. New and changed videos are added to it, and those that are gone keep their events.
        normal: The labels of normal driving, if their names do not tell.
        normal_share: How much of the driving is expected to be normal, such as 0.9.
        roster: A table of who drove which vehicle when. By default, `roster.csv` in the input's folder.
        clips: How many of the worst new events to cut out as short videos, which show faces. By default none.
        truth: A manifest of true spans.
        overwrite: Whether every video is scored again, and other scores or another input's result are replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    given = settings_from(options, fleet={"clips": clips})
    # The inputs come before the model, which may take a long download.
    footage = read_footage(input, given.dataset, [out, given.store or default_store()], _has_expired(input, out))
    labelled = read_truth(truth, given.dataset) if truth else footage.dataset
    refuse(footage.dataset.problems or labelled.problems)
    rosters = [storage.absolute(path) for path in [roster or given.fleet.roster or footage.roster] if path]
    drivers = read_roster(rosters[0], given.fleet.time_zone) if rosters else None
    trained = load_model(model, given)
    asked = {"detect": {"normal": normal, "normal_share": normal_share}, "fleet": {"clips": clips}}
    settings = settings_for_model(trained, options, **asked)
    normal_labels(trained.info.labels, settings.detect.normal)
    actions = EventFinder.make(trained, settings.detect).actions
    inputs = [*input_files(options, footage.dataset, labelled, model=trained), *rosters]
    output = Output.claim(out, overwrite, inputs, DETECTION_FILES)
    refuse_unrelated(labelled, footage.dataset)

    def work(job: Job) -> Detection:
        run = _Run(job, footage, labelled, drivers, trained, actions, output)
        while True:
            before = open_history(output.path)
            history = run.continued(before)
            try:
                with next_generation(output.path, before) as new:
                    return run.add_to(history, new)
            except Overtaken:
                log.warning("Another job has added to %s. This one's work is added to that.", output.path)

    return run_job(settings, work, output)


def _has_expired(input: PathLike, out: PathLike) -> bool:
    """Whether the history's input is a prefix on S3, which vanishes with its last file."""
    path = storage.absolute(input)
    if not storage.is_remote(path) or storage.exists(path):
        return False
    info = open_history(storage.absolute(out)).info
    return info is not None and info.input == path and not path.lower().endswith(TABLE_EXTENSIONS)


def _outlives_footage(history: History) -> bool:
    """Format 1 did not say where its videos lie."""
    paths = history.videos["path"].filter(history.videos["content_id"].is_valid()).to_pylist()
    return not all(path and storage.exists(path) for path in paths)


@dataclass(frozen=True)
class _Run:
    job: Job
    footage: Footage
    labelled: Dataset
    """It may be the footage's own data set."""
    roster: Roster | None
    model: TrainedModel
    actions: ActionRules
    out: Output

    def add_to(self, history: History, generation: Generation) -> Detection:
        job, dataset, fleet = self.job, self.footage.dataset, self.job.settings.fleet
        night = Night(
            history, listed_in(dataset), job.settings, self._key(), self.roster, redoes_all=self.out.overwrite
        )

        if changed := self._changed_settings(history):
            log.warning("Footage is scored again, as these settings differ from the last run's: %s.", some_of(changed))
        unsettled, outdated = set(night.unsettled()), night.outdated()
        inventory = self._inventory(
            unsettled | {each.source.path for each in self.labelled.entries if each.action}, outdated
        )
        truth = Truth.of(self.labelled, inventory.recordings, self.actions)
        if others := truth.contradicted(history, dataset):
            self.out.refuse_to_replace(f"scores against other true spans of {some_of(others)} than this --truth gives")
        night.sort_out({path: each for path, each in inventory.recordings.items() if path in unsettled})
        inventory.recordings = {path: inventory.recordings[path] for path in sorted(night.wanted)}
        skipped = self._skip_road_facing(night, inventory)
        new = {night.provenances[path].video for path in night.wanted}
        due = self._add_known(night, inventory, outdated)

        provenances, trips = night.placed(inventory.recordings), []
        cameras, read = group_cameras(inventory.recordings, provenances), list(inventory.recordings.values())
        for found in find_events(job, inventory, self.model, cameras, due):
            trips.append(self._recorded(night, found, provenances))
        unread = {path: reason for path, reason in inventory.failures.items() if path in unsettled}
        failures = failures_of(night, self.footage, unread)
        if not trips and failures and self.out.overwrite and generation.before.info:
            self.out.refuse_nothing(map(str, failures))

        history = night.history_with(trips, skipped)
        news = news_of(night, new, trips, skipped)
        info = self._info(night, history, inventory, news, truth, failures)
        history = with_new_clips(job, self.out.path, replace(history, info=info), news, night.listed)
        leave_pointer(job, self.out.path, self.model, info.key)
        with unused_clips_removed(self.out.path, history):
            detection = save(generation, history, timeline_page, news)
        for note in info.notes:
            if note not in (*dataset.notes, *inventory.warnings):
                log.warning("%s", note)
        if not fleet.keep_features:
            discard_kept(job.store, self.model, [*read, *inventory.recordings.values()])
        return detection

    def continued(self, history: History) -> History:
        """Return what the run adds to. `--overwrite` with a wholly other input drops what can be found again."""
        dataset = self.footage.dataset
        listed = dataset.entries
        if history.info is None:
            DETECTION.refuse_foreign(self.out)
            if not listed:
                reasons = [f"{name}: {reason}" for name, reason in self.footage.missing.items()]
                raise InputError("\n".join([*reasons, *dataset.notes, f'"{dataset.path}" holds no clips.']))
        elif self.out.overwrite and listed and history.info.input != dataset.path:
            paths, names = (each.source.path for each in listed), (each.listed_path for each in listed)
            if not (history.rows("path", paths) or history.rows("video", names) or _outlives_footage(history)):
                return replace(history, info=None, videos=VIDEOS.empty_table(), events=EVENTS.empty_table())
        return history

    def _used_settings(self) -> dict[str, Any]:
        """Those that decide events. What ddray 0.1 did not have is named only where it is set, so its keys hold."""
        actions, has_segments = self.actions, self.model.experiment.classifies_movements
        used = self.job.settings.model_dump(mode="json", include={"detect", "segment"} if has_segments else {"detect"})
        own = used["detect"]
        own["normal"] = actions.normals[0]
        del own["actions"]
        if own["check_seat"]:
            del own["check_seat"]
        if actions.ignored or actions.least_confidences:
            own["actions"] = {"ignored": actions.ignored, "min_confidence": actions.least_confidences}
        return used

    def _changed_settings(self, history: History) -> list[str]:
        """A nightly command that lacks its --config would otherwise undo a fleet's settings unnoticed."""
        if not (history.info and history.info.extraction and history.info.model == self.model.path):
            return []
        earlier, now = (
            {f"{section}.{name}": value for section, own in used.items() for name, value in own.items()} | extraction
            for used, extraction in (
                (history.info.settings, history.info.extraction),
                (self._used_settings(), extraction_of(self.job.settings)),
            )
        )
        return [name for name in earlier | now if earlier.get(name) != now.get(name)]

    def _key(self) -> str:
        info = self.model.info
        return make_key(VERSION, model_key(self.model), info.clip_s, info.label_shares, self._used_settings())

    @property
    def _model_name(self) -> str:
        return model_name("pretrained" if self.model.is_pretrained else self.model.path, self._key())

    def _inventory(self, paths: Collection[str], later: Sequence[VideoRow] = ()) -> Inventory:
        dataset = self.footage.dataset
        part = replace(
            dataset,
            entries=tuple(entry for entry in dataset.entries if entry.source.path in paths),
            unreadable={path: reason for path, reason in dataset.unreadable.items() if path in paths},
        )
        also = further_features(self.model, self.job.settings)
        return inventory_for_model(self.job, part, self.model, also, [Source(row["path"], 0, "") for row in later[:1]])

    def _skip_road_facing(self, night: Night, inventory: Inventory) -> list[TripRecord]:
        """Only a camera in which no driver was ever judged is looked at."""
        videos, by_camera = night.history.videos, defaultdict(list)
        judged = set(pc.unique(videos["camera"].filter(pc.greater(videos["judged_s"], 0))).to_pylist())
        for path, recording in inventory.recordings.items():
            if self.job.settings.fleet.skip_road_facing and night.provenances[path].camera not in judged:
                by_camera[night.provenances[path].camera].append(recording)
        skipped = []
        for camera in sorted(road_facing(self.job, inventory, by_camera)) if by_camera else ():
            for recording in by_camera[camera]:
                path = recording.source.path
                night.wanted.discard(path)
                inventory.recordings.pop(path, None)
                skipped.append(TripRecord([night.row(recording, night.provenances[path], self._model_name, None)], []))
        night.wanted &= inventory.recordings.keys()
        return skipped

    def _add_known(self, night: Night, inventory: Inventory, outdated: Sequence[VideoRow]) -> set[str]:
        """Add videos of the history that are scored again, that may share a trip with those, or that help to judge.

        Return the paths whose trips are due. A trip that merely lies next to one of them is finished.
        """

        def add(rows: Sequence[VideoRow], is_wanted: bool) -> None:
            sources = night.add_known(rows, is_wanted)
            known = recall(self.job, inventory.plan, list(sources.values()))
            there = {path for path in sources if path in night.listed and night.listed[path].source == sources[path]}
            gone = [recording for path, recording in known.items() if path not in there]
            inventory.recordings |= needing_no_footage(self.job, inventory, self.model, gone)
            inventory.recordings |= {path: known[path] for path in there & known.keys()}
            if is_wanted and (unknown := there - known.keys()):
                inventory.recordings |= self._inventory(unknown).recordings
            night.wanted &= inventory.recordings.keys()

        add(outdated, is_wanted=True)
        due = set(night.wanted)
        add(night.joined_videos(inventory.recordings), is_wanted=True)
        add(night.earlier_videos(), is_wanted=False)
        return due

    def _recorded(self, night: Night, found: FoundTrip, provenances: Mapping[str, Provenance]) -> TripRecord:
        """Write the probabilities of a trip's videos, and return what the history gets."""
        trip, rows = found.trip, []
        edges_s, offsets_s = trip.edges_s, trip.offsets_s
        for place, (recording, health) in enumerate(zip(trip.recordings, found.health, strict=True)):
            row = night.row(recording, provenances[recording.source.path], self._model_name, health)
            windows = found.found.windows.within(edges_s[place], edges_s[place + 1], -offsets_s[place])
            key = make_key(row["video"], row["content_id"], row["basis"], windows.digest())
            write_probabilities(self.out.path, row["video"], key, windows, self.model.info.labels)
            rows.append(row | {"key": key, "skip_s": trip.skips_s[place]})
        return TripRecord(rows, found.found.events)

    def _info(
        self, night: Night, history: History, inventory: Inventory, news: News, truth: Truth, failures: list[Failure]
    ) -> DetectionInfo:
        model, settings, normals, earlier = self.model, self.job.settings, self.actions.normals, history.info
        in_use, severities = set(pc.unique(history.events["action"]).to_pylist()), dict(self.actions.severities)
        # The actions of earlier models stay known for as long as their events do.
        others = in_use - {*normals, *severities} if earlier else set()
        severities |= {name: value for name, value in earlier.severities.items() if name in others} if earlier else {}
        notes = [*self._notes(history, truth), *notes_of(night, self.footage, history, news)]
        scores, truth_keys = truth.scores(history), truth.keys(history)
        if earlier and not scores and earlier.key == night.key and not self.out.overwrite:
            scores, truth_keys = earlier.scores, earlier.truth_keys  # Their videos are not in this input.
        return DetectionInfo(
            key=night.key,
            basis=night.basis,
            model=model.path,
            model_name=self._model_name,
            experiment=model.info.experiment,
            labels=model.info.labels,
            normal=normals[0],
            normals=[*normals, *(name for name in (earlier.normals if earlier else ()) if name in others)],
            distractions=list(severities),
            severities=severities,
            input=self.footage.dataset.path,
            store=self.job.store.path,
            settings=self._used_settings(),
            extraction=extraction_of(settings),
            inherited_cameras=settings.inherited_cameras,
            frame_rate=settings.dataset.frame_rate,
            origins=dict(inventory.plan.origins) or (earlier.origins if earlier else {}),
            clips=earlier.clips if earlier else [],
            scores=scores,
            truth_keys=truth_keys,
            failures=failures,
            notes=[*notes, *self.footage.dataset.notes, *inventory.warnings],
        )

    def _notes(self, history: History, truth: Truth) -> list[str]:
        """Return those about the model and the true spans."""
        model, dataset = self.model, self.footage.dataset
        notes = [SYNTHETIC] if model.info.synthetic else []
        notes += truth.notes(history, model.info.performers)
        notes += [] if model.model.needs_driver or self.job.settings.detect.check_seat else [NO_POSE]
        notes += [note for note in self.labelled.notes if note not in dataset.notes]
        has_spans = any(entry.name != entry.listed_path for entry in dataset.entries)
        return [*notes, UNUSED_SPANS] if has_spans and self.labelled is dataset and not dataset.actions else notes
