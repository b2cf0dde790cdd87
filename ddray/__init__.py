"""Distracted-driver action recognition from in-cabin video."""

from ddray.offline import silence_libraries

silence_libraries()
