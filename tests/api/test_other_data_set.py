"""`ddray eval DATASET --test OTHER`."""

import pytest

import ddray
from ddray.models.saved import MODEL, ModelInfo
from tests.manifests import rows_of, write_manifest

RENAMED = {"safe_driving": "normal", "phone": "call", "dashboard": "radio"}
LABELS = {"normal": "safe_driving", "call": "busy", "phone": "busy", "dashboard": "busy", "radio": "ignore"}


@pytest.fixture
def sets(drawn_clips, tmp_path):
    rows = rows_of(drawn_clips)
    other = [{**row, "action": RENAMED[row["action"]]} for row in rows if row["performer"] == "driver4"]
    return write_manifest(tmp_path / "a.csv", rows[:9]), write_manifest(tmp_path / "b.csv", other)


def test_only_the_other_data_set_is_scored_and_none_of_it_is_learned(without_ray, sets):
    run = ddray.evaluate(sets[0], test=sets[1], experiments="phog-knn", config={"evaluation": {"labels": LABELS}})
    scored = {(row["protocol"], row["performer"], row["action"]) for row in run.predictions.to_pylist()}
    assert scored == {("performer", "driver4", "safe_driving"), ("performer", "driver4", "busy")}
    assert len(run.predictions) == 2
    model = MODEL.open(f"{run.path}/models/phog-knn/fold-0", ModelInfo)
    assert (model.performers, model.labels) == (["driver1", "driver2", "driver3"], ["busy", "safe_driving"])
    assert "and scored on" in " ".join(ddray.render_report(run).split())


@pytest.mark.parametrize(
    ("test", "labels", "message"),
    [
        (1, {}, 'lacks: "call", "normal", "radio"'),
        (0, {}, 'Both data sets have "driver1"'),
    ],
)
def test_what_would_bend_the_score_is_refused(no_cluster, sets, test, labels, message):
    with pytest.raises(ddray.InputError, match=message):
        ddray.evaluate(sets[0], test=sets[test], config={"evaluation": {"labels": labels}})
