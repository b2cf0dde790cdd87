"""The table of experiments. Adding one is adding a row."""

from collections.abc import Iterable

from ddray.errors import InputError, did_you_mean
from ddray.evaluation.experiment import Experiment, grid
from ddray.models.fusion import Fusion
from ddray.models.keyframe_svm import KeyframeSvm
from ddray.models.neural.cnn_lstm import CnnLstm
from ddray.models.neural.lstm import SequenceLstm
from ddray.models.phog_forest import PhogForest
from ddray.models.phog_knn import PhogKnn
from ddray.models.phog_mlp import PhogMlp
from ddray.models.phog_svm import PhogSvm

KEYFRAMES = [6, 8, 10, 12, 14]
UNITS = [[32, 32], [32, 64], [64, 128]]
LEARNING_RATES = [0.01, 0.001, 0.0001]


def _skeleton_lstm(name: str, sequence: str, on_keyframes: bool) -> Experiment:
    every_k, best_k = ({"keyframes": KEYFRAMES}, {"keyframes": [10]}) if on_keyframes else ({}, {})
    return Experiment(
        name,
        SequenceLstm,
        grid(units=UNITS, **every_k, learning_rate=LEARNING_RATES),
        quick_grid=grid(units=[[32, 32]], **best_k, learning_rate=[0.01, 0.001]),
        default=grid(units=[[32, 64]], **best_k, learning_rate=[0.001])[0],
        constants={"sequence": sequence},
        neural=True,
    )


def _cnn_lstm(backbone: str) -> Experiment:
    return Experiment(
        f"{backbone}-lstm",
        CnnLstm,
        grid(units=[32, 64], learning_rate=[0.01, 0.001]),
        quick_grid=grid(units=[32], learning_rate=[0.01]),
        default={"units": 32, "learning_rate": 0.01},
        constants={"backbone": backbone},
        trial_per="fold",
        neural=True,
    )


_TABLE = (
    _skeleton_lstm("joints-lstm", "joints", on_keyframes=False),
    _skeleton_lstm("adf-lstm", "adf", on_keyframes=False),
    _skeleton_lstm("joints-key-lstm", "joints", on_keyframes=True),
    _skeleton_lstm("adf-key-lstm", "adf", on_keyframes=True),
    Experiment(
        "adf-key-svm",
        KeyframeSvm,
        grid(keyframes=[8, 10, 14], c=[10.0, 30.0], gamma=[0.1, 0.3]),
        quick_grid=grid(keyframes=[10], c=[10.0], gamma=[0.1, 0.3]),
        default={"keyframes": 10, "c": 10.0, "gamma": 0.3},
    ),
    _cnn_lstm("vgg16"),
    _cnn_lstm("inception"),
    Experiment(
        "phog-rf",
        PhogForest,
        grid(pca=[None, 64], features_per_split=["sqrt", "log2"]),
        quick_grid=grid(pca=[None, 32], features_per_split=["sqrt"]),
        default={"pca": None, "features_per_split": "sqrt"},
        random_protocols=True,
    ),
    Experiment(
        "phog-svm",
        PhogSvm,
        grid(pca=[None, 64], c=[1.0, 10.0], gamma=[0.1, 0.3]),
        quick_grid=grid(pca=[None, 32], c=[10.0], gamma=[0.3]),
        default={"pca": None, "c": 10.0, "gamma": 0.3},
        random_protocols=True,
    ),
    Experiment(
        "phog-knn",
        PhogKnn,
        grid(pca=[None, 64], neighbours=[1, 3, 7]),
        quick_grid=grid(pca=[None], neighbours=[1, 3]),
        default={"pca": None, "neighbours": 3},
        random_protocols=True,
    ),
    Experiment(
        "phog-mlp",
        PhogMlp,
        grid(pca=[None, 64], width=[64, 128]),
        quick_grid=grid(pca=[64], width=[128]),
        default={"pca": 64, "width": 128},
        random_protocols=True,
    ),
    Experiment("fusion", Fusion, grid(), quick_grid=grid(), default={}, inputs_optional=True),
)
EXPERIMENTS = {experiment.name: experiment for experiment in _TABLE}


def experiments_named(names: Iterable[str] | None) -> list[Experiment]:
    """Return the named experiments in the table's order, or all of them for None."""
    wanted = list(EXPERIMENTS if names is None else names)
    for name in wanted or [""]:
        if name not in EXPERIMENTS:
            hint = did_you_mean(name, EXPERIMENTS)
            raise InputError(f'There is no experiment "{name}".{hint} The experiments are {", ".join(EXPERIMENTS)}.')
    return [experiment for experiment in _TABLE if experiment.name in wanted]
