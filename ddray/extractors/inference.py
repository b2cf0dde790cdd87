"""The one switch between OpenVINO on a CPU and JAX on a GPU. Each is imported only when it is used."""

import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from zipfile import ZipFile

import cv2
import numpy as np

from ddray.arrays import Array
from ddray.errors import InputError, WeightsError
from ddray.extractors.gpu import Reduction, on_gpu_workers
from ddray.extractors.weights import cached
from ddray.keys import make_key
from ddray.settings import Precision

if TYPE_CHECKING:
    import keras
    import openvino as ov
type Network = Callable[[Array], list[Array]]
"""Takes one or more inputs of any number type, and returns each output for them all."""
type Shape = Sequence[int]
"""Of one input, without the batch axis."""
BATCH_SIZE = 32
OPENCV_FEATURES = 512
"""It numbers the kinds of instruction, and gives Python no names for the numbers."""


@dataclass(frozen=True, slots=True)
class Device:
    kind: Literal["cpu", "gpu"] = "cpu"
    precision: Literal["f32", "f16", "bf16", "int8", "int8-f32"] = "f32"
    """Only the heaviest layers use int8. The rest use bf16, or with "int8-f32" f32."""
    threads: int = 1


def choose_device(precision: Precision, gpu: bool, bears: Collection[str] = ()) -> Device:
    """Resolve "auto" to the fastest that the GPU or this machine's CPU allows. `bears` has the network's int8 forms."""
    if precision == "f32" or precision == "bf16":
        return Device("gpu" if gpu else "cpu", precision)
    if gpu:
        return Device("gpu", "f16")
    if precision == "auto" and cpu_has_bf16():
        return Device("cpu", "int8" if "int8" in bears else "bf16")
    is_in_int8 = "int8-f32" in bears and (precision == "int8-f32" or cpu_has_vnni())
    return Device("cpu", "int8-f32" if is_in_int8 else "f32")


@cache
def cpu_has_bf16() -> bool:
    import openvino as ov

    return "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def cpu_has_vnni() -> bool:
    """Without these instructions int8 can be slower than f32, and its sums overflow."""
    features = filter(cv2.checkHardwareSupport, range(OPENCV_FEATURES))
    return any(cv2.getHardwareFeatureName(feature).endswith("VNNI") for feature in features)


def load_graph(path: Path, device: Device, input_shape: Shape, outputs: Sequence[str]) -> Network:
    """Load a TFLite file or a frozen TensorFlow graph that has one input, to compute only the named outputs.

    These always run on the CPU.
    """
    import openvino as ov

    try:
        whole = ov.Core().read_model(path)
        by_name = {
            name.removesuffix(":0"): port
            for node in whole.get_ordered_ops()
            for port in node.outputs()
            for name in port.get_names()
        }
        model = ov.Model([by_name[name.removesuffix(":0")] for name in outputs], whole.get_parameters())
        model.reshape([1, *input_shape])
    except (RuntimeError, KeyError) as error:
        raise _not_the_network(path, outputs) from error
    return _on_openvino(model, device)


def load_keras(
    key: str,
    build: Callable[[], keras.Model],
    input_shape: Shape,
    device: Device,
    reduce_on_gpu: Reduction | None = None,
) -> Network:
    """Load the Keras model that `build` makes. `key` must change whenever its layers or weights do.

    For a CPU the model is converted once per machine, so later workers neither call `build` nor import TensorFlow.
    """
    if device.kind == "gpu":
        return on_gpu_workers(key, build, input_shape, device.precision, reduce_on_gpu)
    import openvino as ov

    in_int8 = device.precision.startswith("int8")
    name = f"openvino/{make_key(key, list(input_shape), in_int8, version('openvino'))}.zip"
    with ZipFile(cached(name, lambda target: _convert(build, input_shape, in_int8, target))) as archive:
        model = ov.Core().read_model(archive.read("model.xml"), archive.read("model.bin"))
    return _on_openvino(model, device)


def _on_openvino(model: ov.Model, device: Device) -> Network:
    import openvino as ov

    in_f32 = device.precision.endswith("f32")
    if not (in_f32 or cpu_has_bf16()):
        raise InputError('This CPU has no bf16 instructions. Set precision to "f32".')
    if device.precision == "int8-f32" and not cpu_has_vnni():
        raise InputError('This CPU has no VNNI instructions, which int8 needs. Set precision to "f32".')
    options = {
        "INFERENCE_PRECISION_HINT": "f32" if in_f32 else "bf16",
        "INFERENCE_NUM_THREADS": device.threads,
        "NUM_STREAMS": 1,
        "ENABLE_HYPER_THREADING": True,  # or OpenVINO would count only whole cores
        "ENABLE_CPU_PINNING": False,  # every worker would pin itself to the same core
    }
    request = ov.Core().compile_model(model, "CPU", options).create_infer_request()
    source = request.get_input_tensor().data

    def run(batch: Array) -> list[Array]:
        # One at a time: a CPU gains nothing from batches, and a result then never depends on its neighbours.
        results = [np.empty((len(batch), *output.data.shape[1:]), np.float32) for output in request.output_tensors]
        for index, item in enumerate(batch):
            source[0] = item
            for result, output in zip(results, request.infer(share_outputs=True).to_tuple(), strict=True):
                result[index] = output[0]
        return results

    return run


def _convert(build: Callable[[], keras.Model], input_shape: Shape, in_int8: bool, target: Path) -> None:
    import openvino as ov
    import tensorflow as tf

    from ddray.extractors.quantise import quantise

    function = tf.function(_inference_function(build), input_signature=[tf.TensorSpec([1, *input_shape])])
    model = ov.convert_model(function)
    if in_int8:
        quantise(model)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder, ZipFile(target, "w") as archive:
        ov.save_model(model, Path(folder, "model.xml"), compress_to_fp16=False)
        for name in ("model.xml", "model.bin"):
            archive.write(Path(folder, name), name)


def _inference_function(build: Callable[[], keras.Model]) -> Callable[[Any], list[Any]]:
    import tensorflow as tf

    model = build()
    return lambda batch: tf.nest.flatten(model(batch, training=False))


def _not_the_network(path: Path, outputs: Sequence[str]) -> WeightsError:
    return WeightsError(f'"{path}" is damaged, or is not a network with one input and the outputs {list(outputs)}.')
