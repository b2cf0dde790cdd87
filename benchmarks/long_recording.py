"""Check that `ddray detect` on ten times the footage needs at most 50 MB more memory and 11 times the time.

Both recordings are a drawn 30 fps clip joined end to end, and each command gets an empty store. The time is the whole
command's. A peak is the most memory that one process had resident, which Linux keeps and which is read twice a second.
"""

import argparse
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import psutil

from benchmarks.footage import FPS, write_clip, write_loop
from benchmarks.product import DDRAY, scratch_home
from benchmarks.table import machine, print_header, print_line

CLIP_S = 6
LONGER = 10
MOST_EXTRA_MB = 50
MOST_TIMES = 11
POLL_S = 0.5


@dataclass(frozen=True)
class Cost:
    wall_s: float
    driver_mb: float
    worker_mb: float
    """Of the largest worker."""


def measure(*command: object) -> Cost:
    started, driver_mb, worker_mb = time.perf_counter(), 0.0, 0.0
    with psutil.Popen([str(each) for each in command], stdout=subprocess.DEVNULL) as driver:
        while True:
            driver_mb = max(driver_mb, _peak_mb(driver))
            worker_mb = max([worker_mb, *map(_peak_mb, _workers(driver))])
            with suppress(psutil.TimeoutExpired):
                status = driver.wait(POLL_S)
                break
    if status:
        raise subprocess.CalledProcessError(status, driver.args)
    return Cost(time.perf_counter() - started, driver_mb, worker_mb)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.long_recording", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a folder made by `ddray train`")
    parser.add_argument("--minutes", type=float, default=60, help="of the long recording (default: 60)")
    options = parser.parse_args()
    print(f"CPU: {machine()}.")
    print_header(["Recording", "Wall, s", "Driver's peak, MB", "Largest worker's peak, MB"])
    costs = []
    with scratch_home() as folder:
        clip = write_clip(folder / "clip.mp4", CLIP_S * FPS)
        for name, minutes in (("short", options.minutes / LONGER), ("long", options.minutes)):
            video = write_loop(folder / f"{name}.mp4", clip, minutes * 60)
            places = "--out", folder / name, "--store", folder / f"{name}-store"
            costs.append(measure(DDRAY, "detect", options.model, video, *places))
            print_line([f"{minutes:g} minutes", *(f"{value:.0f}" for value in astuple(costs[-1]))])
    short, long = costs
    times, extra_mb = long.wall_s / short.wall_s, (long.driver_mb - short.driver_mb, long.worker_mb - short.worker_mb)
    print_line(["Growth", f"{times:.1f}×", *(f"{extra:+.0f}" for extra in extra_mb)])
    print_line(["At most", f"{MOST_TIMES}×", *[f"+{MOST_EXTRA_MB}"] * 2])
    if times > MOST_TIMES or max(extra_mb) > MOST_EXTRA_MB:
        sys.exit("The long recording costs more than it may.")


def _workers(driver: psutil.Process) -> list[psutil.Process]:
    workers = []
    with suppress(psutil.NoSuchProcess):
        for child in driver.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if child.name().startswith("ray::"):
                    workers.append(child)
    return workers


def _peak_mb(process: psutil.Process) -> float:
    with suppress(FileNotFoundError, ProcessLookupError):
        if peak := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
            return int(peak[1]) * 1024 / 1e6
    return 0  # It has ended.


if __name__ == "__main__":
    main()
