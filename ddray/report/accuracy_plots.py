"""Plots of how accurate each experiment is."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ddray.evaluation.answers import BY_PERFORMER
from ddray.evaluation.metrics import Score
from ddray.report.accuracy_tables import SAME_PEOPLE
from ddray.report.figures import BLUE, GREY, INK, ORANGE, SKY, label, new_axes, plot
from ddray.report.published import PAPERS

ROW_INCHES = 0.28
WIDTH_INCHES = 3.6


@plot
def accuracy_bars(results: Sequence[Score]) -> Figure:
    """With intervals for the split by performer, and with standard deviations for a random one."""
    by_performer = results[0].protocol == BY_PERFORMER
    figure, axes = _experiment_axes(results, "Accuracy (%)")
    axes.barh(range(len(results)), [100 * result.accuracy for result in results], 0.68, color=_colour(results))
    published = {
        each.experiment: each.accuracy
        for paper in PAPERS
        for each in paper.figures
        if each.protocol == results[0].protocol
    }
    for row, result in enumerate(results):
        if by_performer and result.accuracy_low is not None and result.accuracy_high is not None:
            axes.plot([100 * result.accuracy_low, 100 * result.accuracy_high], [row, row], "|-", color=INK, lw=1)
        elif result.accuracy_std is not None:
            axes.errorbar(100 * result.accuracy, row, xerr=100 * result.accuracy_std, color=INK, lw=1, capsize=3)
        axes.text(103, row, f"{100 * result.accuracy:.1f}", va="center")
    marks = [
        (100 * published[each.experiment], row) for row, each in enumerate(results) if each.experiment in published
    ]
    if marks:
        name = "The paper, on other, private data"
        axes.plot(*np.transpose(marks), "D", color=BLUE, markerfacecolor="white", markersize=5, label=name)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, handletextpad=0)
    return figure


@plot
def accuracy_boxes(results: Sequence[Score]) -> Figure:
    """Over performers for the split by performer, and over repeats for a random one."""
    if results[0].protocol == BY_PERFORMER:
        unit, samples = "performer", [[tally.accuracy for tally in each.per_performer.values()] for each in results]
    else:
        unit, samples = "repeat", [each.repeat_accuracies for each in results]
    figure, axes = _experiment_axes(results, f"Accuracy of each {unit} (%)")
    axes.boxplot(
        [100 * np.array(sample) for sample in samples],
        positions=range(len(results)),
        widths=0.6,
        orientation="horizontal",
        manage_ticks=False,
        patch_artist=True,
        boxprops={"facecolor": _colour(results)},
        medianprops={"color": INK, "linewidth": 1.6, "clip_on": False},
        flierprops={"markersize": 3.5, "clip_on": False},
    )
    return figure


@plot
def confusion_matrix(result: Score) -> Figure:
    matrix = result.confusion
    counts = np.array(matrix.counts)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cell_inches = max(0.34 if len(counts) <= 12 else 0.24, 0.075 * len(str(counts.max())))
    figure, axes = new_axes(cell_inches * counts.shape[1], cell_inches * len(counts))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shares[row, column] > 0.55 else INK
        axes.text(column, row, counts[row, column], ha="center", va="center", size=8, color=colour, in_layout=False)
    axes.set_xticks(
        range(counts.shape[1]), map(label, matrix.predicted), rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(len(counts)), map(label, matrix.actions))
    axes.set_xlabel("Predicted action")
    axes.set_ylabel("True action")
    axes.spines[:].set(visible=True, color=GREY)
    return figure


def _experiment_axes(results: Sequence[Score], measure: str) -> tuple[Figure, Axes]:
    figure, axes = new_axes(WIDTH_INCHES, ROW_INCHES * (len(results) + 0.4))
    axes.set_yticks(range(len(results)), [label(result.experiment) for result in results])
    if results[0].protocol != BY_PERFORMER:
        measure += f"\n{results[0].protocol}: the {SAME_PEOPLE}"
    axes.set(xlim=(0, 100), ylim=(len(results) - 0.3, -0.7), xlabel=measure)
    axes.grid(axis="x")
    axes.tick_params(axis="y", length=0, pad=6)
    return figure, axes


def _colour(results: Sequence[Score]) -> str:
    return SKY if results[0].protocol == BY_PERFORMER else ORANGE
