"""Watching a job's processes from outside, and crashing or holding them at a chosen moment.

The moments are `probe` and `decode` (a video is opened), `write` (a file is about to get its name),
`start` (of a worker), `gpu` (a GPU worker is about to try its GPU) and `agent` (the start of one of Ray's agents).
"""

import json
import os
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from tests.commands import DDRAY

CHEAP = ["--experiments", "phog-knn,phog-svm", "--quick"]
PATIENCE_S = 400


class Faults:
    def __init__(self, folder):
        self.folder = folder
        search_path = [str(Path(__file__).with_name("injection")), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        self.environment = {"DDRAY_TEST_FAULTS": str(folder), "PYTHONPATH": os.pathsep.join(filter(None, search_path))}
        self.forget()

    def forget(self):
        for rule in self.folder.glob("*.rule"):
            rule.unlink()
        (self.folder / "events").write_text("")

    def events(self, kind, text=""):
        events = map(json.loads, (self.folder / "events").read_text().splitlines())
        return [event for event in events if event["kind"] == kind and text in event["path"]]

    def paths(self, kind, text=""):
        return [event["path"] for event in self.events(kind, text)]

    def crash(self, kind, text=""):
        self._add(kind, text, 0, "crash")

    def hold(self, kind, text="", after=0):
        """Stop each process that reaches such a moment, but for the first `after`, until the hold is released."""
        return Hold(self._add(kind, text, after, "hold"))

    def _add(self, kind, text, after, action):
        file = self.folder / f"{uuid.uuid4().hex}.rule"
        file.write_text(json.dumps({"kind": kind, "text": text, "after": after, "action": action}))
        return file


class Hold:
    def __init__(self, rule):
        self._rule = rule

    def wait(self, job, count=1):
        """Return the processes that are held, once there are `count`."""
        wait_until(lambda: len(self.pids()) >= count or job.poll() is not None)
        assert job.poll() is None, job.communicate()
        return [psutil.Process(pid) for pid in self.pids()]

    def release(self):
        self._rule.unlink()

    def pids(self):
        return {int(file.suffix[1:]) for file in self._rule.parent.glob(f"{self._rule.stem}.[0-9]*")}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def started(*arguments, env, program=DDRAY):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*program, *map(str, arguments)], env={**os.environ, **env}, **pipes) as job:
        try:
            yield job
        finally:
            if job.poll() is None:
                kill_all(job.pid)


def says(job, text):
    """Read a started command's stderr up to a line with `text`. One that stays silent is killed."""
    (timer := threading.Timer(PATIENCE_S, kill_all, [job.pid])).start()
    try:
        return any(text in line for line in job.stderr)
    finally:
        timer.cancel()


def finish(job, expect=0):
    """Wait for a started command, and return its stderr."""
    _, stderr = job.communicate(timeout=PATIENCE_S)
    assert job.returncode == expect, stderr
    assert "Traceback" not in stderr, stderr
    return stderr


def kill_all(pid):
    """`kill -9` a process and all that it started, as a power cut would."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        root.suspend()
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def predictions(run):
    return pq.read_table(run / "predictions.parquet")
