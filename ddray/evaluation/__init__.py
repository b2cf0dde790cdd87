"""Experiments, folds and scores."""
