import csv
import shutil

import cv2
import pyarrow.parquet as pq
import pytest

import ddray
from ddray.demo.dataset import draw_frames, write_recording
from ddray.video.write import write_video
from tests.commands import run_ddray
from tests.manifests import write_manifest

SCRIPT = [
    ("safe_driving", 4),
    ("phone", 3),
    ("dashboard", 3),
    (None, 17),
    ("phone", 6),
    (None, 23),
    ("phone", 4.2),
]


@pytest.fixture(scope="module")
def models(_session_cluster, drawn_clips):
    _session_cluster.start()
    run = ddray.evaluate(drawn_clips, experiments="adf-key-svm,phog-rf", quick=True)
    return {name: f"{run.path}/models/{name}/fold-0" for name in run.info.experiments}


def spans_of(detection, video):
    return [(row["action"], row["end_s"]) for row in detection.events.to_pylist() if row["video"] == video]


def near(script):
    ends_s = [sum(duration_s for _, duration_s in script[: count + 1]) for count in range(len(script))]
    return [(action or "no_driver", pytest.approx(end, abs=1)) for (action, _), end in zip(script, ends_s, strict=True)]


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.parquet")}


def test_a_long_recording_from_any_number_of_workers_to_its_scores(cluster, models, tmp_path):
    model, out, store = models["adf-key-svm"], tmp_path / "out", tmp_path / "store"
    write_recording(str(tmp_path / "=drive.mp4"), 1, SCRIPT, fps=5)
    listed = {"path": "=drive.mp4", "performer": "007", "started_at": "2024-03-01 23:59:30+01:00"}
    manifest = write_manifest(tmp_path / "drives.csv", [listed])
    two = ddray.detect(model, manifest, out, store=store, workers=2)
    assert spans_of(two, "=drive.mp4") == near(SCRIPT)
    assert ddray.detect(model, manifest, tmp_path / "one", store=tmp_path / "other", workers=1).events == two.events
    assert not (store / "pose").exists() or not stamps(store / "pose")

    header, first, *_, last = csv.reader((out / "events.csv").read_text().splitlines())
    assert header == ["video", "start_s", "end_s", "action", "confidence", "performer", "started_at", "ended_at"]
    assert (first[0], *first[5:7]) == ("'=drive.mp4", "007", "2024-03-01 23:59:30.000+01:00")
    assert last[7].startswith("2024-03-02 00:00:30")
    assert len(pq.read_table(out / "probabilities")) >= 120
    assert two.performers["phone_events"].to_pylist() == [3]

    # With other smoothing, no more than the one damaged chunk is computed again.
    smoother = {"store": store, "config": {"detect": {"min_duration_s": 5}}}
    before = stamps(store / "windows")
    min(before).write_bytes(b"damaged")
    assert len(ddray.detect(model, manifest, out, **smoother).events) < len(two.events)
    assert [path for path, stamp in stamps(store / "windows").items() if stamp != before[path]] == [min(before)]
    assert len(stamps(out / "probabilities")) == 1

    spans = [("Normal", 0, 4), ("Phone", 27, 33)]
    rows = [{"path": "=drive.mp4", "action": action, "start_s": start, "end_s": end} for action, start, end in spans]
    truth = write_manifest(tmp_path / "truth.csv", rows)
    scores = ddray.detect(model, truth, tmp_path / "scored", store=store).scores
    assert (scores.labelled_s, scores.event_f1, scores.false_alarms) == (10, 1, 0)
    assert scores.frame_accuracy > 0.8
    assert ddray.detect(model, manifest, tmp_path / "one", truth=truth, store=store).scores == scores


def test_a_growing_folder_of_other_frame_rates_a_gap_and_a_broken_file(cluster, models, tmp_path):
    model, folder, out, script = models["adf-key-svm"], tmp_path / "drives", tmp_path / "out", SCRIPT[:2]
    write_recording(str(folder / "slow.mp4"), 4, script, fps=5)
    ddray.detect(model, folder, out)
    before = stamps(out / "probabilities")
    write_recording(str(folder / "fast.mp4"), 4, script, fps=30)
    with write_video(str(folder / "gap.mp4"), 5) as video:
        for number, image in enumerate(draw_frames(1, [("safe_driving", 6)], fps=5)):
            video.write(image, number / 5 + (9 if number >= 15 else 0))
    (folder / "broken.mp4").write_bytes(b"no video")
    result = run_ddray("detect", model, folder, "--out", out, expect=3)
    assert "failed: broken.mp4" in result.stderr
    assert result.stdout.splitlines()[-1].endswith(f"{out}/timeline.html")
    assert before.items() < stamps(out / "probabilities").items()

    (folder / "broken.mp4").unlink()
    grown = ddray.detect(model, folder, out)
    slow, fast = (spans_of(grown, video) for video in ("slow.mp4", "fast.mp4"))
    assert slow == near(script)
    assert fast == near(script)
    assert fast == [(action, pytest.approx(end_s, abs=0.5)) for action, end_s in slow]  # within a step
    assert spans_of(grown, "gap.mp4") == near([("safe_driving", 3), (None, 9), ("safe_driving", 3)])
    shutil.copy(folder / "gap.mp4", folder / "slow.mp4")
    changed = ddray.detect(model, folder, out)
    assert (changed.news.redone, spans_of(changed, "slow.mp4")) == (["slow.mp4"], spans_of(grown, "gap.mp4"))


def test_a_phog_model_classifies_movements_and_stillness_is_not_safe(cluster, models, tmp_path):
    video, model = tmp_path / "drive.mp4", models["phog-rf"]
    write_recording(str(video), 1, [(None, 4), ("dashboard", 3), (None, 4)])
    rules = [{"action": "moving", "sequence": [label]} for label in ("safe_driving", "phone", "dashboard")]
    config = {"detect": {"rules": rules, "min_confidence": 0}}
    found = ddray.detect(model, video, tmp_path / "out", config=config)
    assert spans_of(found, "drive.mp4") == near([(None, 4), ("moving", 3), (None, 4)])
    with pytest.raises(ddray.InputError, match="phog model"):
        ddray.detect(models["adf-key-svm"], video, tmp_path / "refused", config=config)
    with pytest.raises(ddray.InputError, match='Did you mean "phone"'):
        ddray.detect(model, video, tmp_path / "refused", normal="fone")
    assert not (tmp_path / "refused").exists()


def test_fusion_judges_drawn_drivers_itself_and_says_when_a_view_is_unfamiliar(without_ray, drawn_clips, tmp_path):
    model, folder = ddray.train(drawn_clips, tmp_path / "model"), tmp_path / "drives"
    script = [("safe_driving", 8), ("phone", 3), ("safe_driving", 4)]
    write_recording(str(folder / "drawn.mp4"), 9, script, fps=5)
    with write_video(str(folder / "lettered.mp4"), 5) as video:
        for number, image in enumerate(draw_frames(9, [("safe_driving", 3)], fps=5)):
            for text, place in (("TAXI 4711", (50, 40)), ("AIRPORT", (80, 232))):
                cv2.putText(image, text, place, cv2.FONT_HERSHEY_SIMPLEX, 1.2, (255, 0, 0), 3)
            video.write(image, number / 5)
    detection = ddray.detect(model, folder, tmp_path / "out")
    assert spans_of(detection, "drawn.mp4") == near(script)
    notes = {(row["video"], row["note"]) for row in detection.events.to_pylist()}
    assert notes == {("drawn.mp4", None), ("lettered.mp4", "unfamiliar view")}
