import os
import re
import signal
import subprocess
import time
import uuid

import psutil
import pytest

from ddray.settings.job import Settings
from ddray.vision import blazepose
from ddray.vision.weights import cache_folder
from tests.commands import DDRAY
from tests.needs import need_programs

pytestmark = pytest.mark.slow

ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
QUICK = ["--experiments", "adf-key-lstm", "--quick"]


def need_isolation():
    need_programs("unshare", "ip", "strace")
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a network namespace")


def test_a_local_run_listens_on_loopback_contacts_no_one_and_is_quiet(no_cluster, drawn_clips, tmp_path):
    need_isolation()
    blazepose.fingerprint(Settings())  # Missing weights are the one thing that a run may fetch.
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


@pytest.mark.parametrize("stage", ["Extracting", "Searching"])
def test_ctrl_c_leaves_no_process_behind(no_cluster, drawn_clips, tmp_path, stage):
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
        started = {*psutil.Process(job.pid).children(recursive=True), *processes_marked(mark)}
        os.killpg(job.pid, signal.SIGINT)
        assert "Traceback" not in job.stderr.read()
        assert job.wait(60) == 130
    assert len(started) > 5
    deadline = time.monotonic() + 15
    while left := [each for each in started if is_alive(each)] + processes_marked(mark):
        assert time.monotonic() < deadline, left
        time.sleep(0.2)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
