"""Trials on Ray Tune. Tune schedules them and is told their scores; remembering results is the caller's job."""

import io
import logging
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, redirect_stdout
from functools import cache, partial
from itertools import chain
from typing import Any

from ray import tune

from ddray.errors import DdrayError
from ddray.offline import environment
from ddray.runtime.cluster import Cluster, quiet
from ddray.runtime.progress import progress
from ddray.runtime.sharing import Landmark, require_visible
from ddray.runtime.stage import TRIES, Config, Outcome, Round, Scores, Trials, pack, unpack

log = logging.getLogger(__name__)

REPORT_EVERY_S = 5
TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C stops the job, not only the search.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class _Trainable(tune.Trainable):
    """An actor that is reused from trial to trial, so that imports and compiled functions are too."""

    def setup(self, config: Config, packed: bytes, landmarks: Sequence[Landmark]) -> None:  # type: ignore[override]
        self._objective, self._landmarks = cache(partial(unpack, packed)), landmarks
        self.reset_config(config)

    def reset_config(self, new_config: Config) -> bool:
        self._steps: Iterator[Scores] | None = None
        self._scores: Scores = {}
        return True

    def step(self) -> dict[str, Any]:
        started, count = time.monotonic(), 0
        try:
            require_visible(self._landmarks)
            self._steps = self._steps or self._objective()(self.config)
            for scores in self._steps:
                self._scores, count = scores, count + 1
                if time.monotonic() - started > REPORT_EVERY_S:
                    return {**self._scores, "steps": count}
        except DdrayError as error:
            log.exception("A trial failed")
            return {"steps": count, "done": True, "error": type(error).__name__, "message": str(error)}
        return {**self._scores, "steps": count, "done": True}


class _Rounds(tune.Callback):
    """Hands out the rounds' series, shows their progress, and keeps the first error."""

    def __init__(self, rounds: Iterator[Round]) -> None:
        self._rounds, self._shown = rounds, ExitStack()
        self.error: DdrayError | None = None

    def next_series(self) -> Sequence[Sequence[Config]]:
        self.close()
        try:
            following = None if self.error else next(self._rounds, None)
        except DdrayError as error:  # Tune must get to end its actors.
            self.error, following = error, None
        if following is None:
            return []
        self._advance = self._shown.enter_context(
            progress(following.name, following.step_count, "fit", is_steady=False)
        )
        return following.series

    def on_trial_result(self, iteration: int, trials: list, trial: Any, result: dict, **info: Any) -> None:
        self._advance(result["steps"])
        self.error = self.error or Outcome[None](0, None, result.get("error"), result.get("message", "")).exception

    def close(self) -> None:
        self._shown.close()

    def __getstate__(self) -> dict:
        return {}  # Tune pickles its callbacks, and neither a progress bar nor a generator can be pickled.


class _InOrder(tune.search.Searcher):
    """Follows a finished trial with the next of its series, which the actor that has just become free then takes."""

    def __init__(self, rounds: _Rounds) -> None:
        super().__init__()
        self._rounds = rounds
        self._waiting = deque(map(deque, rounds.next_series()))
        self._running: dict[str, deque[Config]] = {}

    def suggest(self, trial_id: str) -> Any:
        if not self._waiting and not self._running:
            self._waiting = deque(map(deque, self._rounds.next_series()))
        # With more workers than series left, the longest is shared.
        rest = self._waiting.popleft() if self._waiting else max(self._running.values(), key=len, default=None)
        if not rest:
            return None if self._running else self.FINISHED
        self._running[trial_id] = rest
        config = rest.popleft()
        self._waiting = deque(filter(None, self._waiting))
        return config

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        if rest := self._running.pop(trial_id):
            self._waiting.appendleft(rest)

    def save(self, checkpoint_path: str) -> None:
        """Nothing resumes from Tune's own state."""


class _StopAtFirstError(tune.Stopper):
    """A full disk or a lost bucket would fail every other trial too, each in its own time."""

    def __init__(self) -> None:
        self._failed = False

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        self._failed |= "error" in result
        return False

    def stop_all(self) -> bool:
        return self._failed


def tune_on_ray(cluster: Cluster, trials: Trials, landmarks: Sequence[Landmark]) -> tune.ResultGrid:
    """Raise the first error of a trial. One whose worker died in every try raises nothing: check what it left."""
    workers, verbose = cluster.worker_count(), log.isEnabledFor(logging.DEBUG)
    with (
        environment(**TUNE_ENVIRONMENT, TUNE_MAX_PENDING_TRIALS_PG=str(workers)),
        quiet("ray.tune", "ray.air"),
        closing(_Rounds(chain([trials.first], trials.later))) as rounds,
        tempfile.TemporaryDirectory(prefix="ddray-tune-") as folder,
        redirect_stdout(sys.stderr if verbose else io.StringIO()),  # Tune always prints.
    ):
        trainable: Any = tune.with_parameters(_Trainable, packed=pack(trials.objective), landmarks=landmarks)
        results = tune.Tuner(
            type(trials.first.name, (trainable,), {}),  # The dashboard shows the class's name.
            tune_config=tune.TuneConfig(
                search_alg=_InOrder(rounds),
                num_samples=-1,
                reuse_actors=True,
                max_concurrent_trials=workers,
                trial_name_creator=lambda trial, title=trials.title: title(trial.config),  # type: ignore[misc]
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=trials.first.name,
                storage_path=folder,
                verbose=int(verbose),
                stop=_StopAtFirstError(),
                callbacks=[rounds],
                failure_config=tune.FailureConfig(max_failures=TRIES - 1),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if rounds.error:
        raise rounds.error
    return results
