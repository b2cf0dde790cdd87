"""Scheduling of steps on Ray Data, Tune and Train."""
