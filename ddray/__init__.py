"""Distracted-driver action recognition from in-cabin video. Each command is a function here."""

import lazy_loader

from ddray.offline import environment_kept

# The public names are in __init__.pyi. Each loads on first use, so that `ddray --help` does not wait for the rest.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = environment_kept()(_load)  # OpenCV and threadpoolctl set variables on import.
