"""Classifiers behind one protocol."""
