"""Environment variables that libraries read, set for a job and not left behind in the caller's process."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

NO_TELEMETRY = {
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def silence_libraries() -> None:
    """Turn off telemetry and start-up chatter, unless the user has chosen. It must precede the libraries' import."""
    for name, value in {**NO_TELEMETRY, "TF_CPP_MIN_LOG_LEVEL": "3"}.items():
        os.environ.setdefault(name, value)


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        _restore(before)


@contextmanager
def environment_kept() -> Iterator[None]:
    """Undo whatever the block sets, as Ray and TensorFlow do on import."""
    before = dict(os.environ)
    try:
        yield
    finally:
        _restore(dict.fromkeys(os.environ) | before)


def _restore(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
