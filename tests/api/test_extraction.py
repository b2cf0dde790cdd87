import shutil

import numpy as np
import pyarrow.dataset
import pytest

import ddray
from ddray.demo import write_recording
from tests.videos import make_video, numbered_images


def stored(store, feature):
    files = [str(path) for path in (store / feature).glob("*/*.parquet")]
    return pyarrow.dataset.dataset(files).to_table().sort_by([("video", "ascending"), ("frame", "ascending")])


def statuses(extraction):
    return {row["video"].rpartition("/")[2]: row["status"] for row in extraction.statuses.to_pylist()}


def test_a_bad_video_stops_nothing_and_only_changed_videos_are_extracted_again(cluster, tmp_path):
    videos, store = tmp_path / "videos", tmp_path / "store"
    write_recording(str(videos / "driver.mp4"), 0, [("phone", 1)], fps=30)
    write_recording(str(videos / "empty.mp4"), 0, [(None, 1)])
    shutil.copy(videos / "driver.mp4", videos / "copy.mp4")
    (videos / "bad.mp4").write_bytes(b"not a video")

    first = ddray.extract(videos, store=store)
    assert statuses(first) == {"bad.mp4": "failed"} | dict.fromkeys(
        ["copy.mp4", "driver.mp4", "empty.mp4"], "extracted"
    )
    assert [failure.input for failure in first.failures] == [str(videos / "bad.mp4")]
    pose = stored(store, "pose")
    assert pose.column_names == ["video", "content_id", "frame", "time_s", "keypoints"]
    assert pose["frame"].to_pylist() == [*range(0, 30, 3), *range(10)]
    keypoints = np.array(pose["keypoints"].to_pylist())
    assert keypoints.shape == (20, 18, 3)
    assert np.isfinite(keypoints[:10, :8]).all()
    assert np.isnan(keypoints[10:]).all()

    written = {path: path.stat().st_mtime_ns for path in store.glob("*/*/*.parquet")}
    write_recording(str(videos / "empty.mp4"), 1, [("eating", 1)])
    second = statuses(ddray.extract(videos, store=store))
    assert second == {"bad.mp4": "failed", "copy.mp4": "stored", "driver.mp4": "stored", "empty.mp4": "extracted"}
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert sorted(path.name for path in videos.iterdir()) == sorted(second)


def test_a_long_recording_is_stored_in_chunks_with_each_frame_once(without_ray, tmp_path):
    make_video(tmp_path / "long.mp4", numbered_images(650), fps=10)
    ddray.extract(tmp_path / "long.mp4", "motion", store=tmp_path / "store")
    assert len(list(tmp_path.glob("store/motion/*/*.parquet"))) == 3
    assert stored(tmp_path / "store", "motion")["frame"].to_pylist() == list(range(650))


def test_a_changed_setting_is_not_answered_from_the_store(no_cluster, tmp_path):
    make_video(tmp_path / "clip.mp4", numbered_images(30))
    changes = [{}, {"fps": 5}, {"camera": {"mirror": True}}, {"camera": {"driver_region": [0, 0, 0.5, 1]}}, {}]
    runs = [ddray.extract(tmp_path / "clip.mp4", "motion", store=tmp_path / "store", config=each) for each in changes]
    assert [statuses(run)["clip.mp4"] for run in runs] == ["extracted"] * 4 + ["stored"]


def test_a_misspelt_feature_is_named(drawn_clips):
    with pytest.raises(ddray.InputError, match='Did you mean "motion"'):
        ddray.extract(drawn_clips, "motoin")
