import numpy as np
import pytest

import ddray
from ddray.datasets.forms import read_inputs
from ddray.extractors.extraction import extract_clips
from ddray.extractors.inventory import take_inventory
from ddray.runtime.job import run_job
from ddray.settings import make_settings
from tests.saved_formats import MODELS
from tests.videos import make_video, numbered_images

TIMES_S = np.array([0, 1, 2, *range(120, 31 * 60 + 1, 60)])


@pytest.mark.parametrize(("end_s", "is_refused"), [("", True), ("20", False)], ids=["whole", "a span of it"])
def test_a_clip_of_over_half_an_hour_fails_before_it_is_decoded(no_cluster, tmp_path, end_s, is_refused):
    make_video(tmp_path / "drive.mkv", numbered_images(len(TIMES_S)), times_s=TIMES_S)
    (tmp_path / "manifest.csv").write_text(f"path,performer,action,start_s,end_s\ndrive.mkv,ann,phone,0,{end_s}\n")
    settings = make_settings({"store": str(tmp_path / "store")})

    def extract(job):
        inventory = take_inventory(job, read_inputs(tmp_path, settings.dataset), ["motion"])
        extract_clips(job, inventory)
        return "".join(map(str, inventory.failed_entries))

    assert ("may last 30 minutes, and this one lasts 31" in run_job(settings, extract)) == is_refused
    assert len(list(tmp_path.glob("store/motion/*/*.parquet"))) == (0 if is_refused else 1)
    assert ("may last 30 minutes" in "".join(ddray.check(tmp_path, store=settings.store).problems)) == is_refused


def test_a_long_span_fails_alone(no_cluster, tmp_path):
    make_video(tmp_path / "drive.mkv", numbered_images(len(TIMES_S)), times_s=TIMES_S)
    (tmp_path / "manifest.csv").write_text("path,start_s,end_s\ndrive.mkv,0,3\ndrive.mkv,1,1855\n")
    result = ddray.predict(MODELS / "phog-rf", tmp_path)
    assert result.predictions["end_s"].to_pylist() == [3]
    assert [failure.input for failure in result.failures] == ["drive.mkv [1-1855 s]"]
