import numpy as np
import pyarrow.parquet as pq
import pytest

import ddray
from ddray.commands import render
from ddray.demo.dataset import draw_frames, write_recording
from ddray.report.captions import caption
from ddray.report.video_overlay import RIGHT_RGB, keypoints_at
from ddray.store.samples import Samples
from tests.browser import open_page
from tests.commands import run_ddray
from tests.manifests import rows_of, write_manifest
from tests.saved_formats import MODELS
from tests.videos import make_video, number_of, numbered_images, read_frames


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    path = tmp_path_factory.mktemp("drive") / "drive.mp4"
    write_recording(str(path), 7, [("phone", 2)], fps=30)
    return path


def test_a_short_video_gets_its_overlays_without_a_cluster_and_plays_in_a_browser(no_cluster, drive, tmp_path):
    result = run_ddray("render", drive, "--out", tmp_path / "out.mp4")
    assert result.stdout.startswith("60 frames")
    assert "Ray" not in result.stderr
    before, after = (read_frames(path)[20].rgb().astype(int) for path in (drive, tmp_path / "out.mp4"))
    orange_before, orange_after = (
        (np.abs(image[:180] - RIGHT_RGB).max(axis=2) < 45).sum() for image in (before, after)
    )
    assert orange_after > orange_before + 30
    inset = after[-56:-4, 4:76].mean(axis=2)
    assert np.median(inset) < 15 < 120 < inset.max()

    (tmp_path / "page.html").write_text('<video src="out.mp4" muted></video>')
    play = """video => new Promise((resolve, reject) => {
        video.onended = () => resolve([video.videoWidth, video.videoHeight, video.currentTime]);
        video.onerror = reject;
        video.play().catch(reject);
    })"""
    with open_page(tmp_path / "page.html") as visit:
        assert visit.page.locator("video").evaluate(play) == pytest.approx([320, 240, 2], abs=0.05)


def test_a_model_reads_only_around_the_part_and_as_detection_does(no_cluster, tmp_path):
    model, video, store = MODELS / "adf-key-svm", tmp_path / "drive.mp4", tmp_path / "store"
    write_recording(str(video), 7, [("phone", 5), ("safe_driving", 26)], fps=1)
    ddray.render(video, tmp_path / "out.mp4", model=model, end_s=2, store=store)
    strip = read_frames(tmp_path / "out.mp4")[1].rgb()[:20, :50]
    assert np.median(strip) < 50 < 200 < strip.max()
    assert len(list(store.glob("windows/*/*.parquet"))) == len(list(store.glob("pose/*/*.parquet"))) == 1

    write_recording(str(video), 7, [("phone", 1), ("safe_driving", 1)], fps=5)
    ddray.render(video, tmp_path / "again.mp4", model=model, store=tmp_path / "rendered")
    ddray.detect(model, video, tmp_path / "found", store=tmp_path / "detected")
    assert pq.read_table(tmp_path / "rendered/windows") == pq.read_table(tmp_path / "detected/windows")


@pytest.mark.parametrize("end_s", [None, 2], ids=["whole", "a part"])
def test_a_frozen_picture_gets_no_action(no_cluster, tmp_path, monkeypatch, end_s):
    make_video(tmp_path / "a.mp4", list(draw_frames(7, [("phone", 2)], fps=1))[-1:] * (31 if end_s else 7), 1)
    shown = []
    monkeypatch.setattr(render, "_render_span", lambda job, span, events, path: shown.extend(events))
    ddray.render(tmp_path / "a.mp4", tmp_path / "out.mp4", model=MODELS / "adf-key-svm", end_s=end_s)
    assert [(event.action, event.note) for event in shown] == [("uncertain", "frozen picture")]


def test_a_part_across_chunks_has_each_frame_once(without_ray, tmp_path):
    make_video(tmp_path / "long.mp4", numbered_images(64), fps=2)
    ddray.render(tmp_path / "long.mp4", tmp_path / "out.mp4", start_s=29, end_s=31.5)
    frames = read_frames(tmp_path / "out.mp4")
    assert [(number_of(frame), frame.time_s) for frame in frames] == [(58 + n, n / 2) for n in range(5)]


def test_a_model_without_a_normal_label_adds_a_caption(without_ray, drawn_clips, drive, tmp_path):
    rows = [row for row in rows_of(drawn_clips) if row["action"] != "safe_driving"]
    manifest = write_manifest(tmp_path / "clips.csv", rows)
    ddray.train(manifest, tmp_path / "model", experiment="phog-knn", quick=True)
    ddray.render(drive, tmp_path / "out.mp4", model=tmp_path / "model")
    strip = read_frames(tmp_path / "out.mp4")[10].rgb()[:20, :50]
    assert np.median(strip) < 50 < 200 < strip.max()


def test_large_frames_shrink_and_nothing_else_is_overwritten(no_cluster, tmp_path):
    video, out = tmp_path / "large.mp4", tmp_path / "out.mp4"
    make_video(video, numbered_images(3, (1920, 1080)))
    assert ddray.render(video, out) == ddray.render(video, out)
    assert read_frames(out)[0].size == (1280, 720)
    with pytest.raises(ddray.InputError, match="different video"):
        ddray.render(video, out, end_s=0.05)
    assert len(read_frames(out)) == 3
    assert ddray.render(video, out, end_s=0.05, overwrite=True).frames == len(read_frames(out)) == 2
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(ddray.InputError, match="is an input"):
        ddray.render(video, tmp_path / "link" / video.name, overwrite=True)
    with pytest.raises(ddray.InputError, match="past the end"):
        ddray.render(video, out, start_s=5)


def test_the_skeleton_moves_between_samples():
    values = np.stack([np.zeros((18, 3)), np.full((18, 3), 30.0)])
    values[1, 4] = np.nan
    pose = Samples(np.array([0, 0.1]), values, 10)
    assert [keypoints_at(pose, n / 30)[0, 0] for n in range(5)] == pytest.approx([0, 10, 20, 30, 30])
    np.testing.assert_array_equal([keypoints_at(pose, n / 30)[4, 0] for n in range(4)], [0, 0, np.nan, np.nan])


@pytest.mark.parametrize("words", [("еда", "чай"), ("电话", "喝水"), ("أكل", "شرب"), ("नमक", "कलम")])
def test_words_of_any_script_are_not_drawn_as_the_same_boxes(words):
    assert not np.array_equal(*(caption(word, 0.9, 30, 400) for word in words))
    assert caption(words[0] * 60, 0.9, 30, 400).shape[1] <= 400
