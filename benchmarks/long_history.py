"""Check that a night costs at most twice as much with 100,000 videos in the history as with 1,000.

The history and the store's index are made up from one real row: 20 vans, trips of 25 one-minute files, and three
events a file. Their footage has expired. The night adds 100 drawn videos of a few seconds, so that the history's share
of its cost is far larger than with real footage. The cost is the whole command's, but its CPU time leaves out Ray's
workers.
"""

import argparse
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.long_recording import measure
from benchmarks.product import DDRAY, run_program, scratch_home
from benchmarks.table import machine, print_header, print_line
from ddray.datasets.times import clock_s
from ddray.demo import write_recording
from ddray.detection.events import Event
from ddray.detection.folder import revise
from ddray.detection.history import History, TripRecord
from ddray.keys import make_key
from ddray.settings import Camera
from ddray.store.index import Identity, add_to_index
from ddray.store.store import Store
from ddray.video.probe import probe
from ddray.video.source import Source

SIZES = (1_000, 100_000)
VANS, FILES_A_TRIP, FILE_S = 20, 25, 60.0
NEW_VIDEOS, NEW_S = 100, 3
MOST_TIMES = 2
NIGHT = datetime(2025, 1, 1, 8)


def name_of(van: int, moment: datetime) -> str:
    return f"van-{van}/{moment:%Y%m%d_%H%M%S}_NI.mp4"


def lengthened(history: History, count: int) -> History:
    assert history.info
    (real,), actions = history.videos.to_pylist(), [history.info.normal, *history.info.distractions[:1]]
    events = [Event(20.0 * n, 20.0 * n + 20, actions[n % 2], 0.9) for n in range(3 * FILES_A_TRIP)]
    trips = []
    for number in range(count // FILES_A_TRIP):
        van, rows = number % VANS, []
        for place in range(FILES_A_TRIP):
            moment = NIGHT - timedelta(hours=6 * (1 + number // VANS), minutes=-place)
            name = name_of(van, moment)
            rows.append(
                real
                | {"video": name, "path": f"{history.info.input}/{name}", "duration_s": FILE_S}
                | {"content_id": make_key(name), "key": make_key(name, "key"), "stamp": str(moment.timestamp())}
                | {"camera": real["camera"].replace("van-0", f"van-{van}"), "vehicle": f"van-{van}"}
                | {"performer": f"driver {van}", "started_at": moment.isoformat(" "), "clock_s": clock_s(moment, None)}
            )
        trips.append(TripRecord(rows, events))
    return history.with_trips(trips)


def night_after(model: str, folder: Path, count: int) -> list[float]:
    vans, out, store = folder / "vans", folder / "events", folder / "store"
    command = DDRAY, "detect", model, vans, "--out", out, "--store", store
    first = vans / name_of(0, NIGHT - timedelta(hours=1))
    write_recording(str(first), 0, [("phone", NEW_S)])
    run_program(*command)
    videos = revise(str(out), lambda _: "", lambda history: lengthened(history, count)).history.videos
    info = replace(probe(Source(str(first), first.stat().st_size, ""), Camera()), duration_s=FILE_S)
    known = {make_key(each, "index"): Identity(each, info) for each in videos["content_id"].to_pylist()}
    add_to_index(Store.open(str(store)), known)
    first.unlink()
    for number in range(NEW_VIDEOS):
        name = name_of(number % VANS, NIGHT + timedelta(seconds=NEW_S * (number // VANS)))
        write_recording(str(vans / name), number + 1, [("safe_driving", NEW_S)])
    before_s = psutil.Process().cpu_times()
    cost = measure(*command)
    return [cost.wall_s, sum(psutil.Process().cpu_times()[2:4]) - sum(before_s[2:4]), cost.driver_mb]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.long_history", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a folder made by `ddray train`, or pretrained")
    model = parser.parse_args().model
    print(f"CPU: {machine()}.")
    print_header(
        [
            "Videos in the history",
            "Wall, s",
            "CPU, s",
            "Main process's peak, MB",
        ]
    )
    costs = []
    with scratch_home() as folder:
        for count in SIZES:
            costs.append(night_after(model, folder / str(count), count))
            print_line([f"{count:,}", *(f"{value:.0f}" for value in costs[-1])])
    growth = [long / short for short, long in zip(*costs, strict=True)]
    print_line(["Growth", *(f"{times:.2f}×" for times in growth)])
    if max(growth) > MOST_TIMES:
        sys.exit("The long history costs more than it may.")


if __name__ == "__main__":
    main()
