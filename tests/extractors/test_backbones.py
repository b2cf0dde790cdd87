import subprocess
import sys

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from ddray.extractors.backbones.extractor import pool_2x2
from ddray.extractors.inference import BATCH_SIZE, Device, cpu_has_bf16
from ddray.extractors.protocol import EXTRACTORS, Batches, Picture
from ddray.settings import Camera, ExtractionSettings
from ddray.video.frame import Frame
from tests.pytorch import run_in_pytorch

POOLED = ExtractionSettings()
FLAT = ExtractionSettings(backbone={"pooling": "flatten"})
MAP_SHAPES = {"vgg16": (7, 7, 512), "inception": (8, 8, 2048)}


def describe(backbone, *pictures):
    collector = backbone.start(Camera())
    for picture in pictures:
        collector.add(backbone.picture(Frame.from_rgb(picture)))
    return collector.finish()


@pytest.mark.parametrize("name", MAP_SHAPES)
@pytest.mark.usefixtures("gpu_worker")
def test_features_follow_the_content_and_agree_between_runtimes(name):
    temple, flower = load_sample_image("china.jpg"), load_sample_image("flower.jpg")
    pooled = describe(EXTRACTORS[name](POOLED, Device()), temple, flower, temple[8:, 8:])
    assert pooled.shape == (3, 4 * MAP_SHAPES[name][2])
    assert pooled.dtype == np.float16
    likeness = np.corrcoef(pooled)
    assert likeness[0, 2] > 0.8 > 0.3 > likeness[0, 1]

    flat = describe(EXTRACTORS[name](FLAT, Device("gpu", "f16")), temple, flower)
    halved = pool_2x2(flat.reshape(2, *MAP_SHAPES[name]).astype(np.float32)).reshape(2, -1)
    assert np.linalg.norm(halved - pooled[:2]) < 0.01 * np.linalg.norm(pooled[:2].astype(np.float32))


@pytest.mark.skipif(not cpu_has_bf16(), reason="int8 is only used beside bf16, which this CPU lacks")
@pytest.mark.parametrize("name", MAP_SHAPES)
def test_int8_keeps_the_features_of_bright_and_dark_photographs(name):
    temple, flower = load_sample_image("china.jpg"), load_sample_image("flower.jpg")
    exact, half, rounded = (
        describe(EXTRACTORS[name](POOLED, Device("cpu", precision)), temple, flower, temple // 5)
        for precision in ("f32", "bf16", "int8")
    )
    assert not np.array_equal(rounded, half)
    assert np.corrcoef(exact, rounded).diagonal(3).min() > 0.99


@pytest.mark.parametrize(("height", "width", "same"), [(8, 8, True), (7, 13, True), (9, 6, False), (3, 3, False)])
def test_winograd_equals_the_direct_convolution(height, width, same):
    import keras

    from ddray.extractors.convolution import Convolution

    rng = np.random.default_rng(0)
    convolve = Convolution(rng.normal(0, 0.05, (5, 64, 3, 3)).astype("f"), rng.normal(size=5).astype("f"))
    image = keras.Input((height, width, 64))
    model = keras.Model(image, [convolve(image, same=same, winograd=winograd) for winograd in (False, True)])
    assert sum(isinstance(layer, keras.layers.Conv2D) for layer in model.layers) == 1
    np.testing.assert_allclose(*model(rng.normal(size=(2, height, width, 64))), atol=1e-4)


def test_quarters_of_an_odd_map_share_its_middle():
    maps = np.arange(9.0).reshape(1, 3, 3, 1)
    assert pool_2x2(maps).ravel().tolist() == [2, 3, 5, 6]


def test_fingerprint_changes_with_the_values_alone():
    assert EXTRACTORS["vgg16"](POOLED).fingerprint() != EXTRACTORS["vgg16"](FLAT).fingerprint()
    assert EXTRACTORS["vgg16"](POOLED).fingerprint() != EXTRACTORS["inception"](POOLED).fingerprint()
    assert (
        EXTRACTORS["vgg16"](POOLED).fingerprint()
        == EXTRACTORS["vgg16"](ExtractionSettings(fps=3, weights_folder="elsewhere")).fingerprint()
    )


def test_batches_are_bounded_and_keep_their_order():
    batches, sizes = Batches(lambda batch, _: [(item[0], len(batch)) for item in batch]), [BATCH_SIZE, 3]
    for number in range(BATCH_SIZE + 3):
        batches.add(Picture(0, (1, 1), np.array([number])))
    assert batches.results() == list(enumerate(np.repeat(sizes, sizes)))


def test_importing_loads_no_network_library():
    code = (
        "import sys, ddray.extractors;"
        "sys.exit(sorted({'tensorflow', 'keras', 'openvino', 'torch'} & set(sys.modules)) or None)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


TIMM = """
import timm, torch
from safetensors.torch import load_file

architecture, weights = arguments
model = timm.create_model(architecture).eval()
model.load_state_dict(load_file(weights), strict=False)
mean, std = (torch.tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))
with torch.no_grad():
    picture = (torch.tensor(given) / 255 - mean) / std
    result = model.forward_features(picture.permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
"""


@pytest.mark.reference
@pytest.mark.parametrize("name", MAP_SHAPES)
def test_backbone_agrees_with_timm_on_a_photograph(name, tmp_path):
    pretrained = EXTRACTORS[name].pretrained
    picture = cv2.resize(load_sample_image("china.jpg"), (pretrained.side,) * 2, interpolation=cv2.INTER_AREA)
    expected = run_in_pytorch(
        TIMM, picture, tmp_path, pretrained.repo.split("/")[1], EXTRACTORS[name](FLAT).weights_file()
    )
    (found,) = describe(EXTRACTORS[name](FLAT, Device()), picture)
    assert expected.max() > 1
    np.testing.assert_allclose(found, expected.ravel(), rtol=1e-3, atol=1e-3)
