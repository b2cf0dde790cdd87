"""Moves the heaviest convolutions of an image network to 8-bit integers, which multiply twice as fast as bf16."""

import math

import cv2
import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ddray.arrays import FloatArray, Image

LEAST_MULTIPLY_ADDS = 5e8
"""Rounding every layer moves Inception's features by a quarter of their spread between pictures."""
CALIBRATION_PICTURES = 8
MOST_SHAPES = 1000


def quantise(model: ov.Model) -> None:
    """The model takes one picture from 0 to 255, and its heavy convolutions follow ReLUs, so no input is negative."""
    heavy = [node for node in model.get_ordered_ops() if _multiply_adds(node) >= LEAST_MULTIPLY_ADDS]
    for node, highest in zip(heavy, _highest_inputs(model, heavy), strict=True):
        widest = np.abs(node.input_value(1).get_node().get_data()).max(axis=(1, 2, 3), keepdims=True)
        _round(node.input(0), np.zeros_like(highest), highest, levels=256)
        _round(node.input(1), -widest, widest, levels=255)
    model.validate_nodes_and_infer_types()


def _multiply_adds(node: ov.Node) -> int:
    if node.get_type_name() != "Convolution":
        return 0
    return math.prod(node.get_output_shape(0)) * math.prod(list(node.get_input_shape(1))[1:])


def _highest_inputs(model: ov.Model, nodes: list[ov.Node]) -> FloatArray:
    probe = ov.Model([ops.reduce_max(node.input_value(0), [0, 1, 2, 3]) for node in nodes], model.get_parameters())
    run = ov.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})
    _, height, width, _ = model.input().shape
    rng, counts = np.random.default_rng(0), np.linspace(0, MOST_SHAPES, CALIBRATION_PICTURES + 1, dtype=int)[1:]
    pictures = (_scattered_shapes(rng, height, width, count) for count in counts)
    return np.max([run(picture[None].astype(np.float32)).to_tuple() for picture in pictures], axis=0)


def _scattered_shapes(rng: np.random.Generator, height: int, width: int, count: int) -> Image:
    """Return edges of every size, colour and direction, at a photograph's greatest contrast. No user's data is read."""
    picture = np.zeros((height, width, 3), np.uint8)
    for size in np.sort(rng.pareto(1.5, count) * 3 + 2).clip(max=width)[::-1]:
        centre, axes = rng.integers((width, height)).tolist(), (int(3 * size), int(2 * size * rng.random()) + 1)
        colour = rng.integers(256, size=3).tolist()
        cv2.ellipse(picture, centre, axes, rng.uniform(0, 180), 0, 360, colour, cv2.FILLED, cv2.LINE_AA)
    return picture


def _round(port: ov.Input, low: FloatArray, high: FloatArray, levels: int) -> None:
    bounds = [ops.constant(np.asarray(bound)) for bound in (low, high, low, high)]
    port.replace_source_output(ops.fake_quantize(port.get_source_output(), *bounds, levels).output(0))
