import csv
import shutil
from itertools import chain

import av
import cv2
import numpy as np
import pytest

import ddray
from ddray.datasets.forms import read_dataset
from ddray.settings import DatasetSettings
from tests.commands import run_ddray
from tests.manifests import write_manifest
from tests.videos import make_video

FPS = 10


def sliding_block(path, movements, duration_s):
    """A block that crosses a grey picture from left to right during each movement, and is hidden otherwise."""

    def picture(time_s):
        image = np.full((60, 80, 3), 60, np.uint8)
        for start_s, end_s in movements:
            if start_s < time_s < end_s:
                left = round(60 * (time_s - start_s) / (end_s - start_s))
                image[20:40, left : left + 10] = 230
        return image

    make_video(path, (picture(number / FPS) for number in range(duration_s * FPS)), FPS)
    return path


def rows_in(manifest):
    return list(csv.DictReader(manifest.read_text("utf-8-sig").splitlines()))


def times_of(rows):
    return np.array([(float(row["start_s"]), float(row["end_s"])) for row in rows])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def video(no_cluster, tmp_path):
    return sliding_block(tmp_path / "drives" / "=día 1.mp4", [(1, 3), (5, 7)], 9)


def test_the_manifest_once_labelled_is_a_data_set_wherever_the_two_are_moved(video, tmp_path):
    result = run_ddray("segment", video, "--out", tmp_path / "drives" / "spans.csv")
    assert result.stdout.startswith("2 spans, 0 failed")
    assert "Ray" not in result.stderr
    moved = shutil.move(tmp_path / "drives", tmp_path / "moved")
    rows = rows_in(moved / "spans.csv")
    assert list(rows[0]) == ["path", "performer", "action", "start_s", "end_s", "picture"]
    np.testing.assert_allclose(times_of(rows), [(1, 3.1), (5, 7.1)])
    brightness = cv2.imdecode(np.fromfile(moved / rows[0]["picture"], np.uint8), cv2.IMREAD_GRAYSCALE)
    assert brightness[10, 160] == 0 < brightness[120, 60] < brightness[120, 160] < brightness[120, 250]

    write_manifest(moved / "spans.csv", [row | {"performer": "anna", "action": "reach"} for row in rows])
    dataset = read_dataset(moved / "spans.csv", DatasetSettings())
    assert (dataset.problems, dataset.notes) == ((), ())
    assert [entry.source.path for entry in dataset.entries] == [str(moved / video.name)] * 2


def test_labels_and_their_pictures_survive_later_runs(video, tmp_path):
    out, other = tmp_path / "labels" / "spans.csv", {"segment": {"min_pause_s": 3}}
    first = ddray.segment(video, out)
    assert ddray.segment(video, out).spans == first.spans
    with pytest.raises(ddray.InputError, match="different result"):
        ddray.segment(video, out, config=other)

    rows = rows_in(out)
    write_manifest(out, [rows[0], rows[1] | {"action": "reach"}])
    labelled = contents(out.parent)
    with pytest.raises(ddray.InputError, match="holds labels"):
        ddray.segment(video, out, config=other, overwrite=True)
    assert contents(out.parent) == labelled

    labelled.pop(out)
    out.rename(out.with_name("kept.csv"))
    sliding_block(video, [(1, 2), (2, 3), (5, 7)], 9)  # The same spans, with another movement in the first.
    assert ddray.segment(video, out).spans["end_s"] == first.spans["end_s"]
    assert labelled.items() < contents(out.parent).items()


def test_pictures_inside_the_input_folder_are_not_taken_for_footage(video):
    first = ddray.segment(video.parent, video.with_name("spans.csv"))
    assert ddray.segment(video.parent, video.with_name("spans.csv")) == first


def test_the_input_is_never_the_output(video):
    manifest = write_manifest(video.with_name("drives.csv"), [{"path": video.name}])
    for source, message in ((video, r"must end in \.csv"), (manifest, "is an input")):
        with pytest.raises(ddray.InputError, match=message):
            ddray.segment(source, source, overwrite=True)


@pytest.mark.parametrize(
    ("movements", "warning"), [([], "no movement"), ([(0, 4), (4, 8), (8, 12)], "camera.driver_region")]
)
def test_a_recording_without_both_rest_and_movement_is_pointed_out(no_cluster, tmp_path, caplog, movements, warning):
    ddray.segment(sliding_block(tmp_path / "a.mp4", movements, 12), tmp_path / "spans.csv")
    assert warning in caplog.text


def test_workers_cut_across_chunks_and_keep_performers_and_failures(cluster, tmp_path):
    sliding_block(tmp_path / "shift.mp4", [(5, 7), (29, 32), (39, 42)], 45)
    (tmp_path / "bad.mp4").write_bytes(b"not a video")
    turns = [("shift.mp4", "anna", 0, 40), ("shift.mp4", "ben", 40, 45), ("bad.mp4", "cleo", "", "")]
    rows = [dict(zip(("path", "performer", "start_s", "end_s"), turn, strict=True)) for turn in turns]
    found = ddray.segment(write_manifest(tmp_path / "drives.csv", rows), tmp_path / "out" / "spans.csv")
    spans = found.spans.to_pylist()
    np.testing.assert_allclose(times_of(spans), [(5, 7.1), (29, 32.1), (39, 40), (40, 42.1)])
    assert [span["performer"] for span in spans] == ["anna", "anna", "anna", "ben"]
    assert all((tmp_path / "out" / span["picture"]).is_file() for span in spans)
    assert [failure.input for failure in found.failures] == ["bad.mp4"]


def test_real_gestures_joined_by_still_pauses_are_cut_one_span_each(real_data, without_ray, tmp_path):
    half_pause, takes = 30, []
    for path in sorted((real_data / "gestures").glob("PS7A?P1T?.avi")):
        with av.open(path) as container:
            frames = container.decode(video=0)
            takes.append([each.to_ndarray(format="rgb24", width=160, height=120) for each in frames])
    padded = [take[:1] * half_pause + take + take[-1:] * half_pause for take in takes]
    random = np.random.default_rng(0)
    sensor_noise = random.normal(0, 2, (31, 120, 160, 1)).astype(np.float32)
    noisy = ((image + sensor_noise[n % 31]).clip(0, 255).astype(np.uint8) for n, image in enumerate(chain(*padded)))
    make_video(tmp_path / "joined.mp4", noisy, 30)

    spans = times_of(ddray.segment(tmp_path / "joined.mp4", tmp_path / "spans.csv").spans.to_pylist())
    edges = np.cumsum([0, *map(len, padded)])
    takes_s = np.stack([edges[:-1] + half_pause, edges[1:] - half_pause], axis=1) / 30
    assert len(spans) == len(takes) == 9
    # A span starts a sample before its movement, and lasts until the sample after the last that differs.
    assert (spans[:, 0] >= takes_s[:, 0] - 0.1).all()
    assert (spans[:, 1] <= takes_s[:, 1] + 0.2).all()
    assert (np.diff(spans) > np.diff(takes_s) / 2).all()
