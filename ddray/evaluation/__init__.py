"""Folds, the nested search, metrics and runs."""
