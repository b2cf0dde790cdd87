import csv
import json
import os
import shutil
import subprocess
import sys

from tests.commands import DDRAY, run_ddray
from tests.manifests import rows_of, write_manifest
from tests.namespaces import with_own_disk


def test_check_counts_a_sound_data_set(no_cluster, drawn_clips):
    found = json.loads(run_ddray("check", drawn_clips, "--format", "json").stdout)
    assert (found["clips"], found["problems"]) == (12, [])
    assert found["performers"] == ["driver1", "driver2", "driver3", "driver4"]
    assert found["actions"] == ["dashboard", "phone", "safe_driving"]


def test_check_shows_every_problem_at_once(no_cluster, drawn_clips, tmp_path):
    rows = rows_of(drawn_clips)
    (tmp_path / "bad.mp4").write_bytes(b"not a video")
    shutil.copy(rows[0]["path"], tmp_path / "copy.mp4")
    rows += [{**rows[-1], "path": name} for name in ("bad.mp4", "copy.mp4", "gone.mp4")]
    rows[1] |= {"start_s": 50, "end_s": 53}
    output = run_ddray("check", write_manifest(tmp_path / "clips.csv", rows), expect=2).stdout
    problems = [line for line in output.splitlines() if line.startswith("problem:")]
    assert len(problems) == 4
    for word in ("bad.mp4", "copy.mp4", "gone.mp4", "50"):
        assert any(word in problem for problem in problems)


def test_eval_lists_a_failed_clip_and_report_finds_the_latest_run(cluster, drawn_clips, tmp_path):
    (tmp_path / "bad.mp4").write_bytes(b"not a video")
    rows = [*rows_of(drawn_clips), {"path": "bad.mp4", "performer": "driver1", "action": "phone"}]
    manifest = write_manifest(tmp_path / "clips.csv", rows)
    result = run_ddray("eval", manifest, "--experiments", "phog-knn", "--quick", "--out", tmp_path / "run", expect=3)
    assert "failed: bad.mp4: " in result.stderr
    assert f"ddray report {tmp_path / 'run'}" in result.stderr
    assert run_ddray("report").stdout == result.stdout
    (row,) = csv.DictReader(run_ddray("report", "--format", "csv").stdout.splitlines())
    assert row["experiment"] == "phog-knn"


def test_unusable_arguments_end_with_status_2_and_a_message(no_cluster, drawn_clips, tmp_path):
    assert 'Did you mean "phog-rf"' in run_ddray("eval", drawn_clips, "--experiments", "phog_rf", expect=2).stderr
    assert "nowhere" in run_ddray("eval", tmp_path / "nowhere", expect=2).stderr
    assert "no run yet" in run_ddray("report", env={"DDRAY_HOME": str(tmp_path)}, expect=2).stderr


def test_help_and_report_import_no_heavy_library():
    code = "import sys, ddray, ddray.cli.app; ddray.render_report; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "ddray.report.formats" in modules
    assert not {"ray", "tensorflow", "keras", "openvino", "sklearn", "pandas", "matplotlib", "cv2"} & set(modules)


def test_help_shows_flags_without_a_value():
    for arguments in (["--help"], ["predict", "--help"]):
        assert "bool" not in run_ddray(*arguments).stdout


def test_check_needs_no_writable_home(no_cluster, drawn_clips, tmp_path):
    home = tmp_path / "home"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("DDRAY_", "RAY_", "XDG_"))}
    command = [*with_own_disk(home, "ro"), *DDRAY, "check", drawn_clips]
    result = subprocess.run(command, env={**environment, "HOME": str(home)}, capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()[-1:]) == (0, ["No problems found."]), result.stderr
