"""The tables that say how a run went."""

from collections import defaultdict

import numpy as np

from ddray.report.findings import Findings
from ddray.report.table import Table, table
from ddray.wording import counted, describe_settings, percent

PHOG_LEVEL_STARTS = (0, 8, 40, 168)


def chosen_settings(findings: Findings) -> Table:
    rows = []
    for experiment, choices in findings.chosen_settings.items():
        folds = defaultdict(list)
        for choice in choices:
            folds[describe_settings(choice.settings)].append(str(choice.fold))
        rows += [(experiment, ",".join(numbers), settings) for settings, numbers in folds.items()]
    note = "Chosen on the inner folds, without the fold's test performers."
    return table("Settings chosen in each fold", ["Experiment", "Folds", "Settings"], rows, note, words=(0, 1, 2))


def folds(findings: Findings) -> Table:
    rows = ((fold, ", ".join(performers)) for fold, performers in enumerate(findings.test_performers))
    return table("Outer folds", ["Fold", "Test performers"], rows, words=(0, 1))


def pose(findings: Findings) -> Table:
    rows = []
    if coverage := findings.pose:
        rows = [
            ("Frames sampled", f"{coverage.frames:,}"),
            ("Frames with a driver", percent(coverage.driver_share)),
            ("Joints filled in, mean of clips with a driver", percent(coverage.filled_share)),
            ("Clips with no driver", f"{coverage.clips_without_driver:,}"),
        ]
    note = "A hidden joint that the estimator places by itself, as BlazePose does, does not count as filled in."
    return table("Pose", ["Measure", "Value"], rows, note)


def forests(findings: Findings) -> Table:
    rows = (
        (
            experiment,
            percent(forest.out_of_bag_error),
            *map(percent, np.add.reduceat(forest.feature_importance, PHOG_LEVEL_STARTS)),
        )
        for experiment, forest in findings.forests.items()
    )
    return table(
        "Random forest",
        ["Experiment", "Out-of-bag error", *(f"Level {level}" for level in range(len(PHOG_LEVEL_STARTS)))],
        rows,
        "Means over the outer folds, with the share of feature importance at each level of the PHOG pyramid. "
        "Out-of-bag clips come from people that the forest has seen.",
    )


def stage_times(findings: Findings) -> Table:
    rows = ((stage, f"{seconds:,.1f}") for stage, seconds in findings.stage_seconds.items())
    note = "Clock time of the command that finished this run. Work that the store already held is not counted."
    return table("Time per stage", ["Stage", "Seconds"], rows, note)


def skipped(findings: Findings) -> Table:
    return table("Skipped experiments", ["Experiment", "Reason"], findings.skipped.items(), words=(0, 1))


def failures(findings: Findings, limit: int | None = None) -> Table:
    listed = findings.failures[:limit]
    note = "A clip that could not be read is in no score."
    if left_out := len(findings.failures) - len(listed):
        note += f" --format json lists {counted(left_out, 'more failure')}."
    rows = ((failure["input"], failure["reason"]) for failure in listed)
    return table("Failed clips", ["Clip", "Reason"], rows, note, words=(0, 1))
