"""Plots of the search for settings, and of what the fitted models tell about themselves."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ddray.arrays import FloatArray
from ddray.descriptors.motion_history import BINS, LEVELS
from ddray.report.figures import BLUE, GREY, INK, ORANGE, new_axes, plot
from ddray.report.run_tables import PHOG_LEVEL_STARTS
from ddray.wording import setting_name, setting_value


@plot
def grid_heat_map(trials: Sequence[Mapping[str, Any]]) -> Figure:
    """Draw one experiment's scored rows of the search, with the setting that has most values along the columns."""
    points = [json.loads(trial["settings"]) for trial in trials]
    names = dict.fromkeys(name for point in points for name in point)
    values = {name: {setting_value(point.get(name)) for point in points} for name in names}
    across = max(names, key=lambda name: len(values[name]))
    down = [name for name in names if name != across and len(values[name]) > 1]
    scores, chosen = defaultdict(list), Counter[tuple[str, str]]()
    for point, trial in sorted(zip(points, trials, strict=True), key=lambda pair: [*map(_order, pair[0].values())]):
        cell = ", ".join(setting_value(point.get(name)) for name in down), setting_value(point.get(across))
        scores[cell].append(100 * trial["inner_accuracy"])
        chosen[cell] += trial["chosen"]
    rows, columns = (list(dict.fromkeys(part)) for part in zip(*scores, strict=True))
    means = np.array([[np.mean(scores.get((row, column), np.nan)) for column in columns] for row in rows])

    figure, axes = new_axes(0.62 * len(columns), 0.3 * len(rows))
    axes.imshow(means, cmap="Blues", aspect="auto", interpolation="none")
    for (row, column), mean in np.ndenumerate(means):
        if np.isfinite(mean):
            colour = "white" if mean > (np.nanmin(means) + np.nanmax(means)) / 2 else INK
            axes.text(column, row, f"{mean:.1f}", ha="center", va="center", size=8, color=colour)
        if chosen[rows[row], columns[column]]:
            axes.add_patch(Rectangle((column - 0.47, row - 0.44), 0.94, 0.88, fill=False, color=ORANGE, linewidth=2))
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xlabel(setting_name(across))
    axes.set_title(", ".join(map(setting_name, down)), x=-0.03, ha="right", size=9)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


@plot
def loss_curves(folds: Sequence[FloatArray]) -> Figure:
    figure, axes = new_axes(2.4, 1.4)
    for losses in folds:
        axes.plot(np.arange(1, losses.size + 1), losses.ravel(), color=BLUE, alpha=0.7, linewidth=1)
    axes.set(xlabel="Epoch", ylabel="Training loss", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


@plot
def feature_importance(importance: FloatArray) -> Figure:
    figure, axes = new_axes(5, 1.6)
    draw_phog(axes, 100 * importance)
    axes.set_ylabel("Importance (%)")
    side = 2 ** (LEVELS - 1)
    cells = 100 * importance[PHOG_LEVEL_STARTS[-1] :].reshape(side, side, BINS).sum(axis=2)
    picture = figure.add_axes((1.06, 0, 0.42, 1), xticks=[], yticks=[], xlabel=f"Level {LEVELS - 1}, over the picture")
    image = picture.imshow(cells, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    picture.spines[:].set(visible=True, color=GREY)
    figure.colorbar(image, figure.add_axes((1.5, 0, 0.025, 1)), label="Importance (%)")
    return figure


def draw_phog(axes: Axes, values: FloatArray) -> None:
    """Draw a value for each element of a PHOG, with each level of the pyramid as wide as the others."""
    for level, part in enumerate(np.split(values, PHOG_LEVEL_STARTS[1:])):
        edges = np.linspace(level + 0.02, level + 0.98, len(part) + 1)
        axes.fill_between(edges, np.append(part, 0), step="post", color=BLUE, linewidth=0.3)
    axes.set_xticks(np.arange(LEVELS) + 0.5, [f"Level {level}" for level in range(LEVELS)])
    axes.set(xlim=(0, LEVELS), ylim=(0, None))
    axes.tick_params(axis="x", length=0)


def _order(value: Any) -> tuple[int, Any]:
    """Sort numbers and lists of them by size, before words."""
    return (0, np.ravel(value).tolist()) if isinstance(value, int | float | list) else (1, setting_value(value))
