"""Time each kind of work beside its peer, and print a Markdown table."""

import argparse
from pathlib import Path
from typing import get_args

from benchmarks.comparison import COLUMNS, print_row
from benchmarks.product import scratch_home
from benchmarks.rows import backbones, blazepose, detect, motion, openpose, ray_overhead, search, skeleton, workers
from benchmarks.table import machine, print_header
from benchmarks.workload import SIZES, Workload
from ddray.extractors.inference import choose_device
from ddray.settings import Precision

ROWS = {
    "blazepose": blazepose.compare,
    "openpose": openpose.compare,
    "backbones": backbones.compare,
    "motion": motion.compare,
    "skeleton": skeleton.compare,
    "detect": detect.compare,
    "detect-1080p": detect.compare_on_dashcams,
    "search": search.compare,
    "ray": ray_overhead.compare,
    "extraction-workers": workers.compare_extraction,
    "search-workers": workers.compare_search,
}


def main() -> None:
    options = _options()
    precision = choose_device(options.precision, gpu=False).precision
    print(f"CPU: {machine()}. Precision of ddray's networks: {precision} unless a row names it; of their peers: f32.")
    print(f"Footage: {options.video.name if options.video else 'drawn, 640 × 480'}, encoded as H.264 at 30 fps.")
    print(f"Size: {options.size}. CPU times are medians of {options.repeats} turns; wall times are of one run.")
    print_header(COLUMNS)
    with scratch_home() as folder:
        given = options.video, options.dataset, options.model
        workload = Workload(folder, SIZES[options.size], options.precision, options.repeats, *given)
        for name in options.rows:
            print_row(name, ROWS[name](workload))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--rows", type=_row_names, default=list(ROWS), help=f"some of {','.join(ROWS)}")
    parser.add_argument("--video", type=_existing, help="an upright 30 fps video of a person (default: drawn)")
    parser.add_argument("--dataset", type=_existing, help="labelled clips for the searches (default: drawn)")
    parser.add_argument("--model", type=_existing, help="a fusion model (default: one trained on drawn clips)")
    parser.add_argument("--precision", choices=get_args(Precision), default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--size", choices=SIZES, default="standard", help="smoke only shows that a row runs")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error(f"--repeats must be 1 or more, not {options.repeats}")
    return options


def _row_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in ROWS:
            raise argparse.ArgumentTypeError(f'"{name}" is not one of {", ".join(ROWS)}')
    return names


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f'"{text}" does not exist')
    return Path(text).resolve()


if __name__ == "__main__":
    main()
