"""`ddray detect`."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Unpack

import pyarrow.compute as pc

from ddray import storage
from ddray.commands.options import JobOptions, input_files, settings_for_model, settings_from
from ddray.datasets.dataset import Dataset, Failure
from ddray.datasets.footage import Footage, read_footage
from ddray.datasets.forms import read_truth
from ddray.datasets.problems import content_problems
from ddray.datasets.roster import Roster, read_roster
from ddray.detection.actions import ActionRules
from ddray.detection.cameras import Provenance, group_cameras
from ddray.detection.events import Event
from ddray.detection.finder import EventFinder, FoundTrip, find_events
from ddray.detection.folder import DETECTION_FILES, Detection, News, save, write_probabilities
from ddray.detection.history import EVENTS, INCOMPLETE, VIDEOS, DetectionInfo, History, TripRecord, VideoRow, model_name
from ddray.detection.kept import discard_kept, further_features
from ddray.detection.labels import normal_labels
from ddray.detection.ledger import DETECTION, Generation, Overtaken, next_generation, open_history
from ddray.detection.lenses import road_facing
from ddray.detection.night import Night, extraction_of, listed_in
from ddray.detection.pointers import leave_pointer
from ddray.detection.saved_clips import unused_clips_removed, with_new_clips
from ddray.detection.scores import score_events, true_spans, truth_notes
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
from ddray.wording import counted, some_of

log = logging.getLogger(__name__)

VERSION = 1
"""Raise it when all footage is to be scored again."""
SYNTHETIC = "The model was trained on synthetic data. Its events say nothing about real drivers."
NO_POSE = "detect.check_seat is off and the model needs no pose, so an empty seat may count as normal or distracted."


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
    footage = read_footage(input, given.dataset, [out, given.store or default_store()])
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
    _refuse_unrelated(labelled, footage.dataset)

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


@dataclass(frozen=True)
class _Run:
    job: Job
    footage: Footage
    truth: Dataset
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

        unsettled, outdated = set(night.unsettled()), night.outdated()
        inventory = self._inventory(
            unsettled | {each.source.path for each in self.truth.entries if each.action}, outdated
        )
        spans = self._true_spans(inventory, history)
        night.sort_out({path: each for path, each in inventory.recordings.items() if path in unsettled})
        inventory.recordings = {path: inventory.recordings[path] for path in sorted(night.wanted)}
        skipped = self._skip_road_facing(night, inventory)
        new = {night.provenances[path].video for path in night.wanted}
        self._add_known(night, inventory, outdated)

        provenances, trips = night.placed(inventory.recordings), []
        cameras, read = group_cameras(inventory.recordings, provenances), list(inventory.recordings.values())
        for found in find_events(job, inventory, self.model, cameras, night.wanted):
            trips.append(self._recorded(night, found, provenances))
        failures = self._failures(night, inventory, unsettled)
        if not trips and failures and self.out.overwrite and generation.before.info:
            self.out.refuse_nothing(map(str, failures))

        history = night.rostered(history.with_changes(night.changes).with_trips([*trips, *skipped]))
        news = self._news(night, new, trips, skipped)
        info = self._info(night, history, inventory, news, spans, failures)
        history = with_new_clips(job, self.out.path, replace(history, info=info), news, night.listed)
        leave_pointer(job, self.out.path, self.model, info.key)
        with unused_clips_removed(self.out.path, history):
            detection = save(generation, history, timeline_page, news)
        for note in info.notes:
            if note not in (*dataset.notes, *inventory.warnings):
                log.warning("%s", note)
        if not fleet.keep_features:
            discard_kept(job.store, [*read, *inventory.recordings.values()])
        return detection

    def continued(self, history: History) -> History:
        """Return what the run adds to. Only `--overwrite` with a wholly other input starts afresh."""
        dataset = self.footage.dataset
        listed = dataset.entries
        if history.info is None:
            DETECTION.refuse_foreign(self.out)
            if not listed:
                reasons = [f"{name}: {reason}" for name, reason in self.footage.missing.items()]
                raise InputError("\n".join([*reasons, *dataset.notes, f'"{dataset.path}" holds no clips.']))
        elif self.out.overwrite and listed and history.info.input != dataset.path:
            paths, names = (each.source.path for each in listed), (each.listed_path for each in listed)
            if not (history.rows("path", paths) or history.rows("video", names)):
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

    def _add_known(self, night: Night, inventory: Inventory, outdated: Sequence[VideoRow]) -> None:
        """Add videos of the history that are scored again, that share a trip with a new one, or that help to judge."""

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
        add(night.joined_videos(inventory.recordings), is_wanted=True)
        add(night.earlier_videos(), is_wanted=False)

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

    def _failures(self, night: Night, inventory: Inventory, unsettled: Collection[str]) -> list[Failure]:
        """A listed file that is gone has not failed if the history holds it."""
        missing = self.footage.missing
        held = {row["video"] for row in night.history.rows("video", missing)}
        reasons = {night.listed[path].name: why for path, why in inventory.failures.items() if path in unsettled}
        reasons |= {name: why for name, why in missing.items() if name not in held and not night.history.forgot(name)}
        return [Failure(input=name, reason=why) for name, why in sorted(reasons.items())]

    def _news(self, night: Night, new: set[str], trips: Sequence[TripRecord], skipped: Sequence[TripRecord]) -> News:
        rows = {row["video"]: row for trip in trips for row in trip.videos}
        before = {row["video"]: row for row in night.history.rows("video", rows)}
        return News(
            added=sorted(rows.keys() - before.keys()),
            redone=sorted(name for name, row in before.items() if name in new or row["basis"] != rows[name]["basis"]),
            incomplete=sorted(name for name, row in rows.items() if name in new and row["status"] == INCOMPLETE),
            road_facing=sorted(trip.videos[0]["video"] for trip in skipped),
        )

    def _true_spans(self, inventory: Inventory, history: History) -> dict[str, list[Event]]:
        """Return them by path. Raise if the history holds scores against others."""
        truth, infos = self.truth, {path: each.info for path, each in inventory.recordings.items()}
        refuse(
            content_problems(replace(truth, entries=tuple(each for each in truth.entries if each.action)), {}, infos)
        )
        durations_s = {path: info.duration_s for path, info in infos.items()}
        spans = true_spans(
            truth, durations_s, [*self.actions.normals, *self.actions.severities], self.actions.normals[0]
        )
        if history.info and history.info.scores:
            paths = {entry.listed_path: entry.source.path for entry in self.footage.dataset.entries}
            earlier = [(name, key) for name, key in history.info.truth_keys.items() if name in paths]
            if others := [name for name, key in earlier if key != _truth_key(spans.get(paths[name], []))]:
                self.out.refuse_to_replace(
                    f"scores against other true spans of {some_of(others)} than this --truth gives"
                )
        return spans

    def _info(
        self,
        night: Night,
        history: History,
        inventory: Inventory,
        news: News,
        spans: Mapping[str, list[Event]],
        failures: list[Failure],
    ) -> DetectionInfo:
        model, settings, normals, earlier = self.model, self.job.settings, self.actions.normals, history.info
        rows = history.rows("path", spans)
        spans = {row["path"]: spans[row["path"]] for row in rows}
        in_use, severities = set(pc.unique(history.events["action"]).to_pylist()), dict(self.actions.severities)
        # The actions of earlier models stay known for as long as their events do.
        others = in_use - {*normals, *severities} if earlier else set()
        severities |= {name: value for name, value in earlier.severities.items() if name in others} if earlier else {}
        pairs = [_truth_and_events(trip, spans) for trip in history.trips({row["trip"] for row in rows})]
        actions = [*normals, *self.actions.severities]
        notes = [SYNTHETIC] if model.info.synthetic else []
        notes += truth_notes(self.truth, spans, actions, model.info.performers)
        notes += [] if model.model.needs_driver or settings.detect.check_seat else [NO_POSE]
        notes += [note for note in self.truth.notes if note not in self.footage.dataset.notes]
        scores = score_events(pairs, *normals) if pairs else None
        truth_keys = {row["video"]: _truth_key(spans[row["path"]]) for row in rows}
        if earlier and not pairs and earlier.key == night.key and not self.out.overwrite:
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
            notes=[*notes, *self._notes(night, history, news), *self.footage.dataset.notes, *inventory.warnings],
        )

    def _notes(self, night: Night, history: History, news: News) -> list[str]:
        dataset, notes = self.footage.dataset, []
        if self.truth is dataset and not dataset.actions and any(it.name != it.listed_path for it in dataset.entries):
            notes.append("The listed spans have no actions, and are not used: detection reads whole recordings.")
        unnamed = [row["video"] for row in history.rows("video", news.added) if self.roster and not row["performer"]]
        findings = {
            "Incomplete, so scored only as far as they go, and done again when they have grown": news.incomplete,
            "Incomplete now, so they keep the events that they had when they were whole": night.cut_short,
            "Skipped, as their camera faces the road (fleet.skip_road_facing)": news.road_facing,
            "Skipped, as each is a copy of another video of its camera and time": night.copies,
            "Not listed in the folder's manifest, and read all the same": [
                name for name in self.footage.unlisted if not history.forgot(name)
            ],
            "Not covered by the roster, so they have no driver": unnamed,
        }
        notes += [f"{finding}: {some_of(names)}." for finding, names in findings.items() if names]
        if older := pc.sum(history.is_from_earlier_model(night.key), min_count=0).as_py():
            notes.append(
                f"The events of {counted(older, 'video')} are those of an earlier model or setting, which the column "
                "`model` names. Their footage and the features that this model needs are gone."
            )
        return notes


def _truth_key(spans: Sequence[Event]) -> str:
    return make_key(sorted(astuple(span)[:4] for span in spans))


def _truth_and_events(trip: TripRecord, spans: Mapping[str, list[Event]]) -> tuple[list[Event], list[Event]]:
    """Return both in the trip's time."""
    shifts_s = ((row, edge_s - row["skip_s"]) for row, edge_s in zip(trip.videos, trip.edges_s, strict=False))
    truth = [
        replace(span, start_s=span.start_s + shift_s, end_s=span.end_s + shift_s)
        for row, shift_s in shifts_s
        for span in spans.get(row["path"], ())
    ]
    return truth, trip.events


def _refuse_unrelated(truth: Dataset, dataset: Dataset) -> None:
    paths = {source.path for source in dataset.sources} if truth is not dataset else set()
    if truth is not dataset and not any(entry.action and entry.source.path in paths for entry in truth.entries):
        raise InputError(
            f"{truth.path} gives an action for none of the recordings in {dataset.path}. "
            "List their true spans with the columns path, action, start_s and end_s."
        )
