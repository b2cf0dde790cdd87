"""Which fits run one after another on the same worker, and in what order."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence

from ddray.evaluation.experiments import EXPERIMENTS
from ddray.steps.fit import Fit

LEAST_TRIALS_PER_WORKER = 6


def group_into_trials(fits: Sequence[Fit], workers: int) -> list[list[Fit]]:
    """Fits that share a compiled function or a first stage stay together, unless that would leave workers idle.

    Grids run from small models to large ones. Taken backwards, the last trials are short and workers finish together.
    """
    groups: dict[str, dict[object, list[Fit]]] = defaultdict(lambda: defaultdict(list))
    for fit in fits:
        groups[fit.experiment][_shared_work(fit)].append(fit)
    ordered = [group for of_experiment in groups.values() for group in reversed(of_experiment.values())]
    size = math.ceil(len(fits) / (workers * LEAST_TRIALS_PER_WORKER))
    return [group[first : first + size] for group in ordered for first in range(0, len(group), size)]


def name_of(fits: Sequence[Fit]) -> str:
    """Return the experiment, with the settings that all of `fits` have."""
    shared = [(name, value) for name, value in fits[0].point.items() if all(fit.point[name] == value for fit in fits)]
    settings = ", ".join(f"{name}={value}" for name, value in shared)
    return f"{fits[0].experiment} ({settings})" if settings else fits[0].experiment


def _shared_work(fit: Fit) -> object:
    if EXPERIMENTS[fit.experiment].trial_per == "fold":
        return fit.split.train.tobytes()
    return json.dumps({**fit.point, "learning_rate": None})
