"""A Ray head node on loopback, as `ray start` gives it."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from ddray.extractors.weights import cache_folder
from ddray.runtime.private_cluster import confinement

RAY = str(Path(sys.executable).with_name("ray"))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def head_node(*options, environment=None):
    """Yield the environment in which `ray job` finds the node."""
    environment = {**os.environ, **confinement(), **(environment or {}), "RAY_AUTH_MODE": "token"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    environment["DDRAY_CACHE"] = str(cache_folder())
    subprocess.run([RAY, "get-auth-token", "--generate"], env=environment, check=True, capture_output=True)
    dashboard_port = free_port()
    ports = [f"--port={free_port()}", f"--dashboard-port={dashboard_port}", f"--ray-client-server-port={free_port()}"]
    ports.append(f"--dashboard-agent-listen-port={free_port()}")
    command = [RAY, "start", "--head", "--block", "--disable-usage-stats", "--num-cpus=2", *ports, *options]
    head = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    environment = {**environment, "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{dashboard_port}"}
    try:
        deadline = time.monotonic() + 180
        while subprocess.run([RAY, "job", "list"], env=environment, capture_output=True).returncode:
            assert head.poll() is None, "The head node ended"
            assert time.monotonic() < deadline, "The head node did not come up"
            time.sleep(1)
        yield environment
    finally:
        head.terminate()
        head.wait(60)
