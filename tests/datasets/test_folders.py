import os
import unicodedata
from datetime import datetime

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from ddray.datasets.forms import read_dataset, read_inputs
from ddray.errors import InputError
from ddray.settings import DatasetSettings
from tests.datasets.listed_files import summary, touch, write

SETTINGS = DatasetSettings()


def poses(video, *frames):
    return [f"{video}_{frame:012}_keypoints.json" for frame in frames]


def parts(dataset):
    assert dataset.problems == ()
    return {entry.name: [os.path.basename(part) for part in entry.source.parts] for entry in dataset.entries}


def test_folders_name_the_performer_and_the_action(tmp_path):
    touch(tmp_path, "007/NA/a.b [1];+.MP4", "007/eat/take/10.jpg", "007/eat/take/2.JPG", "李/Eat/a.b [1];+.MP4")
    touch(
        tmp_path, *poses("李/eat/json/v", 0, 1), "README.txt", ".DS_Store", "007/NA/._a.mp4", "007/eat/take/Thumbs.db"
    )
    touch(tmp_path, "007/eat/take/._3.jpg", "__MACOSX/007/NA/a.mp4", ".trash/eat/a.mp4")
    dataset = read_dataset(tmp_path, DatasetSettings(frame_rate=6))
    assert parts(dataset) == {
        "007/NA/a.b [1];+.MP4": [],
        "007/eat/take": ["2.JPG", "10.jpg"],
        "李/Eat/a.b [1];+.MP4": [],
        "李/eat/json/v": poses("v", 0, 1),
    }
    assert [clip[1:3] for clip in summary(dataset)] == [("007", "NA"), ("007", "eat"), ("李", "eat"), ("李", "eat")]
    kinds = [(source.kind, source.frame_rate) for source in dataset.sources]
    assert kinds == [("video", 6), ("images", 6), ("video", 6), ("openpose", 6)]
    assert read_inputs(tmp_path, SETTINGS).actions == []


def test_clips_at_another_depth_are_not_given_wrong_labels(tmp_path):
    touch(tmp_path, "day/anna/eat/1.mp4", "labels.csv")
    with pytest.raises(InputError, match=r'not laid out.*"labels.csv"'):
        read_dataset(tmp_path, SETTINGS)
    touch(tmp_path, "anna/eat/1.mp4", "anna/2.mp4")
    assert len(read_dataset(tmp_path, SETTINGS).problems) == 2


def test_single_inputs(tmp_path):
    touch(tmp_path, "drive.mp4", "take/f2.png", "take/f10.png", *poses("json/v_1", 0, 5), *poses("json/v_2", 0))
    assert parts(read_inputs(tmp_path / "drive.mp4", SETTINGS)) == {"drive.mp4": []}
    assert parts(read_inputs(tmp_path / "take", SETTINGS)) == {"take": ["f2.png", "f10.png"]}
    assert parts(read_inputs(tmp_path / "json", SETTINGS)) == {"v_1": poses("v_1", 0, 5), "v_2": poses("v_2", 0)}
    assert parts(read_inputs(tmp_path / "json/v_2", SETTINGS)) == {"v_2": poses("v_2", 0)}


@pytest.mark.parametrize(
    ("reader", "name", "message"),
    [
        (read_inputs, "Drive.mp4", "does not exist. Did you mean .*/drive.mp4"),
        (read_inputs, "empty", "holds no clips"),
        (read_inputs, "old.xls", "Save it as .xlsx"),
        (read_inputs, poses("v", 0)[0], "give its folder"),
        (read_dataset, "drive.mp4", "not a data set"),
    ],
)
def test_unusable_paths(tmp_path, reader, name, message):
    touch(tmp_path, "drive.mp4", "empty/notes.txt", "old.xls", *poses("v", 0))
    with pytest.raises(InputError, match=message):
        reader(tmp_path / name, SETTINGS)


def test_image_sequences_in_one_folder(tmp_path):
    touch(tmp_path, *(f"two/cam{camera}_{frame}.jpg" for camera in (1, 2) for frame in (1, 2)))
    clock = ["11-59-58.jpg", "11-59-59.jpg", "12-00-00.jpg"]
    touch(tmp_path / "clock", *clock, "cover.jpg")
    assert parts(read_inputs(tmp_path, SETTINGS)) == {
        "clock": clock,
        "two/cam1_#": ["cam1_1.jpg", "cam1_2.jpg"],
        "two/cam2_#": ["cam2_1.jpg", "cam2_2.jpg"],
    }


def test_frames_and_their_masks_are_not_interleaved(tmp_path):
    touch(tmp_path, "1.jpg", "1.png", "2.jpg", "2.png")
    assert parts(read_inputs(tmp_path, SETTINGS)) == {"#.jpg": ["1.jpg", "2.jpg"], "#.png": ["1.png", "2.png"]}


def test_files_that_are_not_read_are_named(tmp_path):
    touch(tmp_path, "a/eat/1.mp4", "a/eat/1.srt", "a/eat/2.MOD", "a/eat/cover.jpg", "a/eat/3.heic", "README.md")
    (note,) = read_inputs(tmp_path, SETTINGS).notes
    assert '"a/eat/2.MOD", "a/eat/3.heic".' in note
    assert "srt" not in note


def test_a_video_is_read_in_place_of_its_frames_and_keypoints(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4", "b1.jpg", "b/1.jpg", *poses("json/a", 0), *poses("b", 0), *poses("c", 0))
    dataset = read_inputs(tmp_path, SETTINGS)
    assert list(parts(dataset)) == ["a.mp4", "b.mp4", "c"]
    assert "json/a" in dataset.notes[0]
    assert "Images beside videos" in dataset.notes[1]


def test_manifest_rows_name_numbered_files(tmp_path):
    decomposed = unicodedata.normalize("NFD", "é")
    touch(tmp_path, *poses(f"{decomposed}/{decomposed}", 0), *poses(f"{decomposed}/b", 0), *poses("one/c", 0, 1))
    touch(tmp_path, "one/c_000000000000_rendered.png", "take/1.jpg")
    manifest = write(tmp_path / "list.csv", "path\né/é\none\ntake/\n")
    assert [len(found) for found in parts(read_inputs(manifest, SETTINGS)).values()] == [1, 2, 1]
    assert 'holds 2 recordings. Name one, as in "' in read_inputs(write(manifest, "path\né\n"), SETTINGS).problems[0]


def test_a_source_is_the_same_however_it_is_listed_and_changes_with_its_files(tmp_path):
    touch(tmp_path, "p/eat/a.mp4", "p/eat/take/1.jpg")
    (tmp_path / "p/eat/link.mp4").symlink_to("a.mp4")
    manifest = write(tmp_path / "list.csv", "path\np/eat/a.mp4\np/eat/link.mp4\np/eat/take\n")
    before = read_inputs(manifest, SETTINGS).sources
    assert before == read_dataset(tmp_path, SETTINGS).sources
    os.utime(tmp_path / "p/eat/take/1.jpg", (1, 1))
    assert read_inputs(manifest, SETTINGS).sources[2].stamp != before[2].stamp


class Bucket(MemoryFileSystem):
    """Stands in for s3fs, and records the folders that are listed."""

    protocol = "s3"
    cachable = False

    def __init__(self):
        super().__init__()
        self.store, self.pseudo_dirs, self.listed, self.req_kw = {}, [""], [], {}

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("s3://"))

    def call_s3(self, _, Bucket, Prefix, Delimiter=None, **__):
        self.listed.append(f"s3://{Bucket}/{Prefix}{'' if Delimiter else '**'}")
        keys = {name.removeprefix(f"/{Bucket}/") for name in self.store if name.startswith(f"/{Bucket}/{Prefix}")}
        deeper = {key for key in keys if Delimiter and "/" in key.removeprefix(Prefix)}
        return {
            "Contents": [
                {"Key": key, "LastModified": datetime.now(), "Size": self.size(f"/{Bucket}/{key}")}
                for key in keys - deeper
            ],
            "CommonPrefixes": [{"Prefix": key[: key.index("/", len(Prefix)) + 1]} for key in deeper],
        }


@pytest.mark.parametrize(("rows", "walks"), [(3, []), (200, ["s3://bucket/set/clips/**"])])
def test_s3_is_listed_in_few_requests(monkeypatch, rows, walks):
    bucket = Bucket()
    monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: bucket)
    names = [f"clips/p{number}/a.mp4" for number in range(rows)]
    bucket.pipe({f"/bucket/set/{name}": b"" for name in [*names, "unrelated/b.mp4"]})
    bucket.pipe("/bucket/set/manifest.csv", "\n".join(["path", *names]).encode())
    dataset = read_inputs("s3://bucket/set/", SETTINGS)
    assert [source.path for source in dataset.sources] == [f"s3://bucket/set/{name}" for name in names]
    assert len(bucket.listed) < 20
    assert [path for path in bucket.listed if path.endswith("**")] == walks


def test_real_data_sets(real_data):
    cabin = read_dataset(real_data / "cabin", SETTINGS)
    assert (len(summary(cabin)), len(cabin.performers), len(cabin.actions)) == (193, 20, 10)
    assert len(parts(read_inputs(real_data / "openpose-output/body25/json", SETTINGS))) == 3
