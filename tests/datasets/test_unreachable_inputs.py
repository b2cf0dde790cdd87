"""What cannot be reached in a folder is named, and costs nothing else in it."""

import errno
import os

import pytest

import ddray
from ddray import storage
from ddray.datasets.forms import read_dataset, read_inputs
from ddray.errors import InputError
from ddray.settings import DatasetSettings
from tests.commands import run_ddray
from tests.datasets.listed_files import touch, write
from tests.videos import make_video, numbered_images

SETTINGS = DatasetSettings()
LATIN_1 = os.fsdecode(b"zo\xeb")


def unreadable(dataset):
    assert dataset.problems == ()
    return {entry.name: why for entry in dataset.entries if (why := dataset.unreadable.get(entry.source.path))}


def touch_latin_1(folder, *names):
    try:
        touch(folder, *names)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")


def test_broken_links_fail_if_named_like_videos_and_are_noted_otherwise(tmp_path):
    touch(tmp_path, "good.mp4")
    links = {"gone.MP4": "nowhere", "loop.mp4": "loop.mp4", "van2": "unmounted", "up": ".", ".hidden.mp4": "nowhere"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe.mp4")
    dataset = read_inputs(tmp_path, SETTINGS)
    assert unreadable(dataset) == {
        "gone.MP4": 'it is a link to "nowhere", which does not exist. Repair or remove the link.',
        "loop.mp4": 'it is a link to "loop.mp4", which leads round a loop of links. Repair or remove the link.',
        "pipe.mp4": "it is a pipe, a socket or a device, and not a file.",
    }
    assert dataset.notes == (
        f"{tmp_path}/up is not read: it is a link back to a folder that holds it.",
        f'{tmp_path}/van2 is not read: it is a link to "unmounted", which does not exist. Repair or remove the link.',
    )


def test_a_broken_link_that_is_asked_for_by_name_is_explained(tmp_path):
    touch(tmp_path, "al/eat/1.mp4")
    for name in ("gone.mp4", "manifest.csv"):
        (tmp_path / name).symlink_to("nowhere")
    (problem,) = read_inputs(write(tmp_path / "list.csv", "path\ngone.mp4\nal/eat/1.mp4\n"), SETTINGS).problems
    assert 'row 2: "gone.mp4" cannot be read: it is a link to "nowhere"' in problem
    for given, name in [(tmp_path, "manifest.csv"), (tmp_path / "gone.mp4", "gone.mp4")]:
        with pytest.raises(InputError, match=f'{name}" cannot be read: it is a link to "nowhere"'):
            read_inputs(given, SETTINGS)


def test_a_folder_of_nothing_but_broken_links_says_so(tmp_path):
    (tmp_path / "van").symlink_to("unmounted")
    with pytest.raises(InputError, match=r'holds no clips.\n.*van: it is a link to "unmounted"'):
        read_inputs(tmp_path, SETTINGS)


@pytest.mark.parametrize(
    ("call", "closed", "failed"), [("listdir", "bo", "bo"), ("stat", "bo/eat", "bo/eat"), ("stat", "2.mp4", "2.mp4")]
)
def test_what_cannot_be_opened_fails_alone(tmp_path, monkeypatch, call, closed, failed):
    touch(tmp_path, "1.mp4", "2.mp4", "bo/eat/3.mp4")
    real = getattr(os, call)

    def refusing(path, **options):  # Permissions do not bind root, who runs the tests in a container.
        if path == f"{tmp_path}/{closed}":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path, **options)

    monkeypatch.setattr(os, call, refusing)
    dataset = read_inputs(tmp_path, SETTINGS)
    assert list(unreadable(dataset)) == [failed]
    assert "cannot be opened: Permission denied" in unreadable(dataset)[failed]
    assert len(dataset.entries) == 3
    with pytest.raises(PermissionError):  # A store that hides a part must not look unfinished.
        storage.list_files(str(tmp_path))


def test_names_that_are_not_utf8_fail_alone_and_give_no_label(tmp_path):
    touch_latin_1(tmp_path, "al/eat/1.mp4", f"al/eat/{LATIN_1}.mp4", f"al/{LATIN_1}/2.mp4", f"{LATIN_1}/eat/take/1.jpg")
    touch(tmp_path, f"{LATIN_1}.xyz")
    dataset = read_dataset(tmp_path, SETTINGS)
    assert list(unreadable(dataset)) == [r"al/eat/zo\xeb.mp4", r"al/zo\xeb/2.mp4", r"zo\xeb/eat/take"]
    assert all("is not UTF-8" in why and "Rename it" in why for why in unreadable(dataset).values())
    assert (dataset.performers, dataset.actions) == (["al"], ["eat"])
    assert r'"zo\xeb.xyz"' in dataset.notes[0]


def test_commands_list_them_and_do_the_rest(no_cluster, tmp_path):
    folder, store = tmp_path / "in", tmp_path / "store"
    touch_latin_1(folder, f"al/eat/{LATIN_1}.mp4")
    (folder / "al/eat/gone.mp4").symlink_to(f"{LATIN_1}.avi")
    make_video(folder / "al/eat/good.mp4", numbered_images(30))

    result = run_ddray("extract", folder, "--features", "motion", "--store", store, expect=3)
    assert "1 extracted" in result.stdout
    for words in (r'gone.mp4: it is a link to "zo\xeb.avi"', r'zo\xeb.mp4" is not UTF-8'):
        assert words in result.stderr
        assert any(words in problem for problem in ddray.check(folder, store=store).problems)
