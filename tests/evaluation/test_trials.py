from types import SimpleNamespace

import numpy as np
import pytest

from ddray.evaluation.fits import Fit
from ddray.evaluation.folds import Split
from ddray.evaluation.search import Search, related_fits
from ddray.models.experiment import EXPERIMENTS
from ddray.settings import EvaluationSettings


def search_of(name):
    splits = [Split(np.array([fold]), np.array([99])) for fold in range(15)]
    return [
        Fit(name, point, split, 0, f"{name} {point} {split.train}", False)
        for split in splits
        for point in EXPERIMENTS[name].grid
    ]


def test_each_shape_of_an_lstm_is_compiled_by_one_worker_and_the_largest_goes_first():
    trials = related_fits(search_of("adf-key-lstm"), workers=2)
    assert [len(trial) for trial in trials] == [45] * 15
    assert {(*fit.point["units"], fit.point["keyframes"]) for fit in trials[0]} == {(64, 128, 14)}


@pytest.mark.parametrize("workers", [1, 2, 50, 1000])
def test_every_fit_is_in_one_series_and_no_worker_is_left_idle(workers):
    fits = search_of("adf-lstm") + search_of("vgg16-lstm")
    trials = related_fits(fits, workers)
    assert sorted(fit.key for trial in trials for fit in trial) == sorted(fit.key for fit in fits)
    assert len(trials) >= min(workers, len(fits))


@pytest.mark.parametrize("beyond_paper", [True, False])
def test_the_setting_decides_whether_lstms_are_regularised(beyond_paper):
    data, lstm = SimpleNamespace(performers=list("abcd"), seed=0, plan=lambda *_: None), EXPERIMENTS["adf-key-lstm"]
    search = Search.plan(data, lstm, Split(np.arange(3), np.array([3])), EvaluationSettings(beyond_paper=beyond_paper))
    assert {lstm.build(point, 2, 0).regularised for point, _ in search.candidates} == {beyond_paper}
