"""Data sets, and the files of stores, runs and models."""
