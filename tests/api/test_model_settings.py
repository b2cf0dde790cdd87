"""What a model carries from its training into the jobs that use it."""

import json
import shutil

import pytest

import ddray
from ddray.commands.options import settings_for_model
from ddray.extractors.inference import cpu_has_bf16
from ddray.extractors.pose import Pose
from ddray.models.saved import TrainedModel
from ddray.settings import Settings
from tests.saved_formats import MODELS, SAVED

CLIP = SAVED / "v1/clip.mp4"
REGION = (0, 0, 0.6, 1)


def changed(name, folder, change):
    model = shutil.copytree(MODELS / name, folder / "model")
    fields = json.loads((model / "model.json").read_text())
    change(fields)
    (model / "model.json").write_text(json.dumps(fields))
    return model


@pytest.mark.parametrize(
    ("config", "path", "expected"),
    [
        ({"camera": {"driver_region": REGION}}, "/a/1.mp4", (REGION, True, 1)),
        ({"camera": {"driver_region": REGION}}, "/eu/1.mp4", (REGION, False, 1)),
        ({"camera": {"track": None}}, "/a/1.mp4", (None, True, None)),
        ({"camera": {"mirror": True}}, "/eu/1.mp4", (None, True, 1)),
        ({"cameras": [{"files": "1.mp4", "driver_region": REGION}]}, "/a/1.mp4", (REGION, True, 1)),
        ({"cameras": [{"files": "1.mp4", "driver_region": REGION}]}, "/eu/1.mp4", (REGION, False, 1)),
        ({"camera": None}, "/eu/1.mp4", (None, False, 1)),
    ],
)
def test_camera_settings_merge_with_the_models_key_by_key(tmp_path, config, path, expected):
    trained_with = {"camera": {"mirror": True, "track": 1}, "cameras": [{"files": "eu/*", "mirror": False}]}
    model = changed("phog-rf", tmp_path, lambda fields: fields["extraction"].update(trained_with))
    camera = settings_for_model(TrainedModel.load(str(model)), {"config": config}).camera_for(path)
    assert (camera.driver_region, camera.mirror, camera.track) == expected


def test_a_model_records_what_made_each_feature(without_ray, drawn_clips, tmp_path):
    info = ddray.train(drawn_clips, tmp_path / "model", experiment="adf-key-svm", quick=True).info
    assert info.origins["pose"].fingerprint[0] == "blazepose"
    assert info.origins["pose"].precision == ("bf16" if cpu_has_bf16() else "f32")


def test_another_image_network_is_refused_and_another_precision_is_named(no_cluster, tmp_path, caplog):
    other = {"dinov2": {"fingerprint": ["dinov2", 0, "other weights"], "precision": "f32"}}
    with pytest.raises(ddray.InputError, match=r"another dinov2 feature.*other weights"):
        ddray.predict(changed("fusion", tmp_path / "a", lambda fields: fields.update(origins=other)), CLIP)

    def in_bf16(fields):
        fields["origins"] = {"pose": {"fingerprint": Pose(Settings()).fingerprint(), "precision": "bf16"}}

    ddray.predict(changed("adf-key-svm", tmp_path / "b", in_bf16), CLIP)
    assert "precision was bf16, and is now f32" in caplog.text
