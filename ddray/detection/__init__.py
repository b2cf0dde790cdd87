"""Timed events in long recordings."""
