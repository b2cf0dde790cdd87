"""Networks on a GPU: Keras on JAX, compiled for one size of batch. Only GPU workers import JAX."""

import os
import socket
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np

from ddray.arrays import Array
from ddray.errors import DdrayError
from ddray.extractors.weights import cache_folder
from ddray.keys import make_key
from ddray.runtime.gpu_server import Batched, Request
from ddray.runtime.isolation import ask_parent

if TYPE_CHECKING:
    import keras

type Reduction = Callable[..., Sequence[Any]]
"""Takes a network's outputs for one picture, on the GPU, and returns what is to come back in their place."""
NUMBER_TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32"}
BATCH_SIZES = {"cuda": 32, "cpu": 2}
"""By JAX's platform."""
JAX_PLATFORM = "DDRAY_TEST_JAX_PLATFORM"
"""With this variable, tests let the CPU stand in for a GPU."""


def on_gpu_workers(
    key: str, build: Callable[[], keras.Model], shape: Sequence[int], precision: str, reduce: Reduction | None
) -> Batched:
    """Return a network of uint8 pictures for a worker on a CPU. `build` is copied to the GPU workers and runs there."""
    load = cloudpickle.dumps(partial(_compile, build, shape, precision, reduce))
    request = partial(Request, make_key(key, list(shape), precision, reduce is not None), load)
    ask_parent(request(None))  # It is compiled while the first pictures are decoded.

    def run(pictures: Array) -> list[Array]:
        return [each.astype(np.result_type(each, np.float32)) for each in ask_parent(request(pictures))]

    return run


def why_unusable() -> str | None:
    """Start JAX in this process, and say what keeps it from running a network on the GPU, and what to do."""
    os.environ.update(KERAS_BACKEND="jax", JAX_PLATFORMS=_platform())
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Workers may share a GPU.
    try:
        import jax

        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "jax"))
        # A convolution needs cuDNN, which is loaded only now.
        jax.block_until_ready(jax.lax.conv(jax.numpy.ones((1, 2, 4, 4)), jax.numpy.ones((2, 2, 3, 3)), (1, 1), "SAME"))
    except Exception as error:  # JAX raises plain RuntimeErrors, and AssertionErrors without a message.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or "it finds no GPU"
        return (
            f"JAX does not run on the GPU of {socket.gethostname()}: {reason}. Install the extra ddray[gpu] and "
            "NVIDIA's driver 580 or later there, or set cluster.gpus_per_worker to 0. A GPU older than the T4 cannot "
            "be used."
        )
    return None


def _platform() -> str:
    return os.environ.get(JAX_PLATFORM, "cuda")


def _compile(
    build: Callable[[], keras.Model], shape: Sequence[int], precision: str, reduce: Reduction | None
) -> Batched:
    import jax
    import jax.numpy as jnp
    import keras

    keras.config.set_dtype_policy(NUMBER_TYPES[precision])
    model = build()
    weights = [[each.value for each in kind] for kind in (model.trainable_variables, model.non_trainable_variables)]

    def forward(weights: list[list[Any]], pictures: Any) -> tuple[Any, Sequence[Any]]:
        outputs = jax.tree.leaves(model.stateless_call(*weights, pictures.astype(np.float32), training=False)[0])
        is_finite = jnp.stack([jnp.isfinite(each).all() for each in outputs]).all()
        return is_finite, jax.vmap(reduce)(*(each.astype(np.float32) for each in outputs)) if reduce else outputs

    size = BATCH_SIZES[_platform()]
    with jax.default_matmul_precision("highest" if precision == "f32" else "default"):  # or f32 would be TF32
        compiled = jax.jit(forward).lower(weights, jax.ShapeDtypeStruct((size, *shape), np.uint8)).compile()

    def run(pictures: Array) -> list[Array]:
        # With one size of batch a result never depends on how many others were waiting.
        parts = [_filled(pictures[first : first + size], size) for first in range(0, len(pictures), size)]
        are_finite, results = zip(*jax.device_get([compiled(weights, part) for part in parts]), strict=True)
        if not all(are_finite):
            raise DdrayError(f'A network\'s values overflow in {precision} on the GPU. Set precision to "f32".')
        return [np.concatenate(output)[: len(pictures)] for output in zip(*results, strict=True)]

    return run


def _filled(pictures: Array, size: int) -> Array:
    return pictures if len(pictures) == size else np.resize(pictures, (size, *pictures.shape[1:]))
