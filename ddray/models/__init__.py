"""Classifiers behind one protocol. Each file registers its own experiments."""

from importlib import import_module

from ddray.models.experiment import EXPERIMENTS

for _module in ("neural.lstm", "svm", "neural.cnn_lstm", "phog", "fusion.model"):  # in the order of the reports
    import_module(f"{__name__}.{_module}")
EXPERIMENTS.seal()
