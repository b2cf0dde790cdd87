import io
import time
from pathlib import Path

import av
import pyarrow.parquet as pq
import pytest

from ddray import storage
from ddray.demo import write_recording
from ddray.extractors.blazepose.estimator import fetch
from ddray.settings import Settings
from tests.commands import run_ddray
from tests.minio import KEY, SECRET, running_minio
from tests.slow.faults import CHEAP, finish, started
from tests.slow.nodes import Nodes

pytestmark = pytest.mark.slow

OUTAGE_S = 4


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="module")
def nodes(minio, _session_cluster, _session_faults, tmp_path_factory):
    _session_cluster.close()
    with Nodes(_session_faults.environment | {"DDRAY_CACHE": str(tmp_path_factory.mktemp("cache"))}) as nodes:
        nodes.add(cpus=2)
        yield nodes


def predictions(run):
    return pq.read_table(io.BytesIO(storage.read_bytes(f"{run}/predictions.parquet")))


def test_an_outage_of_a_few_seconds_changes_nothing(minio, nodes, faults, drawn_clips, undisturbed):
    bucket, hold = minio.new_bucket(), faults.hold("decode", after=4)

    def interrupt(then=lambda: None):
        minio.kill()
        then()
        time.sleep(OUTAGE_S)
        minio.start()

    command = ["eval", drawn_clips, *CHEAP, "--store", f"{bucket}/store", "--out", f"{bucket}/run"]
    with started(*command, env=nodes.environment) as job:
        hold.wait(job)
        interrupt(hold.release)
        while job.poll() is None and not minio.files.find(f"{bucket}/store/fits"):
            time.sleep(0.1)
        interrupt()
        finish(job)
    assert len(faults.paths("decode")) == 12
    assert predictions(f"{bucket}/run") == undisturbed


def test_every_command_reads_and_writes_s3_and_leaves_no_credential(minio, nodes, drawn_clips, undisturbed):
    bucket = minio.new_bucket()
    clips, drive, model, run = (f"{bucket}/{name}" for name in ("clips", "drives/drive.mp4", "model", "run"))
    minio.files.put(str(drawn_clips), clips, recursive=True)
    write_recording(drive, 0, [(None, 2), ("phone", 3), (None, 2)])
    for file in fetch(Settings()):
        storage.copy_in(file, f"{bucket}/weights/{file.name}")
    storage.write_bytes(f"{bucket}/job.yaml", f"weights_folder: {bucket}/weights".encode())
    options = ["--store", f"{bucket}/store", "--config", f"{bucket}/job.yaml"]
    said, cache = [], Path(nodes.environment["DDRAY_CACHE"])

    def ddray(*arguments):
        result = run_ddray(*arguments, env=nodes.environment | {"DDRAY_HOME": f"{bucket}/home"})
        said.append(result.stdout + result.stderr)
        return result.stdout

    assert "No problems found" in ddray("check", clips, *options)
    report = ddray("eval", clips, *CHEAP, "--out", run, *options, "--verbose")
    assert predictions(run) == undisturbed
    assert ddray("report") in report
    ddray("train", clips, "--experiment", "phog-knn", "--quick", "--out", model, *options)
    assert "12 predicted, 0 failed" in ddray("predict", model, clips, "--out", f"{bucket}/predicted.csv", *options)
    assert "1 extracted" in ddray("extract", drive, *options)
    ddray("segment", drive, "--out", f"{bucket}/spans.csv", *options)
    ddray("detect", model, f"{bucket}/drives", "--out", f"{bucket}/events", *options)
    ddray("render", drive, "--out", f"{bucket}/drawn.mp4", *options)

    written = {file.path[len(bucket) + 1 :]: storage.read_bytes(file.path) for file in storage.list_files(bucket)}
    assert len(written["predicted.csv"].splitlines()) == 13
    assert all(b"drive.mp4" in written[name] for name in ("spans.csv", "events/events.csv"))
    with av.open(io.BytesIO(written["drawn.mp4"])) as video:
        assert sum(1 for _ in video.decode(video=0)) == 70
    assert len(list(cache.glob("s3/*/*.tflite"))) == 2
    assert not (cache / "blazepose").exists()
    for content in [*written.values(), *(text.encode() for text in said)]:
        assert KEY.encode() not in content
        assert SECRET.encode() not in content
