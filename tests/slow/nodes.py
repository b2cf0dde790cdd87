"""A Ray cluster on loopback whose nodes are processes that can be started apart and killed."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from ddray.extractors.weights import cache_folder
from ddray.runtime.private_cluster import confinement
from tests.commands import ALL_ON_RAY
from tests.slow.faults import kill_all

NOTICE_DEATH_SOON = {"health_check_period_ms": 500, "health_check_failure_threshold": 6}


class Nodes:
    """The head has no CPUs to give, as on a cloud cluster."""

    def __init__(self, environment):
        cache = {"DDRAY_CACHE": str(cache_folder())}  # It would move with the home folder.
        self._environment = {**os.environ, **confinement(), **cache, **environment, "RAY_AUTH_MODE": "token"}
        self.processes = []
        self._address = self._start([], head=True, num_cpus=0, _system_config=NOTICE_DEATH_SOON)
        self.environment = {**self._environment, "RAY_ADDRESS": self._address, ALL_ON_RAY: "1"}
        """In which a command runs on the cluster."""

    def add(self, cpus=1, gpus=0, inside=()):
        self._start(inside, head=False, gcs_address=self._address, num_cpus=cpus, num_gpus=gpus)
        return self.processes[-1]

    def kill(self, node):
        kill_all(node.pid)
        node.communicate()
        self.processes.remove(node)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.processes[::-1]:
            self.kill(node)

    def _start(self, inside, **options):
        command = [*inside, sys.executable, "-m", __name__, json.dumps(options)]
        checkout = Path(__file__).parents[2]
        self.processes.append(subprocess.Popen(command, cwd=checkout, env=self._environment, stdout=subprocess.PIPE))
        address = self.processes[-1].stdout.readline().decode().strip()
        assert address.startswith("127.0.0.1:")
        return address


def _run_node(head, **options):
    """`ray start` will not join a cluster on loopback, so this does what ray.cluster_utils does."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    any_ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": None}
    small = {"object_store_memory": 100 << 20, "include_dashboard": False, "include_log_monitor": False}
    node = Node(RayParams(**any_ports, **small, no_monitor=True, **options), head=head)
    print(node.gcs_address, flush=True)
    os.close(sys.stdout.fileno())
    signal.pause()


if __name__ == "__main__":
    _run_node(**json.loads(sys.argv[1]))
