"""Running `ddray` as a user does."""

import os
import subprocess
import sys

import ray

ALL_ON_RAY = "DDRAY_TEST_ALL_ON_RAY"
"""With this variable set, stages of a few clips go to Ray's workers as large ones do."""
_PROGRAM = f"""
import os
if {ALL_ON_RAY!r} in os.environ:
    from ddray.runtime import job
    job.MOST_TASKS_WITHOUT_RAY = 0
from ddray.cli.app import main
main()
"""
DDRAY = [sys.executable, "-c", _PROGRAM]


def run_ddray(*arguments, **options):
    return run_python(*DDRAY[1:], *arguments, **options)


def run_python(*arguments, env=None, expect=0):
    """Run a command, on the tests' cluster if that is up, and check its exit status."""
    address = {}
    if ray.is_initialized():
        # Without the switch, Ray swaps a loopback address for the machine's own, where this cluster does not listen.
        address = {"RAY_ADDRESS": ray.get_runtime_context().gcs_address, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **address, **(env or {})},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == expect, result.stderr
    assert "Traceback" not in result.stderr
    return result
