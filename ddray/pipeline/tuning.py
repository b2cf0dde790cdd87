"""Fits as trials on Ray Tune. Tune schedules them; the store remembers them."""

import io
import logging
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from ray import tune
from ray._raylet import setproctitle  # type: ignore[attr-defined]

from ddray.errors import DamagedFileError, DdrayError, InputError
from ddray.offline import environment, silence_libraries
from ddray.pipeline.cluster import Cluster, quiet
from ddray.pipeline.landmarks import Landmark, require_visible
from ddray.pipeline.progress import Advance, progress
from ddray.pipeline.stage import TRIES
from ddray.report.text import counted
from ddray.steps.fit import Fit, FitData
from ddray.steps.trials import group_into_trials, name_of

log = logging.getLogger(__name__)

REPORT_EVERY_S = 5
TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C stops the job, not only the search.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class FitTrial(tune.Trainable):
    """Runs a list of fits on an actor that is reused, so that imports and compiled functions are too."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], data: FitData, trials: list[list[Fit]], landmarks: list[Landmark]
    ) -> None:
        silence_libraries()
        self._data, self._trials, self._landmarks = data, trials, landmarks
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._waiting = list(self._trials[new_config["trial"]])
        return True

    def step(self) -> dict[str, Any]:
        # An actor outlives its trial, so the dashboard has the trial's name only as the title of its process.
        setproctitle(f"ray::{type(self).__name__} {self.trial_name}")
        started, count = time.monotonic(), 0
        while self._waiting and time.monotonic() - started < REPORT_EVERY_S:
            fit = self._waiting.pop(0)
            try:
                require_visible(self._landmarks)
                if not self._data.is_finished(fit):  # It may be, when a trial starts again.
                    self._data.run(fit)
            except Exception as error:
                log.exception("A fit failed")
                return {"fits": count, "done": True, "failure": _Failure(_for_user(fit, error))}
            count += 1
        return {"fits": count, "done": not self._waiting}


class _Failure:
    """Carries an exception through Tune's results."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _Watcher(tune.Callback):
    def __init__(self, advance: Advance) -> None:
        self._advance = advance
        self.errors: list[Exception] = []

    def on_trial_result(self, iteration: int, trials: list, trial: Any, result: dict, **info: Any) -> None:
        self._advance(result["fits"])
        if "failure" in result:
            self.errors.append(result["failure"].error)

    def __getstate__(self) -> dict:
        return {}  # Tune pickles its callbacks, and a progress bar cannot be pickled.


class _StopAtFirstError(tune.Stopper):
    """A full disk or a lost bucket would fail every other trial too, each in its own time."""

    def __init__(self) -> None:
        self._failed = False

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        self._failed |= "failure" in result
        return False

    def stop_all(self) -> bool:
        return self._failed


def tune_fits(cluster: Cluster, data: FitData, stage: str, fits: Sequence[Fit]) -> None:
    """Run every fit, or raise. `Tuner.fit` is silent about failed trials, so the store has the last word."""
    cluster.require_worker()
    trials = group_into_trials(fits, cluster.worker_count())
    with (
        environment(**TUNE_ENVIRONMENT),
        quiet("ray.tune", "ray.air"),
        progress(stage, len(fits), "fit", is_steady=False) as advance,
        tempfile.TemporaryDirectory(prefix="ddray-tune-") as folder,
        redirect_stdout(sys.stderr if log.isEnabledFor(logging.DEBUG) else io.StringIO()),  # Tune always prints.
    ):
        watcher = _Watcher(advance)
        trainable: Any = tune.with_parameters(FitTrial, data=data, trials=trials, landmarks=cluster.landmarks)
        tune.Tuner(
            type(stage, (trainable,), {}),  # The dashboard shows the class's name.
            param_space={"trial": tune.grid_search(list(range(len(trials))))},
            tune_config=tune.TuneConfig(
                reuse_actors=True,
                max_concurrent_trials=cluster.worker_count(),
                trial_name_creator=lambda trial: name_of(trials[trial.config["trial"]]),
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=stage,
                storage_path=folder,
                verbose=0,
                stop=_StopAtFirstError(),
                callbacks=[watcher],
                failure_config=tune.FailureConfig(max_failures=TRIES - 1),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if watcher.errors:
        raise watcher.errors[0]
    finished = data.finished()
    if lost := [fit for fit in fits if fit.file_name not in finished]:
        raise DdrayError(
            f"{counted(len(lost), 'fit')} did not finish, {name_of(lost[:1])} among them: their worker crashed or "
            f"ran out of memory in each of {TRIES} tries. The same command resumes; fewer --workers leaves each more."
        )


def _for_user(fit: Fit, error: Exception) -> Exception:
    if isinstance(error, DamagedFileError | InputError | OSError):
        return error
    cause = error if isinstance(error, DdrayError) else f"{type(error).__name__}: {error}"
    return DdrayError(f"A fit of {name_of([fit])} failed: {cause}")
