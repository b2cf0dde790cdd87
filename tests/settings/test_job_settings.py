import pytest

from ddray.commands.options import settings_from
from ddray.errors import InputError
from ddray.settings import make_settings


def test_flags_win_over_the_file_and_leave_the_rest_of_it(tmp_path):
    config = tmp_path / "job.yaml"
    config.write_text("fps: 5\npose:\n  estimator: openpose\n  driver: most_confident\nevaluation:\n")
    settings = settings_from({"config": config, "fps": "all", "pose": "blazepose", "workers": None})
    assert (settings.fps, settings.pose.estimator, settings.pose.driver) == ("all", "blazepose", "most_confident")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"evaluation": {"repeat": 3}}, 'evaluation: unknown setting "repeat". Did you mean "repeats"'),
        ({"camra": {"mirror": True}}, 'Did you mean "camera"'),
        ({"cameras": [{"files": "a/*", "miror": True}]}, 'Did you mean "mirror"'),
        ({"pose": {"estimator": "open"}}, "'blazepose' or 'openpose', not 'open'"),
        ({"fps": 0}, '^setting fps: Input should be "all" or a number above 0, up to 240, not 0.$'),
        ({"pose": "openpose"}, "pose: .* `name: value` lines"),
        ({"evaluation": {"experiments": "phog-rf"}}, "a list in square brackets"),
        ({"camera": {"driver_region": [0, 0, 320, 240]}}, "shares of the picture"),
    ],
)
def test_a_wrong_setting_is_named(values, message):
    with pytest.raises(InputError, match=message):
        make_settings(values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("camera:\n  mirror: true\nfps: 5\ncamera:\n  track: 1\n", 'line 4 sets "camera" a second time'),
        ("cameras:\n  - files: a\n    files: b\n", 'line 3 sets "files" a second time'),
        ("store: 2020-13-45\n", "not valid YAML"),
        ("fps: 5\npose: &pose\n  weights: *pose\n", "line 3 refers to the anchor that holds it"),
    ],
)
def test_a_file_that_cannot_be_taken_at_its_word_is_refused(tmp_path, text, message):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        settings_from({"config": tmp_path / "job.yaml"})


def test_camera_groups_can_share_an_anchor(tmp_path):
    (tmp_path / "job.yaml").write_text("cameras:\n  - &van {files: a/*, mirror: true}\n  - {<<: *van, files: b/*}\n")
    assert settings_from({"config": tmp_path / "job.yaml"}).camera_for("/b/1.mp4").mirror


def test_a_camera_group_changes_only_what_it_sets():
    region = [0.5, 0, 1, 1]
    settings = make_settings({"camera": {"driver_region": region}, "cameras": [{"files": "van [7]/*", "mirror": True}]})
    settings = make_settings(settings.model_dump(mode="json"))  # As runs and models keep them.
    van, car = settings.camera_for("/fleet/Van [7]/a.mp4"), settings.camera_for("/fleet/caravan [7]/a.mp4")
    assert (van.mirror, van.decoded_region) == (True, (0, 0, 0.5, 1))
    assert (car.mirror, car.decoded_region) == (False, (0.5, 0, 1, 1))


def test_a_camera_group_matches_accents_as_macos_stores_them():
    settings = make_settings({"cameras": [{"files": "citro\u00ebn/*", "mirror": True}]})
    assert settings.camera_for("/fleet/citroe\u0308n/a.mp4").mirror
