"""Faults on a running cluster of three nodes."""

import shutil

import psutil
import pytest

from ddray.demo import write_recording
from ddray.runtime.stage import TRIES
from tests.commands import run_ddray
from tests.manifests import rows_of, write_manifest
from tests.slow.faults import CHEAP, finish, predictions, says, started, wait_until
from tests.slow.nodes import Nodes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nodes(_session_cluster, _session_faults):
    _session_cluster.close()
    with Nodes(_session_faults.environment) as nodes:
        nodes.add()
        nodes.add()
        yield nodes


def evaluation(dataset, folder, run="run"):
    return ["eval", dataset, *CHEAP, "--store", folder / "store", "--out", folder / run]


def ray_worker_of(process):
    return next(each for each in (process, *process.parents()) if each.cmdline()[0].startswith("ray::"))


@pytest.mark.parametrize("victim", [lambda process: process, ray_worker_of], ids=["at work", "Ray's worker"])
def test_killed_workers_change_nothing(nodes, faults, drawn_clips, undisturbed, tmp_path, victim):
    moments = [("probe", "", 3), ("decode", "", 3), ("write", "/clips/", 0), ("write", "/fits/", 10)]
    holds = [faults.hold(*moment) for moment in moments]
    with started(*evaluation(drawn_clips, tmp_path), "--workers", 5, env=nodes.environment) as job:
        for hold in holds:
            victim(hold.wait(job)[0]).kill()
            hold.release()
        finish(job)
    assert predictions(tmp_path / "run") == undisturbed


def test_two_jobs_share_a_store(nodes, faults, drawn_clips, undisturbed, tmp_path):
    holds = [faults.hold("write", "-00000.parquet"), faults.hold("write", "/fits/")]
    with (
        started(*evaluation(drawn_clips, tmp_path, "a"), "--workers", 1, env=nodes.environment) as first,
        started(*evaluation(drawn_clips, tmp_path, "b"), "--workers", 1, env=nodes.environment) as second,
    ):
        for hold in holds:
            hold.wait(first, count=2)  # Each job has one worker, so both are writing now.
            hold.release()
        assert "warning" not in finish(first) + finish(second)
    assert predictions(tmp_path / "a") == predictions(tmp_path / "b") == undisturbed


def test_videos_that_crash_hang_vanish_or_change_fail_alone(nodes, faults, drawn_clips, undisturbed, tmp_path):
    shutil.copytree(drawn_clips, folder := tmp_path / "clips")
    reasons = dict.fromkeys(["crashes-probe", "crashes-decoder", "hangs"], f"in each of {TRIES} tries")
    reasons |= {"vanishes": "No such file", "changes": "it changed while"}
    for driver, name in enumerate(reasons):
        write_recording(str(folder / f"{name}.mp4"), driver, [("eating", 1)])
    rows = [{**row, "path": row["path"].removeprefix(f"{folder}/")} for row in rows_of(folder)]
    rows[6:6] = [{"path": f"{name}.mp4", "performer": "driver1", "action": "phone"} for name in reasons]
    write_manifest(folder / "manifest.csv", rows)
    (config := tmp_path / "job.yaml").write_text("cluster: {stall_s: 3}")
    faults.crash("probe", "crashes-probe")
    faults.crash("decode", "crashes-decoder")
    faults.hold("decode", "hangs")
    after_reading = faults.hold("write", "/index/")

    with started(*evaluation(folder, tmp_path), "--config", config, env=nodes.environment) as job:
        after_reading.wait(job)
        (folder / "vanishes.mp4").unlink()
        write_recording(str(folder / "changes.mp4"), 7, [("eating", 1)])
        after_reading.release()
        stderr = finish(job, expect=3)
    failed = dict(line.split(": ", 2)[1:] for line in stderr.splitlines() if line.startswith("failed: "))
    assert failed.keys() == {f"{name}.mp4" for name in reasons}
    assert all(reason in failed[f"{name}.mp4"] for name, reason in reasons.items())
    for moment in (("probe", "crashes-probe"), ("decode", "crashes-decoder"), ("decode", "hangs")):
        assert TRIES - 1 <= len(faults.paths(*moment)) <= TRIES  # The first try may be lost with a neighbour.
    assert predictions(tmp_path / "run") == undisturbed


def test_a_video_for_which_ray_kills_its_worker_each_time_fails_alone(nodes, faults, tmp_path):
    """As Ray does when memory runs out."""
    for driver, name in enumerate(["greedy", "modest"]):
        write_recording(str(tmp_path / f"clips/{name}.mp4"), driver, [("eating", 1)])
    hold, killed = faults.hold("decode", "greedy"), set()
    command = ["extract", tmp_path / "clips", "--features=motion", "--store", tmp_path / "store"]
    with started(*command, env=nodes.environment) as job:
        for _ in range(TRIES):
            wait_until(lambda: hold.pids() - killed)
            (pid,) = hold.pids() - killed
            killed.add(pid)
            ray_worker_of(psutil.Process(pid)).kill()
        stderr = finish(job, expect=3)
    assert f"greedy.mp4: its worker crashed, hung or ran out of memory in each of {TRIES} tries" in stderr
    assert "modest" not in stderr


def test_workers_that_die_as_they_start_fail_the_job(nodes, faults, drawn_clips, tmp_path):
    run_ddray("check", drawn_clips, "--store", tmp_path)
    faults.crash("start")
    result = run_ddray(
        "extract", drawn_clips, "--features=motion", "--store", tmp_path, env=nodes.environment, expect=1
    )
    assert 'The workers of "Extracting" die as they start' in result.stderr


def test_a_lost_node_changes_nothing(nodes, faults, drawn_clips, undisturbed, tmp_path):
    in_extraction, in_search = faults.hold("decode", after=3), faults.hold("write", "/fits/", after=10)
    with started(*evaluation(drawn_clips, tmp_path), env=nodes.environment) as job:
        in_extraction.wait(job, count=2)
        nodes.kill(nodes.processes[1])
        nodes.add()
        in_extraction.release()
        in_search.wait(job, count=2)
        nodes.kill(nodes.processes[1])
        in_search.release()
        finish(job)
    nodes.add()
    assert predictions(tmp_path / "run") == undisturbed


def test_a_job_that_loses_every_machine_says_so_and_goes_on_with_the_next(
    nodes, faults, drawn_clips, undisturbed, tmp_path
):
    holds = [faults.hold("decode", after=3), faults.hold("write", "/fits/", after=10)]
    with started(*evaluation(drawn_clips, tmp_path), env=nodes.environment) as job:
        for hold in holds:
            hold.wait(job)
            for node in nodes.processes[1:]:
                nodes.kill(node)
            hold.release()
            assert says(job, "no machine with a CPU for a worker")
            nodes.add()
        finish(job)
    nodes.add()
    assert predictions(tmp_path / "run") == undisturbed
