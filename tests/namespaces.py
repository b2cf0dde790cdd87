"""Commands that see a disk of their own."""

import shutil
import subprocess

import pytest


def with_own_disk(folder, options="size=50m"):
    """Return the start of a command for which `folder` is a new, empty disk."""
    folder.mkdir(parents=True, exist_ok=True)
    script = 'mount -t tmpfs -o "$1" tmpfs "$0" && shift && exec "$@"'
    start = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, str(folder), options]
    if not shutil.which("unshare") or subprocess.run([*start, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare, and the right to make a mount namespace")
    return start
