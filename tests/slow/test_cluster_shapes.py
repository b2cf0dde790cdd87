"""Clusters that lack a worker, a GPU or the job's files."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from ddray.demo import write_recording
from ddray.extractors.gpu import JAX_PLATFORM
from tests.commands import run_ddray
from tests.namespaces import with_own_disk
from tests.slow.faults import CHEAP, finish, says, started
from tests.slow.nodes import Nodes

pytestmark = pytest.mark.slow


@pytest.fixture
def nodes(no_cluster, faults):
    with Nodes(faults.environment) as nodes:
        yield nodes


def config(folder, text):
    (folder / "job.yaml").write_text(text)
    return ["--config", folder / "job.yaml"]


def test_files_that_the_workers_cannot_see_are_refused_before_any_work(nodes, faults, drawn_clips, tmp_path):
    private = tmp_path / "head-only"
    nodes.add(inside=with_own_disk(private))
    shutil.copytree(drawn_clips, private / "clips")
    for dataset, store, out, words in [
        (drawn_clips, private, tmp_path, ["do not share the store", "--store an s3://"]),
        (drawn_clips, tmp_path, private, ["would vanish", "--out an s3://"]),
        (private / "clips", tmp_path, tmp_path, ["do not share the input", "Copy it to an s3://"]),
    ]:
        places = ["--store", store / "store", "--out", out / "run"]
        stderr = run_ddray("eval", dataset, *CHEAP, *places, env=nodes.environment, expect=2).stderr
        assert all(each in stderr for each in words)
    assert faults.paths("probe") == []
    assert not list(tmp_path.rglob("*.partial"))


def test_a_machine_that_joins_later_must_share_the_store_too(nodes, faults, drawn_clips, tmp_path):
    first, after_reading = nodes.add(), faults.hold("write", "/index/")
    with started("extract", drawn_clips, "--features=motion", "--store", tmp_path, env=nodes.environment) as job:
        after_reading.wait(job)
        nodes.kill(first)
        nodes.add(inside=with_own_disk(tmp_path))
        after_reading.release()
        assert "do not share the store" in finish(job, expect=2)


def test_the_pool_grows_onto_machines_that_join_during_a_stage(nodes, faults, drawn_clips, tmp_path):
    nodes.add()
    decoding = faults.hold("decode")
    with started("extract", drawn_clips, "--features=motion", "--store", tmp_path, env=nodes.environment) as job:
        decoding.wait(job)
        nodes.add(cpus=2)
        assert len(decoding.wait(job, count=3)) == 3
        decoding.release()
        finish(job)


def two_clips(folder):
    for driver in range(2):
        write_recording(str(folder / f"clips/{driver}.mp4"), driver, [("phone", 1)], fps=2)
    return ["extract", folder / "clips", "--features=inception", "--store", folder / "store"]


def stored_precision(folder):
    (settings,) = folder.glob("store/inception/*/settings.json")
    return json.loads(settings.read_text())["precision"]


def test_a_bare_head_waits_for_a_machine_and_uses_all_its_cores_if_its_gpu_is_unusable(nodes, faults, tmp_path):
    command = two_clips(tmp_path)
    impatient = run_ddray(*command, *config(tmp_path, "cluster: {wait_s: 1}"), env=nodes.environment, expect=1)
    assert "no machine with a CPU for a worker, and gained none in 1 s" in impatient.stderr

    decoding = faults.hold("decode")
    with started(*command, env=nodes.environment) as job:
        assert "Waiting up to 900 s" in job.stderr.readline()
        nodes.add(cpus=2, gpus=2, inside=["env", f"{JAX_PLATFORM}=absent"])
        decoding.wait(job, count=2)
        decoding.release()
        assert finish(job).count("ddray[gpu]") == 1
    assert len({event["pid"] for event in faults.events("gpu")}) == 2
    assert not stored_precision(tmp_path).startswith("gpu")


def test_every_core_decodes_for_another_machines_gpu_and_the_job_says_so_while_the_last_is_lost(
    nodes, faults, tmp_path
):
    command, with_gpu = two_clips(tmp_path), {"cpus": 0, "gpus": 1, "inside": ["env", f"{JAX_PLATFORM}=cpu"]}
    nodes.add(cpus=2)
    gpu_machine, decoding = nodes.add(**with_gpu), faults.hold("decode")
    with started(*command, env=nodes.environment) as job:
        decoding.wait(job, count=2)
        nodes.kill(gpu_machine)
        decoding.release()
        assert says(job, "no machine with a GPU for a worker")
        nodes.add(**with_gpu)
        finish(job)
    assert {event["gpus"] for event in faults.events("decode") + faults.events("probe")} == {""}
    assert list({event["pid"]: event["gpus"] for event in faults.events("gpu")}.values()) == ["0", "0"]
    assert stored_precision(tmp_path) == "gpu-f16"
    values = np.array(
        [pq.read_table(path)["values"].to_pylist() for path in tmp_path.glob("store/inception/*/*.parquet")]
    )
    assert values.shape[:2] == (2, 2)
    assert np.isfinite(values).all()
    assert not np.array_equal(*values)


def test_a_private_cluster_refuses_gpus_that_it_does_not_have(no_cluster, drawn_clips, tmp_path):
    options = [*config(tmp_path, "cluster: {gpus_per_worker: 1, dashboard: false}"), "--store", tmp_path]
    run_ddray("check", drawn_clips, *options)
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    result = run_ddray("extract", drawn_clips, "--features=inception", *options, env=hidden, expect=2)
    assert "set cluster.gpus_per_worker to 0" in result.stderr
