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


def some_of_the_clips(drawn_clips, tmp_path, actions_by_driver, reviewed=False, is_lone=False):
    rows = [row for row in rows_of(drawn_clips) if row["action"] in actions_by_driver.get(row["performer"], ())]
    for row in rows if reviewed else ():
        row |= {"found_by": "old@1", "found_action": "phone", "video": row["path"], "video_start_s": 70.5}
        row |= {"performer": "driver1"} if is_lone else {}
    return write_manifest(tmp_path / "labels.csv", rows)


@pytest.mark.parametrize("experiment", ["fusion", "adf-key-svm"])
@pytest.mark.parametrize(
    ("labelled", "scored_clips", "note"),
    [
        ({"driver1": ["safe_driving", "phone"]}, None, "cannot be measured"),
        ({"driver1": ["safe_driving", "phone"], "driver2": ["safe_driving"]}, None, "cannot be measured"),
        ({"driver1": ["phone"], "driver2": ["safe_driving"], "driver3": ["safe_driving"]}, None, "cannot be measured"),
        ({"driver1": ["safe_driving", "phone", "dashboard"], "driver2": ["safe_driving", "phone"]}, 4, '"dashboard"'),
    ],
)
def test_labels_too_few_for_evaluation_give_a_model_and_no_false_score(
    without_ray, drawn_clips, tmp_path, experiment, labelled, scored_clips, note
):
    manifest = some_of_the_clips(drawn_clips, tmp_path, labelled)
    with pytest.raises(ddray.InputError, match="stops only `eval`"):
        ddray.evaluate(manifest, experiments=experiment)
    model = ddray.train(manifest, tmp_path / "model", experiment=experiment, quick=True)
    assert (model.info.nested_score and model.info.nested_score.clips) == scored_clips
    assert note in model.notes[0]
    assert not model.comparisons
    answers = ddray.predict(model, manifest).predictions["predicted"].to_pylist()
    assert sorted(answers) == sorted(action for actions in labelled.values() for action in actions)


@pytest.mark.parametrize(("drivers", "unseen"), [(4, "of drivers"), (1, "of videos of the same driver")])
def test_a_reviews_labels_are_read_without_a_note_and_compare_the_models(
    without_ray, drawn_clips, tmp_path, drivers, unseen
):
    labelled = {f"driver{number + 1}": ["safe_driving", "phone", "dashboard"] for number in range(4)}
    if drivers == 1:  # A lone driver's only clip of an action could not be right once it is held out.
        labelled = {"driver1": labelled["driver1"], "driver2": ["safe_driving", "phone"]}
    manifest = some_of_the_clips(drawn_clips, tmp_path, labelled, reviewed=True, is_lone=drivers == 1)
    assert ddray.check(manifest).notes == []
    model = ddray.train(manifest, tmp_path / "model")
    (comparison,) = model.comparisons
    assert (comparison.normal.labels, comparison.distracted.labels) == ((4, 8) if drivers == 4 else (2, 2))
    assert drivers == 1 or comparison.normal == (4, 4, 0)
    assert (comparison.verdict, model.info.nested_score is None) == (
        ("better", False) if drivers == 4 else ("too few", True)
    )
    assert unseen in list(comparison.lines())[1]
