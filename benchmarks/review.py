"""Time the review page in Chromium, on a history of 100,000 distraction events.

The history and the store's index are made up: 20 vans, trips of 25 files, and two events of 4 to 6 s in each file. All
files are one drawn video of 30 s at 30 frames a second, and no clip is cut for more than one event. The first screen is
timed from the browser's request to the painted queue. The next clip is timed from the key that decides an event to the
first picture of the next, after the reviewer has watched for a while.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from benchmarks.product import DDRAY, scratch_home
from benchmarks.table import machine, print_header, print_line
from ddray.datasets.recordings import video_source
from ddray.demo import write_recording
from ddray.detection.events import Event
from ddray.detection.folder import save
from ddray.detection.history import TripRecord
from ddray.detection.ledger import next_generation, open_history
from ddray.keys import make_key
from ddray.settings import Camera
from ddray.storage import file_info
from ddray.store.index import Identity, add_to_index
from ddray.store.store import Store
from ddray.video.probe import probe
from tests.browser import open_page
from tests.detection.histories import filmed_trip, history_of

EVENTS, VANS, FILES_A_TRIP, FILE_S = 100_000, 20, 25, 30
DECISIONS = 20
MOST_FIRST_SCREEN_S, MOST_NEXT_CLIP_S = 1.0, 0.3
WHEN_PAINTED = """window.pictured = null;
new MutationObserver((_, observer) => {
    if (!document.querySelector("#queue li")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => (window.painted = performance.now())));
}).observe(document, { childList: true, subtree: true });
addEventListener("keydown", (event) => Object.assign(window, { pressed: event.timeStamp, pictured: null }), true);
addEventListener("playing", (event) => event.target.requestVideoFrameCallback((now) => (pictured = now)), true);
"""


def write_history(folder: Path, size: tuple[int, int]) -> str:
    path, store, out = (str(folder / name) for name in ("drive.mp4", "store", "events"))
    write_recording(path, 0, [("safe_driving", 5), ("phone", 5), ("safe_driving", 5)] * 2, fps=30, size=size)
    source, chance, trips = video_source(file_info(path)), random.Random(0), []
    (real,) = filmed_trip([source], [], store=store).videos
    for number in range(EVENTS // (2 * FILES_A_TRIP)):
        van, rows, events = number % VANS, [], []
        for place in range(FILES_A_TRIP):
            moment = datetime(2025, 1, 1) + timedelta(hours=6 * (number // VANS), seconds=place * FILE_S)
            own = {"video": f"van-{van}/{moment:%Y%m%d_%H%M%S}.mp4", "started_at": moment.isoformat(" ")}
            rows.append(real | own | {"vehicle": f"van-{van}", "performer": f"driver {van}"})
        for start_s in range(0, FILES_A_TRIP * FILE_S, 15):
            end_s, action = start_s + 5 + chance.uniform(4, 6), chance.choice(["phone", "texting", "drinking"])
            events += [Event(start_s, start_s + 5, "safe", 0.9), Event(end_s, start_s + 15, "safe", 0.9)]
            events.insert(-1, Event(start_s + 5, end_s, action, chance.uniform(0.5, 1)))
        trips.append(TripRecord(rows, events))
    info = probe(source, Camera())
    add_to_index(Store.open(store), {make_key(n): Identity(make_key(n, n), info) for n in range(EVENTS // 2)})
    with next_generation(out, open_history(out)) as new:
        save(new, history_of(trips, store=store), lambda _: "")
    return out


def measure(folder: str, watch_s: float) -> dict[str, float]:
    with open_page("about:blank", 1366, 768) as visit:
        page, started_s = visit.page, time.monotonic()

        def seconds(mark: str, since: str = "0") -> float:
            return page.wait_for_function(f"() => window.{mark} && window.{mark} - {since}").json_value() / 1000

        page.add_init_script(WHEN_PAINTED)
        with subprocess.Popen([DDRAY, "review", folder, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().strip()
                times_s = {"Until the command prints its address": time.monotonic() - started_s}
                page.goto(address)
                times_s |= {"First screen": seconds("painted"), "First clip": seconds("pictured")}
                next_s = []
                for number in range(DECISIONS):
                    time.sleep(watch_s)
                    page.keyboard.press("yn"[number % 2])
                    next_s.append(seconds("pictured", "window.pressed"))
            finally:
                server.terminate()
    return times_s | {"Next clip, median": median(next_s), f"Next clip, slowest of {DECISIONS}": max(next_s)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.review", description=__doc__)
    parser.add_argument("--height", type=int, default=720, help="of the footage, in pixels")
    parser.add_argument("--watch", type=float, default=3.0, metavar="SECONDS", help="before each decision")
    arguments = parser.parse_args()
    print(f"CPU: {machine()}.")
    with scratch_home() as folder:
        times_s = measure(write_history(folder, (arguments.height * 16 // 9, arguments.height)), arguments.watch)
    print(f"Load average: {os.getloadavg()[0]:.1f}.")
    print_header([f"With {EVENTS:,} events", "Wall, s"])
    for name, value in times_s.items():
        print_line([name, f"{value:.2f}"])
    if times_s["First screen"] > MOST_FIRST_SCREEN_S or times_s["Next clip, median"] > MOST_NEXT_CLIP_S:
        sys.exit("The page is slower than it may be.")


if __name__ == "__main__":
    main()
