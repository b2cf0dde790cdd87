"""Distracted-driver action recognition from in-cabin video. Each command is a function here."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that `ddray --help` and `ddray report` do not wait for the rest.
_MODULES = {
    "DdrayError": "errors",
    "InputError": "errors",
    "check": "api.check",
    "detect": "api.detect",
    "evaluate": "api.evaluate",
    "extract": "api.extract",
    "open_run": "api.report",
    "predict": "api.predict",
    "render": "api.render",
    "render_report": "api.report",
    "run_demo": "api.evaluate",
    "segment": "api.segment",
    "summary": "api.report",
    "train": "api.train",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ddray' has no attribute {name!r}")
    return getattr(import_module(f"ddray.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
