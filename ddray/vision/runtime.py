"""Where, and how precisely, a worker runs its networks."""

from dataclasses import dataclass
from functools import cache
from typing import Literal


@dataclass(frozen=True, slots=True)
class Runtime:
    device: Literal["cpu", "gpu"] = "cpu"
    precision: Literal["f32", "bf16", "int8"] = "f32"
    """With int8, only the heaviest layers use it, and the rest bf16."""
    threads: int = 1


def choose_runtime(precision: Literal["auto", "f32", "bf16"], gpu: bool, bears_int8: bool = False) -> Runtime:
    """Resolve "auto" to the fastest that this machine's CPU and the network allow. A GPU always computes in f32."""
    if gpu:
        return Runtime("gpu", "f32")
    if precision != "auto":
        return Runtime("cpu", precision)
    if not cpu_has_bf16():
        return Runtime("cpu", "f32")
    return Runtime("cpu", "int8" if bears_int8 else "bf16")


@cache
def cpu_has_bf16() -> bool:
    import openvino as ov

    return "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
