"""Measurements of ddray beside what users would otherwise run. Start them from the repository's root."""
