import pytest

from ddray.datasets.footage import read_footage
from ddray.datasets.forms import read_inputs
from ddray.errors import InputError
from ddray.settings import DatasetSettings
from tests.datasets.listed_files import touch, write

SETTINGS = DatasetSettings()


def names(footage):
    assert footage.dataset.problems == ()
    return [entry.name for entry in footage.dataset.entries]


def test_a_manifest_neither_hides_new_videos_nor_is_refused_for_expired_ones(tmp_path):
    touch(tmp_path, "van/2.mp4", "van/2.gps", "van/3.mp4", "van/4.rec", "Roster.CSV")
    (tmp_path / "van" / "0.mp4").symlink_to("deleted.mp4")
    rows = "van/0.mp4,ann,\nvan/1.mp4,ann,\nvan/2.mp4,ann,Van 7\nvan/4.rec,,van 7\n"
    manifest = write(tmp_path / "manifest.csv", "path,performer,vehicle\n" + rows)
    footage = read_footage(tmp_path, SETTINGS)

    assert [(entry.name, entry.performer, entry.vehicle) for entry in footage.dataset.entries] == [
        ("van/2.mp4", "ann", "van 7"),
        ("van/4.rec", None, "van 7"),
        ("van/3.mp4", None, None),
    ]
    assert list(footage.missing) == ["van/0.mp4", "van/1.mp4"]
    assert footage.missing["van/1.mp4"] == f'"van/1.mp4" not found in {tmp_path}/.'
    assert (footage.unlisted, footage.roster) == (["van/3.mp4"], str(tmp_path / "Roster.CSV"))
    assert footage.roster in footage.dataset.files
    assert not any("suffix" in note for note in footage.dataset.notes)
    assert len(read_inputs(tmp_path, SETTINGS).problems) == 2

    alone = read_footage(manifest, SETTINGS)
    assert (names(alone), alone.unlisted, alone.roster) == (["van/2.mp4", "van/4.rec"], [], None)


def test_other_problems_stay_problems(tmp_path):
    write(tmp_path / "manifest.csv", "path,started_at\ngone.mp4,soon\n,2024-03-01 08:00\n")
    first, second = read_footage(tmp_path, SETTINGS).dataset.problems
    assert "not a whole date" in first
    assert "the path is empty" in second
    with pytest.raises(InputError, match="does not exist"):
        read_footage(tmp_path / "vans", SETTINGS)


@pytest.mark.parametrize("manifest", [None, "path\n", "path\ngone.mp4\n"])
def test_a_folder_without_footage_is_empty(tmp_path, manifest):
    if manifest:
        write(tmp_path / "manifest.csv", manifest)
    assert names(read_footage(tmp_path, SETTINGS)) == []


def test_a_table_with_its_own_headings_may_list_expired_files_too(tmp_path):
    touch(tmp_path, "van/2.mp4")
    write(tmp_path / "manifest.csv", "File\n1.mp4\n2.mp4\n")
    footage = read_footage(tmp_path, DatasetSettings(columns={"path": "File"}))
    assert (names(footage), list(footage.missing), footage.unlisted) == (["van/2.mp4"], ["1.mp4"], [])


def test_a_video_that_is_listed_through_a_link_is_not_added_again(tmp_path):
    touch(tmp_path, "vans/1.mp4")
    (tmp_path / "link").symlink_to("vans")
    write(tmp_path / "vans" / "manifest.csv", f"path\n{tmp_path}/link/1.mp4\n")
    assert names(read_footage(tmp_path / "vans", SETTINGS)) == [f"{tmp_path}/link/1.mp4"]


def test_snapshots_and_small_copies_are_left_out(tmp_path):
    kept = ["van/DCIM/240301_081500_001_BH.MP4", "van/DCIM/240301_081600_002_BL.MP4"]
    touch(tmp_path, *kept, "van/DCIM/240301_081500_001_BL.MP4", "van/DCIM/Photo/1.JPG", "van/DCIM/Photo/2.JPG")
    footage = read_footage(tmp_path, SETTINGS)
    assert (names(footage), footage.unlisted) == (kept, [])
    assert "001_BL.MP4" in footage.dataset.notes[0]


def test_results_inside_the_input_are_not_footage(tmp_path):
    cut = f"clips/phone-{'0' * 24}.mp4"
    touch(tmp_path / "in", "van/1.mp4", "out/seen.mp4", "deep/store/a.parquet", f"old/{cut}", "old/history/1.txt", cut)
    touch(tmp_path / "in", f"old/review/clips/{'0' * 24}_3000-9000.mp4")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    footage = read_footage(tmp_path / "in", SETTINGS, [tmp_path / "link/out", tmp_path / "in/deep/store", tmp_path])
    assert (names(footage), footage.dataset.notes) == ([cut, "van/1.mp4"], ())
