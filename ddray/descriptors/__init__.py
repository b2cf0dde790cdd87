"""Pure functions from extracted samples to what models read."""

from importlib import import_module

from ddray.descriptors.catalogue import DESCRIPTORS

for _module in ("sequences", "motion_history", "fusion"):
    import_module(f"{__name__}.{_module}")
DESCRIPTORS.seal()
