import os
import socket
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from safetensors.numpy import save_file
from sklearn.datasets import load_sample_image

from ddray.errors import WeightsError
from ddray.extractors.inference import Device
from ddray.extractors.openpose.checkpoint import read_weights, weight_shapes
from ddray.extractors.openpose.estimator import OpenPose
from ddray.extractors.openpose.grouping import LIMBS, find_people
from ddray.settings import ExtractionSettings
from tests.pytorch import run_in_pytorch


def with_weights(path, **pose):
    return ExtractionSettings(pose={"estimator": "openpose", "weights": str(path), **pose})


def test_the_network_has_the_published_number_of_weights():
    assert sum(np.prod(shape) for shape in weight_shapes().values()) == 52_311_446


def test_fingerprint_follows_the_content_and_not_the_path(tmp_path):
    for name, content in [("a.pb", b"one"), ("b.pb", b"one"), ("c.pb", b"two")]:
        (tmp_path / name).write_bytes(content)
    first, copy, other = (fingerprint(with_weights(tmp_path / f"{name}.pb")) for name in "abc")
    assert first == copy != other
    assert first != fingerprint(with_weights(tmp_path / "a.pb", driver="most_confident"))


def test_unusable_weights_say_why(tmp_path):
    save_file({"conv1_1.weight": np.zeros((64, 3, 5, 5), np.float32)}, tmp_path / "other.safetensors")
    for name in ("junk.safetensors", "junk.pb"):
        (tmp_path / name).write_bytes(b"junk")
    for name, reason in [
        ("pose_iter_440000.caffemodel", r"\.pth, \.safetensors, \.pb"),
        ("absent.pb", "no weights file"),
        ("junk.pb", "damaged"),
        ("junk.safetensors", "damaged"),
        ("other.safetensors", r'no "conv1_1.weight" of shape \[64, 3, 3, 3\]'),
    ]:
        with pytest.raises(WeightsError, match=reason):
            OpenPose(with_weights(tmp_path / name), Device()).infer(np.zeros((1, 16, 16, 3), np.uint8))


@pytest.mark.skipif(find_spec("torch") is not None, reason="PyTorch is installed")
def test_a_pth_file_asks_for_the_extra(tmp_path):
    (tmp_path / "body.pth").touch()
    with pytest.raises(WeightsError, match=r"ddray\[openpose\]"):
        fingerprint(with_weights(tmp_path / "body.pth"))


def test_an_unreachable_hub_gives_the_licence_and_where_to_put_the_file(tmp_path):
    code = "from ddray.extractors.openpose.estimator import OpenPose; from ddray.settings import Settings; "
    code += "OpenPose(Settings(weights_folder='nets')).fingerprint()"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "no_proxy": "127.0.0.1"}
        environment = {**os.environ, **hub, "DDRAY_CACHE": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=60)
    assert "non-commercial" in done.stderr
    assert "nets/lllyasviel/Annotators/body_pose_model.pth" in done.stderr.splitlines()[-1]
    assert "--pose-weights" in done.stderr.splitlines()[-1]


CONTROLNET = """
import ast, inspect, os, torch
from controlnet_aux.open_pose.body import Body
from controlnet_aux.open_pose.model import bodypose_model

torch.manual_seed(0)
weights = {name.split(".", 1)[1]: array for name, array in bodypose_model().state_dict().items()}
for array in weights.values():
    if array.ndim == 4:
        torch.nn.init.kaiming_normal_(array)  # or the picture's effect would fade to nothing
torch.save(weights, "body.pth", _use_new_zipfile_serialization=False)
with torch.no_grad():
    fields, heat = Body("body.pth").model(torch.tensor(given).permute(2, 0, 1)[None] / 256 - 0.5)
result = torch.cat([heat, fields], 1)[0].permute(1, 2, 0).numpy()

class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)

torch.save({"conv1_1.weight": Payload()}, "code.pth")
for node in ast.walk(ast.parse(inspect.getsource(Body))):
    if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") in ("limbSeq", "mapIdx"):
        numpy.save(node.targets[0].id, ast.literal_eval(node.value))
"""
READ_PTH = """
sys.path += arguments
from pathlib import Path
from safetensors.numpy import save_file
from ddray.errors import WeightsError
from ddray.extractors.openpose.checkpoint import read_weights

save_file(read_weights(Path("body.pth")), "body.safetensors")
try:
    result = len(read_weights(Path("code.pth")))
except WeightsError as error:
    result = str(error)
"""


@pytest.mark.reference
@pytest.mark.usefixtures("gpu_worker")
def test_network_loader_and_limbs_agree_with_controlnet_aux(tmp_path, monkeypatch, pytestconfig):
    from ddray.extractors.inference import load_keras
    from ddray.extractors.openpose.network import build_model

    monkeypatch.setenv("DDRAY_CACHE", str(tmp_path))
    picture = load_sample_image("china.jpg")[100:148, 200:272]
    expected = run_in_pytorch(CONTROLNET, picture, tmp_path)
    assert expected.std(axis=(0, 1)).mean() > 0.01
    # It counts joints from 1, and fields from after the heat maps.
    x_channels, y_channels = np.load(tmp_path / "mapIdx.npy").T - 19
    assert (y_channels == x_channels + 1).all()
    assert (LIMBS[x_channels // 2] == np.load(tmp_path / "limbSeq.npy") - 1).all()

    # Only that interpreter has PyTorch, so it borrows ddray from this one.
    assert "damaged" in run_in_pytorch(READ_PTH, 0, tmp_path, pytestconfig.rootpath, *sys.path).item()
    assert not (tmp_path / "ran").exists()

    path = tmp_path / "body.safetensors"
    found = []
    for device in ("cpu", "gpu"):
        build = partial(build_model, read_weights(path), picture.shape, winograd=device == "cpu")
        maps = load_keras("random", build, picture.shape, Device(device))(picture[None])[0][0]
        # It has a ReLU after the last heat maps that CMU's network lacks. No peak is below zero.
        maps[..., :19] = np.maximum(maps[..., :19], 0)
        np.testing.assert_allclose(maps, expected, atol=1e-3 * np.abs(expected).max())
        found.append(find_people(maps))
    (people,) = OpenPose(with_weights(path), Device("gpu")).infer(picture[None])
    assert people.shape == found[1].shape


def fingerprint(settings):
    return OpenPose(settings).fingerprint()
