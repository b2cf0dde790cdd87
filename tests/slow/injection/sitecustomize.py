"""Loaded by every Python process that has this folder on its PYTHONPATH: the other half of tests/slow/faults.py."""

import json
import os
import signal
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["DDRAY_TEST_FAULTS"])


def _on_audit(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith(".partial"):
        _happen("write", str(arguments[1]))
    elif event == "open" and str(arguments[0]).endswith(".mp4"):
        frame = sys._getframe()
        while frame and not frame.f_code.co_filename.endswith(("/probe.py", "/decode.py")):
            frame = frame.f_back
        _happen(Path(frame.f_code.co_filename).stem if frame else "open", str(arguments[0]))
    elif event == "import" and arguments[0] == "ddray.runtime.stage" and "default_worker" in sys.argv[0]:
        _happen("start", "")
    elif event == "import" and arguments[0] == "jax" and "default_worker" in sys.argv[0]:
        _happen("gpu", "")


def _happen(kind, path):
    event = {"kind": kind, "path": path, "pid": os.getpid(), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}
    with open(FOLDER / "events", "a") as log:
        log.write(json.dumps(event | {"threads": os.environ.get("OMP_NUM_THREADS")}) + "\n")
    for file in FOLDER.glob("*.rule"):
        try:
            rule = json.loads(file.read_text())
        except FileNotFoundError, ValueError:
            continue
        if rule["kind"] == kind and rule["text"] in path and _count(kind, rule["text"]) > rule["after"]:
            if rule["action"] == "crash":
                os.kill(os.getpid(), signal.SIGSEGV)
            file.with_suffix(f".{os.getpid()}").touch()
            while file.exists():
                time.sleep(0.05)


def _count(kind, text):
    events = map(json.loads, (FOLDER / "events").read_text().splitlines())
    return sum(event["kind"] == kind and text in event["path"] for event in events)


if any(each.endswith("dashboard/agent.py") for each in sys.orig_argv[1:3]):
    _happen("agent", "")
sys.addaudithook(_on_audit)
