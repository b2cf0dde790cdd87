"""Moves the heaviest layers of an image network to 8-bit integers, which multiply twice as fast as bf16."""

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
EXACT_PRODUCTS = 6
"""A transformer's first block. Rounding it moves SigLIP's vectors more than rounding all the others does."""
DEVIATIONS = 4.0


def quantise(model: ov.Model) -> None:
    _quantise_convolutions(model)
    _quantise_transformer(model)
    model.validate_nodes_and_infer_types()


def _quantise_transformer(model: ov.Model) -> None:
    """Normalised tokens have a fixed range if the model evens out its channels. Others are scaled token by token."""
    nodes = model.get_ordered_ops()
    products = [node for node in nodes if node.get_type_name() == "MatMul" and _is_constant(node.input_value(1))]
    for node in products[EXACT_PRODUCTS:]:
        weights = node.input_value(1).get_node().get_data()
        widest = np.abs(weights).max(axis=1 if node.get_attributes()["transpose_b"] else 0, keepdims=True)
        _round(node.input(1), -widest, widest, levels=255)
        tokens, highest = node.input_value(0), np.float32(DEVIATIONS)
        if (source := tokens.get_node().get_type_name()) != "MVN":
            # A GELU is never below -0.17, which saves a pass over the widest tensors.
            largest = ops.reduce_max(tokens if source == "Gelu" else ops.abs(tokens), [2], keep_dims=True)
            scale, highest = ops.maximum(largest, np.float32(0.17)), np.float32(1)
            node.input(0).replace_source_output(ops.multiply(tokens, ops.divide(highest, scale)).output(0))
            readers = node.output(0).get_target_inputs()
            restored = ops.multiply(node, scale).output(0)
            for reader in readers:
                reader.replace_source_output(restored)
        _round(node.input(0), np.asarray(-highest * np.float32(128 / 127)), np.asarray(highest), levels=256)


def _is_constant(value: ov.Output) -> bool:
    return value.get_node().get_type_name() == "Constant"


def _quantise_convolutions(model: ov.Model) -> None:
    """The model takes one picture from 0 to 255, and its heavy convolutions follow ReLUs, so no input is negative."""
    heavy = [node for node in model.get_ordered_ops() if _multiply_adds(node) >= LEAST_MULTIPLY_ADDS]
    if not heavy:
        return
    for node, highest in zip(heavy, _highest_inputs(model, heavy), strict=True):
        widest = np.abs(node.input_value(1).get_node().get_data()).max(axis=(1, 2, 3), keepdims=True)
        _round(node.input(0), np.zeros_like(highest), highest, levels=256)
        _round(node.input(1), -widest, widest, levels=255)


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
