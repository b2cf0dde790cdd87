"""Running `ddray` as a user does."""

import os
import subprocess
import sys

import ray

DDRAY = [sys.executable, "-c", "from ddray.cli.app import main; main()"]


def run_ddray(*arguments, env=None, expect=0):
    """Run a command, on the tests' cluster if that is up, and check its exit status."""
    address = {"RAY_ADDRESS": ray.get_runtime_context().gcs_address} if ray.is_initialized() else {}
    result = subprocess.run(
        [*DDRAY, *map(str, arguments)],
        env={**os.environ, **address, **(env or {})},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == expect, result.stderr
    assert "Traceback" not in result.stderr
    return result
