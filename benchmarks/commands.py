"""The wall time of every command and of its Python function, on a small and a larger drawn input.

The steps run in a user's order on one store, so each finds what the earlier ones extracted. A command's time is the
whole program's, with starting Ray where it needs that. The functions get a store of their own, and are called in this
process beside a cluster that is running, as in a notebook. A rerun has the same arguments.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ddray
from benchmarks.comparison import wall_seconds
from benchmarks.footage import FPS, write_clip, write_loop
from benchmarks.product import DDRAY, run_program, running_cluster, scratch_home
from benchmarks.table import machine, print_header, print_line
from ddray.demo import write_demo_dataset
from ddray.demo.drawing import ACTIONS

EXPERIMENTS = "adf-key-lstm,adf-key-svm,phog-rf"
FUNCTIONS = {"eval": "evaluate", "report": "render_report"}
"""Those that are not named as their commands are."""


@dataclass(frozen=True)
class InputSize:
    drivers: int
    actions: int
    clip_s: int
    recording_s: int


SIZES = {"small": InputSize(3, 2, 2, 4), "larger": InputSize(5, 8, 10, 60)}


@dataclass(frozen=True)
class Step:
    command: str
    arguments: tuple[Path, ...]
    options: dict[str, object]

    def as_command(self) -> None:
        flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in self.options.items()]
        run_program(DDRAY, self.command, *self.arguments, *flags)

    def as_function(self) -> None:
        getattr(ddray, FUNCTIONS.get(self.command, self.command))(*self.arguments, **self.options)


def steps(dataset: Path, clip: Path, recording: Path, folder: Path) -> list[Step]:
    store: dict[str, object] = {"store": folder / "store"}
    run, model = folder / "run", folder / "model"
    return [
        Step("check", (dataset,), store),
        Step("extract", (dataset,), store),
        Step("segment", (recording,), {**store, "out": folder / "segments.csv"}),
        Step("eval", (dataset,), {**store, "out": run, "experiments": EXPERIMENTS, "quick": True}),
        Step("report", (run,), {}),
        Step("train", (dataset,), {**store, "out": model}),
        Step("predict", (model, clip), {**store, "out": folder / "predicted.csv"}),
        Step("detect", (model, recording), {**store, "out": folder / "events"}),
        Step("render", (clip,), {**store, "out": folder / "rendered.mp4", "model": model}),
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--size", choices=SIZES, help="only this input")
    chosen = parser.parse_args().size
    sizes = {name: size for name, size in SIZES.items() if chosen in (None, name)}
    print(f"CPU: {machine()}. `eval` is quick, of {EXPERIMENTS}. `train` makes `fusion`.")
    for name, size in sizes.items():
        print(
            f"The {name} input: {size.drivers * size.actions} labelled clips; {size.clip_s} s for `predict` and "
            f"`render`, and {size.recording_s} s for `segment` and `detect`, at 640 × 480 and {FPS} fps."
        )
    print_header(["Input", "What", "First, s", "Rerun, s"])
    with scratch_home() as folder:
        _time_twice("", "ddray --help", partial(run_program, DDRAY, "--help"))
        for name, size in sizes.items():
            inputs = _write_inputs(folder / name, size)
            for step in steps(*inputs, folder / name / "commands"):
                _time_twice(name, f"ddray {step.command}", step.as_command)
            with running_cluster(workers=None):
                for step in steps(*inputs, folder / name / "functions"):
                    _time_twice(name, f"ddray.{FUNCTIONS.get(step.command, step.command)}()", step.as_function)


def _write_inputs(folder: Path, size: InputSize) -> tuple[Path, Path, Path]:
    dataset = write_demo_dataset(str(folder / "dataset"), size.drivers, list(ACTIONS)[: size.actions])
    clip = write_clip(folder / "clip.mp4", size.clip_s * FPS)
    return Path(dataset), clip, write_loop(folder / "recording.mp4", clip, size.recording_s)


def _time_twice(input_name: str, what: str, work: Callable[[], object]) -> None:
    print_line([input_name, f"`{what}`", *(f"{wall_seconds(work):.2f}" for _ in range(2))])


if __name__ == "__main__":
    main()
