import os
import re
import signal
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from ddray.extractors.blazepose.estimator import fetch
from ddray.extractors.weights import cache_folder
from ddray.settings import Settings
from tests.commands import DDRAY
from tests.needs import need_programs
from tests.slow.faults import finish, says, started

pytestmark = pytest.mark.slow

ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
QUICK = ["--experiments", "adf-key-lstm", "--quick"]


def need_isolation():
    need_programs("unshare", "ip", "strace")
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a network namespace")


def test_a_local_run_listens_on_loopback_contacts_no_one_and_is_quiet(no_cluster, drawn_clips, tmp_path):
    need_isolation()
    fetch(Settings())  # Missing weights are the one thing that a run may fetch.
    switches = ("RAY_", "OPENVINO_", "AWS_", "CI", "TF_", "HF_HUB_DISABLE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(switches)}
    environment |= {"HOME": str(tmp_path), "DDRAY_CACHE": str(cache_folder())}
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=bind,connect",
        "-e",
        "signal=none",
        "-o",
        tmp_path / "calls",
    ]
    command = [*ISOLATED, *trace, *DDRAY, "eval", drawn_clips, *QUICK, "--store", tmp_path / "store"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr

    calls = re.findall(
        r'(bind|connect)\(\d+, \{sa_family=AF_INET6?, sin6?_port=htons\((\d+)\)[^"]*"([^"]+)"',
        (tmp_path / "calls").read_text(),
    )
    assert len(calls) > 20
    # Port 0 is how a free port is found: such a socket is closed again without listening.
    outside = {call for call in calls if not re.match(r"(::ffff:)?127\.|::1$", call[2]) and call[:2] != ("bind", "0")}
    assert not outside
    assert "Ray dashboard: http://127.0.0.1:" in result.stderr
    stages = ("Ray dashboard", "Reading", "Extracting", "Describing", "Searching", "Scoring", "To see this report")
    assert [line for line in result.stderr.splitlines() if not line.startswith(stages)] == []


def processes_marked(mark):
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        if process.info["status"] != psutil.STATUS_ZOMBIE and (process.info["environ"] or {}).get("DDRAY_MARK") == mark:
            found.append(process)
    return found


@pytest.mark.parametrize(
    ("stage", "send", "number", "status"),
    [
        ("Extracting", os.killpg, signal.SIGINT, 130),
        ("Searching", os.killpg, signal.SIGINT, 130),
        ("Extracting", os.kill, signal.SIGTERM, 143),
        ("Extracting", os.kill, signal.SIGKILL, -9),
    ],
)
def test_a_signal_ends_a_job_quietly_and_leaves_no_process_behind(
    no_cluster, drawn_clips, tmp_path, stage, send, number, status
):
    mark = uuid.uuid4().hex
    store = ["--store", tmp_path] if stage == "Extracting" else []
    command = [*DDRAY, "eval", drawn_clips, "--experiments", "adf-key-lstm", *store]
    with subprocess.Popen(
        command,
        env={**os.environ, "DDRAY_MARK": mark},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell ignores it.
    ) as job:
        assert any(line.startswith(stage) for line in job.stderr)
        time.sleep(3)
        # While Ray Data is still starting, one of its threads can end the process first, with status 1.
        while store and job.poll() is None and not any(tmp_path.glob("pose/*/*.parquet")):
            time.sleep(0.1)
        processes = {*psutil.Process(job.pid).children(recursive=True), *processes_marked(mark)}
        send(job.pid, number)
        assert not re.search("Traceback|SIGTERM|PC: @", said := job.stderr.read())
        assert job.wait(60) == status, said
    assert len(processes) > 5
    deadline = time.monotonic() + 15
    while left := [each for each in processes if is_alive(each)] + processes_marked(mark):
        assert time.monotonic() < deadline, left
        time.sleep(0.2)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


CALLER = """
import logging, os, signal, sys
import ray.data
from ray._private import ray_constants

def state():
    context, levels = ray.data.DataContext.get_current(), [logging.getLogger(f"ray.{n}").level for n in ("data",)]
    return dict(os.environ), context.max_errored_blocks, context.enable_progress_bars, levels, \\
        signal.getsignal(signal.SIGTERM), ray_constants.ENABLE_RAY_CLUSTER

before = state()
import ddray
for name in ("a", "b"):
    ddray.evaluate(sys.argv[1], experiments="phog-knn", quick=True, store=f"{sys.argv[2]}/{name}")
    assert state() == before, [(old, new) for old, new in zip(before, state()) if old != new]
"""


def test_a_call_from_python_leaves_the_callers_process_as_it_was(no_cluster, drawn_clips, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TF_", "OPENVINO_"))}
    command = [sys.executable, "-c", CALLER, drawn_clips, tmp_path]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr


def test_a_start_that_fails_is_tried_again(no_cluster, faults, drawn_clips, no_dashboard, tmp_path):
    stuck = faults.hold("agent")  # The raylet waits for its agent, as on a busy machine.
    command = ["extract", drawn_clips, "--features=motion", *no_dashboard, "--store", tmp_path]
    with started(*command, env=faults.environment) as job:
        agents = stuck.wait(job)
        assert says(job, "Trying again")
        stuck.release()
        finish(job)
    assert not any(map(is_alive, agents))
