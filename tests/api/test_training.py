import json

import numpy as np
import pytest

import ddray
from ddray.demo import write_recording
from tests.manifests import rows_of, write_manifest


@pytest.mark.parametrize("experiment", ["fusion", "phog-rf"])
def test_a_saved_outer_model_repeats_evaluation_and_training_carries_its_score(
    without_ray, drawn_clips, tmp_path, experiment
):
    evaluate_train_and_predict(drawn_clips, tmp_path, experiment)


@pytest.mark.slow
def test_so_does_a_network_that_ray_train_fits(cluster, drawn_clips, tmp_path):
    evaluate_train_and_predict(drawn_clips, tmp_path, "adf-key-lstm")


def evaluate_train_and_predict(drawn_clips, tmp_path, experiment):
    run = ddray.evaluate(drawn_clips, experiments=experiment, quick=True)
    tested = {row["clip"]: row["probabilities"] for row in run.predictions.to_pylist() if row["fold"] == 0}
    rows = [row for row in rows_of(drawn_clips) if row["performer"] in run.info.test_performers[0]]
    manifest = write_manifest(tmp_path / "tested.csv", [{"path": row["path"]} for row in rows])
    predicted = ddray.predict(f"{run.path}/models/{experiment}/fold-0", manifest, store=tmp_path / "fresh")
    assert len(predicted.predictions) == len(tested) == 3
    for row in predicted.predictions.to_pylist():
        np.testing.assert_allclose(row["probabilities"], tested[row["path"].removeprefix(f"{drawn_clips}/")], atol=1e-5)

    model = ddray.train(drawn_clips, tmp_path / "model", experiment=experiment, quick=True)
    assert model.info.nested_score.accuracy == pytest.approx(ddray.summary(run)["accuracy"][0].as_py())
    assert len(model.info.performers) == 4
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["arrays.npz", "model.json"]

    write_recording(str(tmp_path / "new" / "phone.mp4"), 7, [("phone", 3)])
    write_recording(str(tmp_path / "new" / "empty.mp4"), 7, [(None, 3)])
    ddray.predict(model, tmp_path / "new", tmp_path / "new.csv")
    header, empty, phone = (tmp_path / "new.csv").read_text().splitlines()
    assert header == "path,predicted,confidence"
    assert (empty == "empty.mp4,no_driver,") == (experiment != "phog-rf")
    assert phone.startswith("phone.mp4,phone,0.") or phone == "phone.mp4,phone,1.0"


def test_a_model_refuses_other_extraction_settings_and_a_newer_format(without_ray, drawn_clips, tmp_path):
    model = ddray.train(drawn_clips, tmp_path, experiment="adf-key-svm", quick=True)
    with pytest.raises(ddray.InputError, match=r"trained with fps 10\.0, not 5\.0"):
        ddray.predict(model, drawn_clips, fps=5)
    marker = tmp_path / "model.json"
    marker.write_text(json.dumps({**json.loads(marker.read_text()), "format_version": 99}))
    with pytest.raises(ddray.InputError, match="format version 99"):
        ddray.predict(model, drawn_clips)
