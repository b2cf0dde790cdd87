"""Accuracy on other drivers after a reviewer's first decisions, from the queue and at random.

DDRAY_TEST_DATA=FOLDER python -m benchmarks.labelling WORK [--drivers A,B] [--reviewed N] [--seeds N] [--store DIR]

The true labels stand in for the reviewer. WORK keeps the drives and the detections.
"""

import argparse
import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ddray
from benchmarks.drive_footage import TrueSpan, labelled_clips
from benchmarks.drive_scores import Score
from benchmarks.drives import SET_ASIDE, build_drives, detected
from ddray.commands.options import settings_from
from ddray.datasets.dataset import Entry
from ddray.datasets.forms import read_dataset
from ddray.descriptors.catalogue import Clip, describe
from ddray.detection.history import History
from ddray.detection.ledger import existing_history
from ddray.extractors.extraction import extract_clips
from ddray.extractors.inventory import take_inventory
from ddray.models.experiment import EXPERIMENTS
from ddray.models.protocol import best_labels, classify
from ddray.review.glimpses import LENGTH_S, STEP_S
from ddray.review.moments import Moment, Moments
from ddray.runtime.job import Job, run_job
from ddray.storage.csv_output import csv_bytes
from ddray.store.recording import Span
from ddray.store.store import Store

DECISIONS = (25, 50, 100)
PAGE = 10
"""The queue is asked again after so many decisions."""
FUSION = EXPERIMENTS["fusion"]

type Example = tuple[Clip, str, str]
"""With its action and its driver."""


@dataclass(frozen=True)
class Reviewer:
    """Names what fills most of a moment, and never moves a boundary."""

    truth: Mapping[str, Sequence[TrueSpan]]

    def label(self, video: str, start_s: float, end_s: float) -> Moment:
        seconds: Counter[str] = Counter()
        for span in self.truth[video]:
            seconds[span.action] += max(0, min(end_s, span.end_s) - max(start_s, span.start_s))
        return Moment(video, start_s, end_s, seconds.most_common(1)[0][0])

    def at_random(self, count: int, seed: int) -> list[Moment]:
        """Return moments as long as the queue's, of which none overlap."""
        starts = [
            (video, float(start_s))
            for video, spans in self.truth.items()
            for start_s in np.arange(0, spans[-1].end_s - LENGTH_S, STEP_S)
        ]
        taken: list[Moment] = []
        for video, start_s in (starts[index] for index in np.random.default_rng(seed).permutation(len(starts))):
            if len(taken) < count and all(it.video != video or abs(it.start_s - start_s) >= LENGTH_S for it in taken):
                taken.append(self.label(video, start_s, start_s + LENGTH_S))
        return taken

    def from_queue(self, moments: Moments, count: int, seed: int) -> list[Moment]:
        """The first is the random order's, since the queue alone is the same for every seed."""
        taken = self.at_random(1, seed)
        while page := moments.worth_labelling(taken, min(PAGE, count - len(taken))):
            taken += [self.label(each.video, each.start_s, each.end_s) for each in page]
        return taken


def stored_spans(manifest: Path, options: dict) -> list[tuple[Entry, Span]]:
    """Return a manifest's clips, once the store has all that `fusion` reads of them."""

    def extract(job: Job) -> list[tuple[Entry, Span]]:
        inventory = take_inventory(job, read_dataset(manifest, job.settings.dataset), FUSION.features)
        extract_clips(job, inventory)
        return inventory.clips

    return run_job(settings_from(options), extract)


def described(store: Store, span: Span) -> Clip:
    return describe(store.read_excerpt(span, FUSION.features), FUSION.descriptors)


def accuracy(learned: Sequence[Example], tested: Sequence[Example], seed: int) -> float:
    """An action that was never labelled counts as wrong."""
    clips, actions, drivers = zip(*learned, strict=True)
    labels = sorted({*actions, *(action for _, action, _ in tested)})
    model = FUSION.build(FUSION.default, len(labels), seed)
    model.name_labels(labels)
    model.fit(clips, np.searchsorted(labels, actions), drivers)
    answers = best_labels(classify(model, [clip for clip, _, _ in tested], len(labels)))
    return float(np.mean(answers == np.searchsorted(labels, [action for _, action, _ in tested])))


def write_labels(path: Path, labelled: Iterable[Moment]) -> Path:
    rows = [(each.video, Path(each.video).stem, each.action, each.start_s, each.end_s) for each in labelled]
    path.write_bytes(csv_bytes(["path", "performer", "action", "start_s", "end_s"], rows))
    return path


def write_listing(path: Path, videos: Iterable[str]) -> Path:
    path.write_bytes(csv_bytes(["path", "performer"], [(video, Path(video).stem) for video in videos]))
    return path


def true_spans(work: Path, drivers: Iterable[str]) -> dict[str, list[TrueSpan]]:
    files = (work / "plain" / driver / f"{driver}.json" for driver in drivers)
    return {str(file.with_suffix(".mp4")): [TrueSpan(**it) for it in json.loads(file.read_text())] for file in files}


def pretrained_history(work: Path, videos: Iterable[str], options: dict) -> History:
    """Return that of these videos, whatever else an earlier run put in the folder."""
    videos = set(videos)
    ddray.detect("pretrained", write_listing(work / "reviewed.csv", sorted(videos)), work / "reviewed", **options)
    history = existing_history(str(work / "reviewed"))
    return history.with_trips(without=set(history.videos["video"].to_pylist()) - videos)


def on_drives(work: Path, labelled: Sequence[Moment], truth: Mapping[str, list[TrueSpan]], options: dict) -> Score:
    """Return what `train` and then `detect` make of other drivers' drives."""
    model = ddray.train(write_labels(work / "labels.csv", labelled), work / "model", overwrite=True, **options)
    events, score = detected(model, write_listing(work / "tested.csv", truth), work / "tested", **options), Score()
    for video, spans in truth.items():
        score.add(spans, events[Path(video)])
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--drivers", default=SET_ASIDE, metavar="A,B", help="Test on these, and label the others.")
    parser.add_argument("--reviewed", type=int, metavar="N", help="Label only the first N of the others.")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    if not os.environ.get("DDRAY_TEST_DATA"):
        parser.error("DDRAY_TEST_DATA must name the folder that holds cabin and normal-driving.")
    data, work = Path(os.environ["DDRAY_TEST_DATA"]).absolute(), arguments.work.absolute()
    store = Store(str((arguments.store or work / "store").absolute()))
    options, others = {"store": store.path, "workers": arguments.workers}, arguments.drivers.split(",")
    drivers = sorted({clip.performer for clip in labelled_clips(data / "cabin")} - {*others, *SET_ASIDE.split(",")})
    drivers = drivers[: arguments.reviewed]

    build_drives(data, work, [*drivers, *others], plain_only=True)
    reviewer = Reviewer(true_spans(work, drivers))
    everything = [Moment(video, it.start_s, it.end_s, it.action) for video, own in reviewer.truth.items() for it in own]
    drives = stored_spans(write_labels(work / "truth.csv", everything), options)
    recordings = {entry.source.path: span.recording for entry, span in drives}
    moments = Moments(str(work / "reviewed"), pretrained_history(work, reviewer.truth, options))
    cabin = [(described(store, span), it.action, it.performer) for it, span in stored_spans(data / "cabin", options)]
    tested = [example for example in cabin if example[2] in others]

    def curve(labelled: Sequence[Moment], counts: Sequence[int], seed: int) -> list[float]:
        spans = (recordings[each.video].span(each.start_s, each.end_s) for each in labelled)
        examples = [(described(store, span), it.action, it.video) for span, it in zip(spans, labelled, strict=True)]
        return [accuracy(examples[:count], tested, seed) for count in counts]

    counts, seeds = (*DECISIONS, 2 * DECISIONS[-1]), range(arguments.seeds)
    queues = [reviewer.from_queue(moments, DECISIONS[-1], seed) for seed in seeds]
    curves = {
        "From the queue": [curve(queues[seed], DECISIONS, seed) for seed in seeds],
        "At random": [curve(reviewer.at_random(counts[-1], seed), counts, seed) for seed in seeds],
    }
    print(f"| Decisions | {' | '.join(map(str, counts))} |\n|{' --- |' * (1 + len(counts))}")
    for name, own in curves.items():
        cells = (f"{each.mean():.1%} ({each.min():.0%} to {each.max():.0%})" for each in np.transpose(own))
        print(f"| {name} | {' | '.join(cells)} |")
    learned = [example for example in cabin if example[2] in drivers]
    print(f"\nFrom all {len(learned)} clips of those drivers: {accuracy(learned, tested, 0):.1%} of {len(tested)}\n")

    print("| Decisions | Normal time flagged | Called normal | Distractions found | By action |\n|" + " --- |" * 5)
    for count in DECISIONS:
        score = on_drives(work, queues[0][:count], true_spans(work, others), options)
        print(f"| {count} | {' | '.join(score.row())} |", flush=True)


if __name__ == "__main__":
    main()
