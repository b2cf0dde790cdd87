"""Running an independent implementation in the environment that has PyTorch."""

import os
import subprocess

import numpy as np
import pytest


def run_in_pytorch(code, given, folder, *arguments):
    """Return the array `result` that `code` makes from the array `given` and the strings `arguments`."""
    python = os.environ.get("DDRAY_REFERENCE_PYTHON")
    if not python:
        pytest.skip("DDRAY_REFERENCE_PYTHON does not name an interpreter with torch, timm and controlnet-aux")
    np.save(folder / "given.npy", given)
    opening = "import sys, numpy\ngiven, arguments = numpy.load('given.npy'), sys.argv[1:]\n"
    script = f"{opening}{code}\nnumpy.save('result.npy', result)"
    subprocess.run([os.path.abspath(python), "-c", script, *arguments], cwd=folder, check=True)
    return np.load(folder / "result.npy")
