"""A run as one HTML page."""

import json
from collections import defaultdict

import numpy as np

from ddray.evaluation.runs import Run
from ddray.report import accuracy_plots, model_plots
from ddray.report.accuracy_tables import confusion_title
from ddray.report.document import document_of
from ddray.report.figures import Plot
from ddray.report.findings import Findings
from ddray.report.gallery import gallery_of
from ddray.report.page import render_page
from ddray.store.arrays_table import arrays_of


def to_html(run: Run, findings: Findings, frames: bool) -> str:
    protocols = defaultdict(list)
    for result in findings.results:
        protocols[result.protocol].append(result)
    typical, mistakes = gallery_of(run, frames)
    losses = {name: arrays_of(run.details, name, "loss_per_epoch") for name in run.info.experiments}
    return render_page(
        "evaluation.html",
        document=document_of(findings),
        frames=frames,
        bars={protocol: accuracy_plots.accuracy_bars(results) for protocol, results in protocols.items()},
        boxes={protocol: accuracy_plots.accuracy_boxes(results) for protocol, results in protocols.items()},
        matrices={
            confusion_title(result): accuracy_plots.confusion_matrix(result)
            for result in findings.ranked + findings.random_splits
        },
        grids=_grids(run),
        losses={name: model_plots.loss_curves(folds) for name, folds in losses.items() if folds},
        importances={
            name: model_plots.feature_importance(np.array(forest.feature_importance))
            for name, forest in findings.forests.items()
        },
        typical=typical,
        mistakes=mistakes,
        record=json.dumps({"settings": findings.settings, "versions": findings.versions}, indent=2),
    )


def _grids(run: Run) -> dict[str, Plot]:
    trials = defaultdict(list)
    for trial in run.search.drop_null().to_pylist():
        if json.loads(trial["settings"]):
            trials[trial["experiment"]].append(trial)
    return {name: model_plots.grid_heat_map(trials[name]) for name in run.info.experiments if name in trials}
