import json
import subprocess

import pytest

from tests.commands import run_ddray
from tests.head_node import RAY, head_node

pytestmark = pytest.mark.slow


def test_full_eval_runs_as_a_submitted_job(no_cluster):
    with head_node() as environment:
        command = [RAY, "job", "submit", "--", "python", "-m", "ddray.jobs.full_eval"]
        job = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert job.returncode == 0, job.stdout + job.stderr
    assert "The data is synthetic" in job.stdout
    assert "To see this report again: ddray report " in job.stdout
    report = json.dumps(json.loads(run_ddray("report", "--format", "json").stdout))
    assert all(name in report for name in ("adf-key-lstm", "adf-key-svm", "phog-rf"))
