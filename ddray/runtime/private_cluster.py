"""A Ray cluster for one job on this machine: on loopback, contacting no one, and gone when the job is."""

import atexit
import logging
import os
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ddray.errors import DdrayError
from ddray.offline import NO_TELEMETRY, environment
from ddray.storage.output import can_write_in

log = logging.getLogger(__name__)

START_TRIES = 3
MARK = "DDRAY_PRIVATE_CLUSTER"
_SWEEP = f"""
import contextlib, sys, psutil
sys.stdin.read()
for process in psutil.process_iter(["environ"]):
    if (process.info["environ"] or {{}}).get("{MARK}") == sys.argv[1]:
        with contextlib.suppress(psutil.Error):
            process.kill()
"""


@contextmanager
def private_cluster(init: Callable[..., Any]) -> Iterator[Any]:
    """Start Ray with `init`, which is `ray.init` with the job's options, and yield its context."""
    import ray

    for tries_left in reversed(range(START_TRIES)):
        with _swept_up() as mark, _on_loopback():
            try:
                try:
                    # SPT_NOENV keeps Ray's process titles from overwriting the environment, which holds the mark.
                    with environment(**confinement(), **{MARK: mark}, SPT_NOENV="1"):
                        context = init(address="local")
                except Exception as error:  # Ray raises plain Exceptions here.
                    reason = str(error).strip().partition("\n")[0]
                    if not tries_left:
                        raise DdrayError(f"Ray did not start in {START_TRIES} tries: {reason}") from None
                    log.warning("Ray did not start, as can happen on a busy machine. Trying again. %s", reason)
                    continue
                yield context
                return
            finally:
                ray.shutdown(wait_for_processes=True)


def confinement() -> dict[str, str]:
    """Return the environment in which Ray's processes listen on loopback alone and contact no one.

    A head node asks the cloud metadata addresses for its provider unless its home folder holds a launcher file, so it
    gets a home of its own. Workers need the real one back, as credentials live there.
    """
    return {
        **NO_TELEMETRY,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_AUTH_TOKEN_PATH": _token_file(),
        "HOME": str(_private_home()),
        "PYTHONUSERBASE": site.getuserbase(),  # Packages installed with `pip --user` are found through HOME.
    }


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Ray reads RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER once, on import, and has no public way to change it."""
    from ray._private import ray_constants

    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


@contextmanager
def _swept_up() -> Iterator[str]:
    """Yield a mark for Ray's environment. What bears it is killed when the block ends, or this process does.

    Ray's agents outlive `kill -9` by minutes, and a start that times out leaves processes too.
    """
    mark = uuid.uuid4().hex
    with subprocess.Popen([sys.executable, "-c", _SWEEP, mark], stdin=subprocess.PIPE, start_new_session=True):
        yield mark


def _token_file() -> str:
    """Return the user's own token file, which Ray would make in the private home, where the user never looks."""
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    if not path.exists():
        if not can_write_in(str(path.parent)):
            path = _private_home() / "auth_token"
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", buffering=1, dir=path.parent) as secret, suppress(FileExistsError):
            print(secrets.token_hex(32), file=secret)
            os.link(secret.name, path)  # Only its owner can read it, and of two jobs one wins.
    return str(path)


@cache
def _private_home() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="ddray-home-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    return folder
