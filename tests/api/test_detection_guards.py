"""What `detect` refuses or warns of, whatever the model has learned."""

import json

import numpy as np
import pytest

import ddray
from ddray.demo import write_recording
from ddray.descriptors.motion_history import PHOG_LENGTH
from ddray.models.phog import PhogKnn
from ddray.models.saved import ModelInfo, save_model
from tests.manifests import write_manifest
from tests.saved_formats import MODELS


@pytest.fixture
def model(no_cluster, tmp_path):
    """Neither label is named like normal driving."""
    fitted = PhogKnn(label_count=2, seed=0)
    fitted.fit([{"phog": row} for row in np.eye(2, PHOG_LENGTH)], np.arange(2), ["a", "b"])
    info = ModelInfo(
        key="",
        experiment="phog-knn",
        labels=["Fahren", "Essen"],
        settings={},
        extraction={},
        performers=["a", "b"],
        clip_s=3,
        synthetic=True,
        versions={},
        nested_score={"accuracy": 0, "performers": 2, "clips": 2},
    )
    save_model(str(tmp_path / "model"), info, fitted.state())
    return tmp_path / "model"


@pytest.fixture
def video(tmp_path):
    write_recording(str(tmp_path / "drive.mp4"), 0, [(None, 1)])
    return tmp_path / "drive.mp4"


def test_a_model_without_a_normal_label_is_refused_before_any_work(model, video, tmp_path):
    with pytest.raises(ddray.InputError, match="--normal LABEL"):
        ddray.detect(model, video, tmp_path / "out", store=tmp_path / "store")
    assert not (tmp_path / "out").exists()
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_users_own_files_in_the_output_folder_are_kept(model, video, tmp_path):
    manifest = write_manifest(tmp_path / "videos.csv", [{"path": video.name}])
    content = manifest.read_bytes()
    with pytest.raises(ddray.InputError, match="is an input"):
        ddray.detect(model, manifest, tmp_path, normal="Fahren", overwrite=True)
    with pytest.raises(ddray.InputError, match="is an input"):
        ddray.predict(model, manifest, manifest, overwrite=True)
    with pytest.raises(ddray.InputError, match="is an input"):
        ddray.predict(model, tmp_path, write_manifest(tmp_path / "manifest.csv", [{"path": video}]), overwrite=True)
    with pytest.raises(ddray.InputError, match="not from a detection"):
        ddray.detect(model, video, tmp_path, normal="Fahren")
    assert manifest.read_bytes() == content

    ddray.detect(model, video, tmp_path, normal="Fahren", overwrite=True)
    (tmp_path / "detection.json").unlink()  # as when the job is killed while it saves
    assert ddray.detect(model, video, tmp_path, normal="Fahren").events["action"].to_pylist() == ["no_driver"]


def test_a_column_that_is_not_read_is_told_of(model, video, tmp_path):
    manifest = write_manifest(tmp_path / "drives.csv", [{"path": video.name, "recorded": "2024-03-01 08:15:00"}])
    notes = ddray.detect(model, manifest, tmp_path / "out", normal="Fahren").info.notes
    assert sum('"recorded"' in note for note in notes) == 1
    assert not any("empty seat" in note for note in notes)


def test_scores_are_replaced_only_when_told_to(model, video, tmp_path):
    def detect(action, **options):
        truth = action and write_manifest(tmp_path / "truth.csv", [{"path": video.name, "action": action}])
        return ddray.detect(model, video, tmp_path / "out", normal="Fahren", truth=truth, **options).scores

    assert detect(None) is None
    assert detect("Essen") == detect("Essen")
    saved = (tmp_path / "out" / "scores.json").read_bytes()
    for other in ("Fahren", None):
        with pytest.raises(ddray.InputError, match=r'other true spans of "drive\.mp4"'):
            detect(other)
    assert (tmp_path / "out" / "scores.json").read_bytes() == saved
    assert detect("Fahren", overwrite=True).true_events == 0


def test_keypoints_alone_will_do_for_fusion_but_not_for_phog(model, tmp_path):
    person = {
        "pose_keypoints_2d": np.random.default_rng(0).uniform([50, 50, 0.9], [200, 200, 1], (18, 3)).ravel().tolist()
    }
    (tmp_path / "drive_000000000000_keypoints.json").write_text(json.dumps({"people": [person]}))
    (answer,) = ddray.predict(MODELS / "fusion", tmp_path).predictions.to_pylist()
    assert sum(answer["probabilities"]) == pytest.approx(1)
    assert "needs pictures" in ddray.predict(model, tmp_path).failures[0].reason
