"""Runs with random answers of a known accuracy."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa

from ddray.datasets.dataset import Failure
from ddray.evaluation.examples import choose_examples, illustrate
from ddray.evaluation.runs import CLIPS, PREDICTIONS, SEARCH, Run, RunInfo
from ddray.store.arrays_table import to_table
from ddray.store.samples import Excerpt, Samples

LABELS = ["drinking", "eating", "phone", "safe_driving"]
EXPERIMENTS = {"adf-key-lstm": 0.7, "adf-key-svm": 0.8, "phog-rf": 0.5}
HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "</svg></td><script>alert(2)</script>",
    "[bold red]loud[/] :smile: [/nothing]",
    "\x1b[2J\x1b]0;title\x07\x9b31m\u202e",
    "=1+1",
    r"$\frac{1$ 100% a_b & #1 ^^5c ~ \input{x}",
    "a|b *c* `d` [e](f) www.example.invalid &amp;",
    "two\nlines",
    "{{ 7 * 7 }}",
    "打电话",
]
GRIDS = {
    "lstm": {"keyframes": [6, 8, 10], "units": [[32, 32], [32, 64]], "learning_rate": [0.01, 0.001]},
    "rf": {"pca": [None, 50], "features_per_split": ["sqrt", 0.2]},
}


def run_of(rows, labels, search=(), clips=None, details=(), **info):
    """Build a run from rows of PREDICTIONS."""
    if clips is None:
        clips = {row["clip"]: row for row in rows}.values()
    defaults = {
        "dataset": "drives",
        "synthetic": False,
        "created_at": "2026-01-05T10:00:00+00:00",
        "labels": labels,
        "experiments": list(dict.fromkeys(row["experiment"] for row in rows)),
        "skipped": {},
        "test_performers": [],
        "failures": [],
        "notes": [],
        "stage_seconds": {"extract": 61.25, "search": 1234.5},
        "settings": {"fps": 10},
        "versions": {"ddray": "0.1.0"},
    }
    tables = (
        pa.Table.from_pylist(list(each), schema)
        for each, schema in [(rows, PREDICTIONS), (search, SEARCH), (clips, CLIPS)]
    )
    return Run("runs/one", RunInfo(**defaults | info), *tables, to_table(details))


def answer(clip, performer, action, predicted, labels, confidence=1.0, **columns):
    others = 0.0 if predicted == "no_driver" else (1 - confidence) / (len(labels) - 1)
    return {
        "experiment": "adf-key-svm",
        "protocol": "performer",
        "repeat": 0,
        "fold": 0,
        "clip": clip,
        "performer": performer,
        "action": action,
        "predicted": predicted,
        "probabilities": [confidence if label == predicted else others for label in labels],
    } | columns


def random_run(labels=LABELS, performers=6, experiments=EXPERIMENTS, takes=2, repeats=3, **info):
    """The first clip has no driver, and `phog` experiments also have random splits."""
    random = np.random.default_rng(1)
    names = [f"p{number:02}" for number in range(performers)] if isinstance(performers, int) else performers
    clips = [
        {"clip": f"{name}/{action}/{take}.mp4", "video": "gone.mp4", "performer": name, "action": action}
        | {"start_s": 0.0, "end_s": 3.0, "frames": 30, "driver_frames": 27, "filled_share": 0.25}
        for name, action, take in product(names, labels, range(takes))
    ]
    clips[0] |= {"driver_frames": 0, "filled_share": 1.0}
    rows, search, details = [], [], []
    for experiment, accuracy in experiments.items():
        motion = experiment.startswith("phog")
        splits = [("performer", 0), *product(["holdout", "kfold"], range(repeats if motion else 0))]
        for (protocol, repeat), clip in product(splits, clips):
            if protocol == "holdout" and random.random() > 0.2:
                continue
            right = random.random() < (accuracy if protocol == "performer" else 0.9)
            shift = 0 if right else random.integers(1, min(4, len(labels)))
            predicted = labels[(labels.index(clip["action"]) + shift) % len(labels)]
            if not (motion or clip["driver_frames"]):
                predicted = "no_driver"
            columns = {"experiment": experiment, "protocol": protocol, "repeat": repeat}
            columns["fold"] = names.index(clip["performer"]) % 3
            confidence = random.uniform(0.55, 1)
            rows.append(
                answer(clip["clip"], clip["performer"], clip["action"], predicted, labels, confidence, **columns)
            )
        grid = GRIDS.get(experiment.split("-")[-1], {"c": [1.0]})
        points = [json.dumps(dict(zip(grid, values, strict=True))) for values in product(*grid.values())]
        for fold in range(3):
            scores = random.uniform(accuracy - 0.2, accuracy, len(points))
            search += [
                {"experiment": experiment, "fold": fold, "settings": point, "chosen": bool(score == scores.max())}
                | {"inner_accuracy": score if len(points) > 1 else None}
                for point, score in zip(points, scores, strict=True)
            ]
            if experiment == "phog-rf":
                details.append((experiment, "out_of_bag_error", np.array(0.1 * (fold + 1))))
                details.append((experiment, "feature_importance", random.dirichlet(np.ones(680))))
            if experiment.endswith("lstm"):
                details.append((experiment, "loss_per_epoch", 2 * np.exp(-np.arange(100) / (15 + 3 * fold))))
    return run_of(rows, labels, search, clips, details, test_performers=[names[fold::3] for fold in range(3)], **info)


def hostile_run():
    return random_run(
        labels=HOSTILE,
        performers=HOSTILE[:4],
        experiments={"adf-key-lstm": 0.7, "phog-rf": 0.5},
        takes=1,
        repeats=0,
        dataset=HOSTILE[1],
        notes=[*HOSTILE, "1. not a list", "- nor this", "# nor a heading"],
        failures=[Failure(input=text, reason=text) for text in HOSTILE],
        skipped={"fusion": HOSTILE[0]},
    )


def waving_excerpt(start_s=0.0, driver=True):
    """Three seconds of a raised right hand, with no hips in view and a block that moves from left to right."""
    times_s = start_s + np.arange(30) / 10
    pose = np.full((30, 18, 3), np.nan, np.float32)
    if driver:
        still = {0: (160, 60), 1: (160, 100), 2: (130, 100), 3: (115, 145), 5: (190, 100), 6: (205, 145)}
        for joint, point in (still | {7: (190, 180), 14: (152, 52), 15: (168, 52), 16: (143, 58)}).items():
            pose[:, joint] = (*point, 0.9)
        angles = np.linspace(1, -1.3, 30)
        pose[:, 4] = np.column_stack([115 + 50 * np.cos(angles), 145 + 50 * np.sin(angles), np.ones(30)])
    motion = np.zeros((30, 60, 80), bool)
    for index, mask in enumerate(motion):
        mask[20 : 50 if index == 12 else 40, 2 * index : 2 * index + 8] = True
    samples = {"pose": Samples(times_s, pose, 10.0), "motion": Samples(times_s, motion, 10.0)}
    return Excerpt(start_s, start_s + 3, (320, 240), samples)


def illustrated(run):
    arrays = illustrate(waving_excerpt())
    rows = [(clip, name, array) for clip in choose_examples(run.predictions) for name, array in arrays.items()]
    return replace(run, details=pa.concat_tables([run.details, to_table(rows)]))
