import subprocess
import sys

import numpy as np
import pytest

from ddray.errors import InputError, WeightsError
from ddray.extractors import inference
from ddray.extractors.inference import BATCH_SIZE, Device, load_graph, load_keras
from ddray.extractors.protocol import EXTRACTORS
from ddray.settings import ExtractionSettings

SHAPE = (8, 8, 3)
BATCH = np.random.default_rng(0).integers(0, 256, (BATCH_SIZE + 3, *SHAPE), np.uint8)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRAY_CACHE", str(tmp_path))


@pytest.fixture(scope="module")
def model():
    import keras

    source = keras.Input(SHAPE)
    maps = keras.layers.Dropout(0.5)(keras.layers.Conv2D(4, 3)(source))
    return keras.Model(source, [keras.layers.Flatten()(maps), maps, keras.layers.Dense(2)(maps)])


def test_openvino_agrees_with_keras(model):
    network = load_keras("small", lambda: model, SHAPE, Device())
    outputs = network(BATCH)
    network(BATCH[::-1])  # must not overwrite them
    for output, expected in zip(outputs, model(BATCH.astype(np.float32)), strict=True):
        np.testing.assert_allclose(output, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("setting", "has_bf16", "has_vnni", "expected"),
    [
        ("auto", True, True, ["int8", "int8", "bf16"]),
        ("auto", False, True, ["int8-f32", "f32", "f32"]),
        ("auto", False, False, ["f32", "f32", "f32"]),
        ("int8-f32", True, True, ["int8-f32", "f32", "f32"]),
        ("f32", True, True, ["f32", "f32", "f32"]),
    ],
)
def test_the_precision_follows_the_cpus_instructions(monkeypatch, setting, has_bf16, has_vnni, expected):
    monkeypatch.setattr(inference, "cpu_has_bf16", lambda: has_bf16)
    monkeypatch.setattr(inference, "cpu_has_vnni", lambda: has_vnni)
    settings = ExtractionSettings(precision=setting)
    assert [EXTRACTORS[name].device_for(settings, False).precision for name in ("siglip", "vgg16", "pose")] == expected


def test_a_worker_without_vnni_refuses_int8(monkeypatch, model):
    monkeypatch.setattr(inference, "cpu_has_vnni", lambda: False)
    with pytest.raises(InputError, match="no VNNI"):
        load_keras("small", lambda: model, SHAPE, Device("cpu", "int8-f32"))


def test_a_damaged_conversion_is_repeated_and_later_workers_need_no_tensorflow(model, tmp_path):
    load_keras("small", lambda: model, SHAPE, Device())
    next(tmp_path.rglob("*.zip")).write_bytes(b"damaged")
    load_keras("small", lambda: model, SHAPE, Device())
    script = f"""
import sys
from ddray.extractors.inference import Device
from ddray.extractors.inference import load_keras
assert "openvino" not in sys.modules
load_keras("small", None, {SHAPE}, Device())
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_frozen_graph_gives_the_named_outputs(tmp_path):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        half = tf.multiply(tf.compat.v1.placeholder(tf.float32, [None, None, None, 3], "image"), 0.5, "half")
        tf.negative(half, "negated")
    path = tmp_path / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    negated, half = load_graph(path, Device(), SHAPE, ["negated", "half:0"])(BATCH)
    np.testing.assert_allclose(half, BATCH / 2)
    np.testing.assert_allclose(negated, BATCH / -2)
    with pytest.raises(WeightsError, match="absent"):
        load_graph(path, Device(), SHAPE, ["absent"])
    path.write_bytes(b"not a graph")
    with pytest.raises(WeightsError, match="damaged"):
        load_graph(path, Device(), SHAPE, ["half"])
