"""Switches that libraries read once, on import."""

import os

NO_TELEMETRY = {
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def silence_libraries() -> None:
    """Turn off telemetry and start-up chatter. Importing ddray calls this, so it holds on workers too."""
    for name, value in {**NO_TELEMETRY, "TF_CPP_MIN_LOG_LEVEL": "3"}.items():
        os.environ.setdefault(name, value)
