"""A single file named by `--out`."""

from collections.abc import Iterable

from ddray import storage
from ddray.errors import InputError


def refuse_to_replace_inputs(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    for path in set(outputs).intersection(inputs):
        raise InputError(f"{path} is an input, which is never overwritten. Choose another --out.")


def write_result(path: str, content: bytes, overwrite: bool) -> None:
    """Write the file, unless that would replace a different one unasked."""
    if storage.is_folder(path):
        raise InputError(f"{path} is a folder, but --out names a file here.")
    if not overwrite and storage.exists(path) and storage.read_bytes(path) not in (content, b""):
        raise InputError(f"{path} holds a different result. Choose another --out, or replace it with --overwrite.")
    storage.write_bytes(path, content)
