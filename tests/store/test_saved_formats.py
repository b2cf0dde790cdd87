import json
import shutil

import numpy as np
import pytest

import ddray
from ddray.store.files import read_table
from ddray.store.samples import samples_of
from tests.saved_formats import SAVED, TRAINED

pytestmark = pytest.mark.parametrize("saved", sorted(SAVED.glob("v*")), ids=lambda folder: folder.name)


def expected(saved, name):
    return json.loads((saved / "expected.json").read_text())[name]


def test_an_old_run_gives_its_scores_in_every_format(saved):
    assert ddray.summary(saved / "run")["accuracy"].to_pylist() == expected(saved, "accuracy")
    for format in ("table", "json", "csv", "markdown", "latex", "html"):
        assert "adf-key-svm" in ddray.render_report(saved / "run", format)


@pytest.mark.parametrize(("feature", "samples"), [("pose", 10), ("motion", 10), ("dinov2", 3)])
def test_an_old_stores_chunks_can_be_read(saved, feature, samples):
    (path,) = saved.glob(f"store/{feature}/*/*.parquet")
    assert len(samples_of(read_table(str(path))).values) == pytest.approx(samples, abs=1)


@pytest.mark.parametrize("experiment", TRAINED)
def test_an_old_model_with_an_old_store_gives_its_prediction(no_cluster, saved, tmp_path, experiment):
    store = shutil.copytree(saved / "store", tmp_path / "store")
    result = ddray.predict(saved / "models" / experiment, saved / "clip.mp4", store=store)
    (probabilities,) = result.predictions["probabilities"].to_pylist()
    np.testing.assert_allclose(probabilities, expected(saved, "probabilities")[experiment], atol=1e-3)
