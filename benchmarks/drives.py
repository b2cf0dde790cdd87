"""False alarms and distractions found on drives that are mostly normal, by drivers that the model never saw.

DDRAY_TEST_DATA=FOLDER python -m benchmarks.drives WORK [--drivers A,B] [--model MODEL]

WORK keeps the drives, the model and the detections, so that a second run goes on where the first stopped.
"""

import argparse
import json
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import ddray
from benchmarks.drive_footage import NORMAL, Alteration, Labelled, TrueSpan, labelled_clips, poor_camera, write_drive
from benchmarks.drive_scores import Score, either_hand
from ddray.storage.csv_output import csv_bytes

SET_ASIDE = "p012,p024,p041,p051,p075"
"""They took no part in any design or threshold."""
DESCRIBED = ("phone", "texting", "drinking")
OTHER_CARS = ("other-car", "dashboard")
HEADINGS = ["Model", "Drives", "Normal time flagged", "Called normal", "Distractions found", "By action"]


def build_drives(data: Path, work: Path, drivers: Sequence[str], plain_only: bool = False) -> None:
    """Each drive gets a folder, and so counts as a camera of its own."""

    def build(
        kind: str, name: str, normal: list[Labelled], distractions: list[Labelled], alter: Alteration | None = None
    ) -> None:
        truth = work / kind / name / f"{name}.json"
        if not truth.exists():
            truth.parent.mkdir(parents=True, exist_ok=True)
            spans = write_drive(truth.with_suffix(".mp4"), normal, distractions, alter)
            truth.write_text(json.dumps(list(map(asdict, spans))))

    cabin, driving = labelled_clips(data / "cabin"), labelled_clips(data / "normal-driving")
    for driver in drivers:
        normal = [clip for clip in driving if clip.performer == driver]
        distractions = [clip for clip in cabin if clip.performer == driver and clip.action != NORMAL]
        build("plain", driver, normal, distractions)
        if not plain_only:
            build("altered", driver, normal, distractions, poor_camera(driver))
    for car in () if plain_only else OTHER_CARS:
        stills = labelled_clips(data / car)
        normal = [still for still in stills if still.action == NORMAL]
        build(car, car, normal, [still for still in stills if either_hand(still.action) in DESCRIBED])


def train_without(data: Path, work: Path, drivers: Sequence[str], **options: object) -> Path:
    clips = [clip for clip in labelled_clips(data / "cabin") if clip.performer not in drivers]
    rows = [(str(clip.path), clip.performer, clip.action) for clip in clips]
    (work / "training.csv").write_bytes(csv_bytes(["path", "performer", "action"], rows))
    return Path(ddray.train(work / "training.csv", work / "model", **options))


def detected(model: str | Path, listing: Path, out: Path, **options: object) -> dict[Path, list[TrueSpan]]:
    detection = ddray.detect(model, listing, out, overwrite=True, **options)
    for failure in detection.failures:
        print(f"Lost, and scored as unanswered: {failure}", file=sys.stderr)
    events = defaultdict(list)
    for row in detection.events.to_pylist():
        events[Path(row["video"])].append(TrueSpan(row["start_s"], row["end_s"], row["action"]))
    return events


def real_videos(data: Path, work: Path) -> dict[Path, list[TrueSpan]]:
    """Return the labelled spans of a link to each real video, in a folder of its own."""
    truth = defaultdict(list)
    for line in (data / "real-video" / "manifest.csv").read_text().splitlines()[1:]:
        name, _, action, start_s, end_s = line.split(",")
        link = work / "real-video" / Path(name).stem / name
        if not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(data / "real-video" / name)
        truth[link].append(TrueSpan(float(start_s), float(end_s), action))
    return truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--drivers", default=SET_ASIDE, metavar="A,B", help="Test on these, and train on the others.")
    parser.add_argument("--model", type=Path, help="Score this model, which must not have seen them.")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    if not os.environ.get("DDRAY_TEST_DATA"):
        parser.error("DDRAY_TEST_DATA must name the folder that holds cabin, normal-driving and the other data sets.")
    data, work = Path(os.environ["DDRAY_TEST_DATA"]).absolute(), arguments.work.absolute()
    drivers, options = arguments.drivers.split(","), {"store": work / "store", "workers": arguments.workers}

    build_drives(data, work, drivers)
    kinds = {"plain": drivers, "altered": drivers, **{car: [car] for car in OTHER_CARS}}
    drives = {kind: [work / kind / name / f"{name}.mp4" for name in names] for kind, names in kinds.items()}
    real = real_videos(data, work)
    fusion = arguments.model or train_without(data, work, drivers, overwrite=True, **options)
    listing = work / "drives.csv"
    videos = [*(video for own in drives.values() for video in own), *real]
    listing.write_bytes(csv_bytes(["path"], [(str(video),) for video in videos]))
    ddray.extract(listing, features="pose,motion,siglip", **options)  # once, for both models

    print(f"| {' | '.join(HEADINGS)} |\n|{' --- |' * len(HEADINGS)}")
    for name, model, actions in (("fusion", fusion, None), ("pretrained", "pretrained", DESCRIBED)):
        events, scores = detected(model, listing, work / f"events-{name}", **options), defaultdict(Score)
        for kind, own in drives.items():
            for video in own:
                truth = [TrueSpan(**span) for span in json.loads(video.with_suffix(".json").read_text())]
                scores[kind].add(truth, events[video])
        for video, spans in real.items():
            scores["real-video"].add([span for span in spans if span.action != "other"], events[video], margin_s=0)
        for kind, score in scores.items():
            print(f"| `{name}` | {kind} | {' | '.join(score.row(actions))} |", flush=True)


if __name__ == "__main__":
    main()
