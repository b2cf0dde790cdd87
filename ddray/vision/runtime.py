"""Where, and how precisely, a worker runs its networks."""

from dataclasses import dataclass
from functools import cache
from typing import Literal


@dataclass(frozen=True, slots=True)
class Runtime:
    device: Literal["cpu", "gpu"] = "cpu"
    precision: Literal["f32", "bf16"] = "f32"
    threads: int = 1


def choose_runtime(precision: Literal["auto", "f32", "bf16"], gpu: bool) -> Runtime:
    """Resolve "auto" to bf16 where this machine's CPU has the instructions. A GPU always computes in f32."""
    if gpu:
        return Runtime("gpu", "f32")
    if precision == "auto":
        return Runtime("cpu", "bf16" if cpu_has_bf16() else "f32")
    return Runtime("cpu", precision)


@cache
def cpu_has_bf16() -> bool:
    import openvino as ov

    return "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
