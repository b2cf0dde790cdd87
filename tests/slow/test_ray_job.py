import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest

from tests.browser import open_page
from tests.commands import run_ddray
from tests.head_node import RAY, free_port, head_node
from tests.manifests import rows_of, write_manifest
from tests.slow.faults import started, wait_until

pytestmark = pytest.mark.slow

METRICS_PORT = free_port()
SECRET = "a-secret-in-the-runtime-environment"


@pytest.fixture(scope="module")
def head(_session_cluster, _session_faults):
    _session_cluster.close()
    with head_node(f"--metrics-export-port={METRICS_PORT}", environment=_session_faults.environment) as environment:
        yield environment


def test_full_eval_runs_as_a_submitted_job(head, demo_store):
    command = [RAY, "job", "submit", "--", "python", "-m", "ddray.jobs.full_eval"]
    job = subprocess.run(command, env=head, capture_output=True, text=True, timeout=900)
    assert job.returncode == 0, job.stdout + job.stderr
    assert "The data is synthetic" in job.stdout
    assert "To see this report again: ddray report " in job.stdout
    report = json.dumps(json.loads(run_ddray("report", "--format", "json").stdout))
    assert all(name in report for name in ("adf-key-lstm", "adf-key-svm", "phog-rf"))


def metrics(token):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.addheaders = [("Authorization", f"Bearer {token}")]
    with direct.open(f"http://127.0.0.1:{METRICS_PORT}/metrics") as page:
        found = re.findall(r'^ray_ddray_(\w+)\{.*stage="Extracting".*\} (\S+)$', page.read().decode(), re.MULTILINE)
    return {(name, float(value)) for name, value in found}


def test_a_job_with_its_own_runtime_environment_shows_its_names_and_metrics(head, faults, drawn_clips, tmp_path):
    (tmp_path / "bad.mp4").write_bytes(b"not a video")
    rows = [*rows_of(drawn_clips), {"path": "bad.mp4", "performer": "driver1", "action": "phone"}]
    (tmp_path / "uploaded").mkdir()
    (tmp_path / "uploaded/job.yaml").write_text("evaluation: {experiments: [phog-knn], quick: true}")
    variables = {"OMP_NUM_THREADS": "2", "AWS_SECRET_ACCESS_KEY": SECRET}
    runtime = json.dumps({"working_dir": str(tmp_path / "uploaded"), "env_vars": variables})
    command = ["job", "submit", "--runtime-env-json", runtime, "--", "python", "-m", "ddray.jobs.full_eval"]
    options = ["--config", "job.yaml", "--store", tmp_path / "store", "--out", tmp_path / "run", "--verbose"]
    token = Path(head["RAY_AUTH_TOKEN_PATH"]).read_text().strip()
    in_search = faults.hold("write", "/fits/")
    with started(*command, write_manifest(tmp_path / "clips.csv", rows), *options, env=head, program=[RAY]) as job:
        worker, *_ = in_search.wait(job)
        assert "Searching" in " ".join(worker.cmdline())
        wait_until(lambda: {("videos_done", 12), ("videos_failed", 1)} <= metrics(token))
        assert any(name == "frames_per_second" and value > 0 for name, value in metrics(token))
        with open_page(f"{head['RAY_API_SERVER_ADDRESS']}/#/actors", width=1600) as visit:
            page = visit.page
            page.set_default_timeout(60_000)
            page.locator("input[type=password]").fill(token)
            page.keyboard.press("Enter")
            for name in ("Extracting", "Searching"):
                page.get_by_text(name).first.wait_for()
            page.screenshot(path=tmp_path / "actors.png")
        in_search.release()
        output, _ = job.communicate(timeout=400)
    assert "exit code 3" in output
    assert re.search(r"phog-knn \(pca=None, neighbours=3\) +TERMINATED", output)
    assert "log_likelihood" in output
    assert f"ddray report {tmp_path / 'run'}" in output
    assert {event["threads"] for event in faults.events("decode")} == {"2"}
    assert SECRET not in output + (tmp_path / "run/run.json").read_text()
