import json
import shutil

import numpy as np
import pytest

import ddray
from ddray.demo import write_recording
from ddray.extractors.blazepose.estimator import BlazePose
from ddray.store.files import read_table
from ddray.store.samples import samples_of
from tests.saved_formats import CONFIG, SAVED, TRAINED

pytestmark = pytest.mark.parametrize("saved", sorted(SAVED.glob("v*")), ids=lambda folder: folder.name)


@pytest.fixture
def pose_as_saved(monkeypatch):
    """A later BlazePose rightly extracts and detects again."""
    monkeypatch.setattr(BlazePose, "version", 3)


def expected(saved, name):
    return json.loads((saved / "expected.json").read_text())[name]


def test_an_old_run_gives_its_scores_in_every_format(saved):
    assert ddray.summary(saved / "run")["accuracy"].to_pylist() == expected(saved, "accuracy")
    for format in ("table", "json", "csv", "markdown", "latex", "html"):
        assert "adf-key-svm" in ddray.render_report(saved / "run", format)


@pytest.mark.parametrize(("feature", "samples"), [("pose", 10), ("motion", 10), ("dinov2", 3)])
def test_an_old_stores_chunks_can_be_read(saved, feature, samples):
    counts = {len(samples_of(read_table(str(path))).values) for path in saved.glob(f"store/{feature}/*/*.parquet")}
    assert list(counts) == [pytest.approx(samples, abs=1)]


@pytest.mark.parametrize("experiment", TRAINED)
def test_an_old_model_with_an_old_store_gives_its_prediction(no_cluster, pose_as_saved, saved, tmp_path, experiment):
    store = shutil.copytree(saved / "store", tmp_path / "store")
    result = ddray.predict(saved / "models" / experiment, saved / "clip.mp4", store=store)
    (probabilities,) = result.predictions["probabilities"].to_pylist()
    np.testing.assert_allclose(probabilities, expected(saved, "probabilities")[experiment], atol=1e-3)


@pytest.mark.parametrize("experiment", ["adf-key-lstm", "adf-key-svm", "fusion"])
def test_an_old_model_gives_its_answer_from_todays_pose(in_this_process, saved, tmp_path, experiment):
    result = ddray.predict(saved / "models" / experiment, saved / "clip.mp4", store=tmp_path)
    (probabilities,) = result.predictions["probabilities"].to_pylist()
    np.testing.assert_allclose(probabilities, expected(saved, "probabilities")[experiment], atol=0.1)


def test_a_rerun_on_an_old_store_extracts_nothing(no_cluster, pose_as_saved, saved, tmp_path):
    store = shutil.copytree(saved / "store", tmp_path / "store")
    result = ddray.extract(saved / "clip.mp4", "pose,motion,dinov2", store=store, config=CONFIG)
    assert result.statuses["status"].to_pylist() == ["stored"]


def test_an_old_detection_opens_whole_and_can_be_added_to(no_cluster, pose_as_saved, saved, tmp_path):
    out, drives = shutil.copytree(saved / "detection", tmp_path / "out"), tmp_path / "drives"
    before = read_table(str(out / "events.parquet")).to_pylist()
    write_recording(str(drives / "new.mp4"), 1, [("dashboard", 2)], fps=5)
    shutil.copy(saved / "clip.mp4", drives)
    detection = ddray.detect(saved / "models/adf-key-svm", drives, out, store=tmp_path / "store")
    assert detection.events.select(list(before[0])).to_pylist()[: len(before)] == before
    assert detection.videos["video"].to_pylist() == ["clip.mp4", "new.mp4"]
    assert len(list(tmp_path.glob("store/windows/*/*.parquet"))) == 1


@pytest.mark.parametrize("has_expired", [False, True])
def test_an_old_detection_keeps_its_events_under_todays_pose(in_this_process, saved, tmp_path, has_expired):
    out, drives = shutil.copytree(saved / "detection", tmp_path / "out"), tmp_path / "drives"
    before = read_table(str(out / "events.parquet")).select(["video", "start_s", "end_s", "action"]).to_pylist()
    write_recording(str(drives / "new.mp4"), 1, [("dashboard", 2)], fps=5)
    if not has_expired:
        shutil.copy(saved / "clip.mp4", drives)
    detection = ddray.detect(saved / "models/adf-key-svm", drives, out, store=tmp_path / "store")
    assert detection.events.select(list(before[0])).to_pylist()[: len(before)] == before
    assert detection.videos["video"].to_pylist() == ["clip.mp4", "new.mp4"]
