"""The clips that `detect` cuts, and `render` showing what it found."""

import shutil
from unittest.mock import Mock

import pytest

import ddray
from ddray import storage
from ddray.commands import detect, render
from ddray.demo.dataset import draw_frames
from ddray.detection import saved_clips
from ddray.detection.events import Event
from ddray.detection.folder import revise
from ddray.detection.history import TripRecord
from ddray.detection.saved_clips import MARGIN_S
from ddray.report.timeline_page import timeline_page
from ddray.runtime.columns import Columns
from tests.minio import running_minio
from tests.saved_formats import MODELS
from tests.videos import make_video, read_frames

MODEL, FPS = MODELS / "adf-key-svm", 3
FIRST, SECOND = "van-1/20240301_080000.mp4", "van-1/20240301_080006.mp4"


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """One trip in two files, with a call across the cut."""
    folder = tmp_path_factory.mktemp("filmed")
    frames = list(draw_frames(1, [("safe_driving", 4), ("phone", 4), ("safe_driving", 4)], fps=FPS))
    make_video(folder / "vans" / FIRST, frames[: 6 * FPS], FPS)
    make_video(folder / "vans" / SECOND, frames[6 * FPS :], FPS)
    return folder


@pytest.mark.slow
def test_clips_are_cut_when_asked_for_survive_a_kill_and_the_footage_and_go_with_their_event(
    without_ray, filmed, tmp_path, monkeypatch
):
    vans = shutil.copytree(filmed / "vans", tmp_path / "vans")
    out, options = vans / "events", {"store": vans / "store"}
    ddray.detect(MODEL, vans, tmp_path / "unasked", **options)
    assert not list(tmp_path.glob("unasked/**/*.mp4"))

    monkeypatch.setattr(saved_clips, "cut", None)  # Only another process may decode.
    with monkeypatch.context() as patch:
        patch.setattr(detect, "save", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            ddray.detect(MODEL, vans, out, clips=1, **options)
    found = ddray.detect(MODEL, vans, out, clips=1, **options)
    (clip,), (file,) = found.info.clips, (out / "clips").iterdir()
    assert (clip.video, clip.action, clip.file) == (FIRST, "phone", file.name)
    assert len(read_frames(file)) / FPS == pytest.approx(clip.end_s - clip.start_s + 2 * MARGIN_S, abs=0.7)
    assert f'href="clips/{file.name}"' in (out / "timeline.html").read_text()

    shutil.copy(file, out / "mine.mp4")
    shutil.copy(file, out / "clips" / "mine.mp4")
    shutil.rmtree(vans / "van-1")
    later = ddray.detect(MODEL, vans, out, clips=1, **options)
    assert (later.videos["video"].to_pylist(), later.info.clips, file.exists()) == ([FIRST, SECOND], [clip], True)

    ignoring = {"detect": {"actions": {"phone": {"ignore": True}}}}
    assert ddray.detect(MODEL, vans, out, config=ignoring, **options).info.clips == []
    assert [each.name for each in (out / "clips").iterdir()] == ["mine.mp4"]


def test_render_shows_what_the_detection_says_and_not_what_the_video_alone_would(
    in_this_process, filmed, tmp_path, monkeypatch
):
    video, out, store, shown = filmed / "vans" / SECOND, tmp_path / "out", tmp_path / "store", []
    monkeypatch.setattr(render, "_render_span", lambda job, span, events, path: shown.append(events))

    def rendered(video=video, **options):
        detection = ddray.render(video, tmp_path / "seen.mp4", **options).detection
        return detection, [(event.action, event.start_s, event.end_s) for event in shown.pop()]

    ddray.detect(MODEL, filmed / "vans", out, store=store)
    # Judged within its trip and beside its camera's other trips, a stretch can get another answer than alone.
    events = [Event(0, 5, "phone", 0.9), Event(5, 7, "dashboard", 0.9), Event(7, 12, "safe_driving", 0.9)]
    revise(str(out), timeline_page, lambda it: it.with_trips([TripRecord(it.trips([FIRST])[0].videos, events)]))
    expected = str(out), [("dashboard", 0, 1), ("safe_driving", 1, 6)]
    assert rendered(events=out) == rendered(model=MODEL, store=store) == expected
    assert rendered(shutil.copy(video, tmp_path / "copy.mp4"), events=out) == expected

    detection, alone = rendered(model=MODEL, store=store, config={"detect": {"min_duration_s": 1}})
    assert (detection, alone[0][0]) == (None, "phone")
    with pytest.raises(ddray.InputError, match="is not in the detection"):
        rendered(MODELS.parent / "clip.mp4", events=out)
    with pytest.raises(ddray.InputError, match="not both"):
        rendered(events=out, model=MODEL)
    shutil.rmtree(out)
    assert rendered(model=MODEL, store=store)[0] is None


@pytest.mark.slow
def test_clips_are_cut_from_a_bucket_into_a_folder_inside_it(in_this_process, filmed, tmp_path, monkeypatch):
    carried, cut = Columns(saved_clips.ClipToCut), saved_clips._cut  # As Ray Data carries it to a worker.
    monkeypatch.setattr(saved_clips, "_cut", lambda task: cut(*carried.from_table(carried.to_table([task]))))
    with running_minio(tmp_path) as server:
        vans = server.new_bucket()
        for name in FIRST, SECOND:
            storage.copy_in(filmed / "vans" / name, f"{vans}/{name}")
        storage.copy_in(filmed / "vans" / FIRST, f"{vans}/ddray/events/seen.mp4")
        found = ddray.detect(MODEL, vans, f"{vans}/ddray/events", store=f"{vans}/ddray/store", clips=3)
        (clip,) = found.info.clips
        assert found.videos["video"].to_pylist() == [FIRST, SECOND]
        assert len(read_frames(f"{found.path}/clips/{clip.file}")) > 7 * FPS
