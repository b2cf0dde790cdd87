"""Detection on each test performer's clips, joined in shuffled order, with the model that never saw them.

python -m benchmarks.joined_recordings DATASET RUN [--experiment fusion]
"""

import argparse
import random
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import ddray
from ddray import storage
from ddray.commands.options import settings_for_model
from ddray.datasets.forms import read_dataset
from ddray.detection.events import Event
from ddray.detection.labels import normal_labels
from ddray.detection.scores import score_events
from ddray.extractors.inventory import take_inventory
from ddray.models.saved import TrainedModel
from ddray.report.detection_tables import score_rows
from ddray.runtime.job import Job, run_job
from ddray.storage.csv_output import csv_bytes
from ddray.store.recording import Span
from ddray.video.decode import decode_chunk
from ddray.video.write import write_video
from ddray.wording import percent, printable

NORMAL_SHARES = (None, 0.9)
SET_ASIDE_HELP = "Leave these performers out, to compare settings without looking at them."

Clip = tuple[str, Span]
"""An action, and where it is shown."""


def join_clips(clips: list[Clip], path: Path) -> list[Event]:
    """Write the clips one after another, and return their true spans."""
    info = clips[0][1].recording.info
    spans, time_s = [], 0.0
    with write_video(str(path), info.frame_count / info.duration_s) as video:
        for action, span in clips:
            recording = span.recording
            camera = recording.camera.model_copy(update={"mirror": False})  # Detection does the mirroring.
            for chunk in span.chunks:
                for frame in decode_chunk(recording.source, camera, recording.info, chunk.number):
                    if span.start_s <= frame.time_s < span.end_s:
                        video.write(frame.rgb(), time_s + frame.time_s - span.start_s)
            spans.append(Event(time_s, time_s + span.end_s - span.start_s, action))
            time_s = spans[-1].end_s
    return spans


def write_recordings(folder: Path, clips: list[Clip], performer: str, normal: str, seed: int) -> dict[str, list[Event]]:
    """Write the joined recording and each normal clip alone. Return the true spans of each by its file name."""
    shuffled = random.Random(f"{seed} {performer}").sample(clips, len(clips))
    recordings = {"joined": shuffled, **{f"normal-{n}": [clip] for n, clip in enumerate(clips) if clip[0] == normal}}
    first = len(list(folder.glob("*.mp4")))
    paths = {folder / f"{kind}-{first}.mp4": own for kind, own in recordings.items()}
    return {path.name: join_clips(own, path) for path, own in paths.items()}


def measure(job: Job, arguments: argparse.Namespace, folder: Path, normal: str) -> None:
    clips = defaultdict(list)
    for entry, span in take_inventory(job, read_dataset(arguments.dataset, job.settings.dataset), []).clips:
        clips[entry.performer].append((entry.action, span))
    job.cluster.start()
    joined, alarmed, with_normal = defaultdict(dict), defaultdict(set), set()
    for fold, tested in enumerate(ddray.open_run(arguments.run).info.test_performers):
        truth, rows, videos = {}, [], folder / f"fold-{fold}"
        for performer in sorted(set(tested) - set(arguments.without.split(","))):
            own = write_recordings(videos, clips[performer], performer, normal, arguments.seed)
            truth |= own
            rows += [(name, performer) for name in own]
        if not rows:
            continue
        storage.write_bytes(str(videos / "manifest.csv"), csv_bytes(["path", "performer"], rows))
        for share in NORMAL_SHARES:
            options = {"normal": normal, "normal_share": share, **job_options(arguments)}
            detection = ddray.detect(model_path(arguments, fold), videos, folder / f"out-{fold}-{share}", **options)
            if detection.failures:
                raise SystemExit(f"Failed: {detection.failures}")
            events = defaultdict(list)
            for row in detection.events.to_pylist():
                events[row["video"]].append(Event(row["start_s"], row["end_s"], row["action"]))
            for row in detection.videos.to_pylist():
                if row["video"].startswith("joined"):
                    *spans, last = truth[row["video"]]
                    spans.append(replace(last, end_s=min(last.end_s, row["duration_s"])))
                    joined[share][row["performer"]] = spans, events[row["video"]]
                else:
                    with_normal.add(row["performer"])
                    alarmed[share] |= {row["performer"]} if row["events"] else set()

    for share, recordings in joined.items():
        print(f"{arguments.experiment}, {len(recordings)} joined recordings, normal share {share or 'not set'}")
        for name, value in score_rows(score_events(recordings.values(), normal)):
            print(f"  {name}: {value}")
        print(f"  Performers whose normal clips raise an event: {len(alarmed[share])} of {len(with_normal)}")
        for performer, recording in sorted(recordings.items()):
            accuracy = percent(score_events([recording], normal).frame_accuracy)
            alarm = ", an event in a normal clip" if performer in alarmed[share] else ""
            print(f"    {printable(performer)}: {accuracy} right{alarm}")


def model_path(arguments: argparse.Namespace, fold: int) -> str:
    return storage.join(storage.absolute(arguments.run), "models", arguments.experiment, f"fold-{fold}")


def job_options(arguments: argparse.Namespace) -> dict:
    return {"store": arguments.store, "config": arguments.config, "workers": arguments.workers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("run")
    parser.add_argument("--experiment", default="fusion")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without", default="", metavar="A,B", help=SET_ASIDE_HELP)
    parser.add_argument("--store")
    parser.add_argument("--config")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    model = TrainedModel.load(model_path(arguments, 0))
    settings = settings_for_model(model, job_options(arguments))
    normal = normal_labels(model.info.labels, settings.detect.normal)[0]
    with tempfile.TemporaryDirectory() as folder:
        run_job(settings, lambda job: measure(job, arguments, Path(folder), normal))


if __name__ == "__main__":
    main()
