"""A researcher's own extractor, descriptor and experiment, from outside ddray."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import ddray
from ddray import registry
from ddray.descriptors.catalogue import DESCRIPTORS
from ddray.extractors.protocol import EXTRACTORS
from ddray.models.experiment import EXPERIMENTS
from ddray.models.saved import MODEL, ModelInfo, TrainedModel, save_model
from ddray.store.samples import samples_of
from tests.commands import run_ddray, run_python
from tests.saved_formats import MODELS, SAVED

(EXAMPLE,) = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/extending.md").read_text(), re.DOTALL
)


@pytest.fixture(autouse=True)
def _forget_registrations(monkeypatch):
    monkeypatch.setattr(registry, "_from_outside", registry.Registrations())
    for each in (EXTRACTORS, DESCRIPTORS, EXPERIMENTS):
        monkeypatch.setattr(each, "_items", dict(each._items))


def test_the_manuals_example_runs_as_written_and_as_a_package(cluster, drawn_clips, tmp_path):
    (tmp_path / "script.py").write_text(EXAMPLE)
    report = run_python(tmp_path / "script.py", drawn_clips).stdout
    assert float(re.search(r"change-ridge +([\d.]+)%", report)[1]) > 50  # Chance is 33.
    assert "phog-knn" in report

    (tmp_path / "thumbnails.py").write_text(EXAMPLE.partition("run = ")[0])
    (installed := tmp_path / "thumbnails-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: thumbnails\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[ddray.plugins]\nthumbnails = thumbnails\n")
    model = Path(ddray.open_run().path, "models/change-ridge/fold-0")
    predict = ["predict", model, drawn_clips / "driver1/phone/v1.mp4", "--out", tmp_path / "out.csv"]
    cluster.close()
    assert "must be registered first" in run_ddray(*predict, expect=2).stderr
    run_ddray(*predict, env={"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])})
    assert ",phone," in (tmp_path / "out.csv").read_text()


def test_a_classifier_with_random_numbers_predicts_the_same_once_it_is_saved():
    experiment = ddray.register_classifier("trees", ExtraTreesClassifier(3), "phog", {"max_depth": np.arange(2, 4)})
    clips = [{"phog": row} for row in np.random.default_rng(0).random((40, 6))]
    fitted, loaded = (experiment.build(experiment.grid[1], 4, seed) for seed in (7, 0))
    fitted.fit(clips[:30], np.arange(30) % 3, ["a"] * 30)
    loaded.restore(fitted.state())
    assert {array.dtype.kind for array in fitted.state().values()} == {"f", "i"}
    np.testing.assert_array_equal(loaded.predict_proba(clips[30:]), fitted.predict_proba(clips[30:]))


def test_a_model_is_refused_by_other_code_of_the_same_name(tmp_path):
    experiment = ddray.register_classifier("trees", ExtraTreesClassifier(3), "phog")
    (model := experiment.build({}, 3, 0)).fit([{"phog": row} for row in np.eye(3)], np.arange(3), ["a"] * 3)
    info = MODEL.open(str(MODELS / "phog-rf"), ModelInfo)
    own = info.model_copy(update={"experiment": "trees", "settings": {}, "code": experiment.code})
    save_model(str(tmp_path), own, model.state())
    ddray.register_classifier("trees", ExtraTreesClassifier(3), "phog")
    assert TrainedModel.load(str(tmp_path)).classify([{"phog": np.eye(3)[2]}]).argmax() == 2
    ddray.register_classifier("trees", ExtraTreesClassifier(4), "phog")
    with pytest.raises(ddray.InputError, match="other code"):
        TrainedModel.load(str(tmp_path))


def test_an_extractor_is_given_what_it_needs_and_its_edits_and_slips_show(no_cluster, tmp_path):
    def extract(factor):
        @ddray.register
        class Necks(ddray.Extractor):
            name, needs, scale = "neck", "pose", factor

            def infer(self, pictures, needed):
                return needed[:, 1, :2] * self.scale

        return ddray.extract(SAVED / "v1/clip.mp4", "neck", store=tmp_path).statuses["status"].to_pylist()

    assert [extract(1), extract(1), extract(2)] == [["extracted"], ["stored"], ["extracted"]]
    necks = sorted(samples_of(pq.read_table(path)).values[0, 0] for path in tmp_path.glob("neck/*/*.parquet"))
    assert 100 < necks[0] == necks[1] / 2
    for factor, cause in (("x", "in infer"), (1e6, "overflow")):
        with pytest.raises(ddray.DdrayError, match=f'Your feature "neck" failed.*{cause}'):
            extract(factor)


def test_edited_work_is_not_answered_from_the_store():
    def first(excerpt):
        return {"mine": np.zeros(1)}

    def second(excerpt):
        return {"mine": np.ones(1)}

    fingerprints = set()
    for compute, trees in [(first, 3), (second, 3), (second, 4), (second, 4)]:
        ddray.register(ddray.Descriptor(("mine",), ("motion",), compute))
        fingerprints.add(str(ddray.register_classifier("trees", ExtraTreesClassifier(trees), "mine").fingerprint))
    assert len(fingerprints) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("phog-rf", "phog", None), "a name of ddray's own"),
        (("../trees", "phog", None), "cannot name"),
        (("trees", "phogg", None), 'Did you mean "phog"'),
        (("trees", "phog", {"max_dept": [1]}), 'Did you mean "max_depth"'),
        (("trees", "phog", {"max_depth": [object()]}), "must hold numbers"),
    ],
)
def test_a_slip_is_named_when_it_is_registered(arguments, message):
    name, descriptor, grid = arguments
    with pytest.raises(ddray.InputError, match=message):
        ddray.register_classifier(name, ExtraTreesClassifier(), descriptor, grid)
