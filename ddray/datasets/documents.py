"""Annotation files in JSON and XML."""

import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

from ddray import storage
from ddray.errors import InputError

MAX_BYTES = 256 * 2**20


def read_json(path: str) -> Any:
    return json.loads(_content(path))


def read_xml(path: str) -> ElementTree.Element:
    return ElementTree.fromstring(_content(path))


def read_zipped_xml(path: str, name: str) -> ElementTree.Element:
    """Read only that member, since the archive may hold every frame too."""
    with storage.open_file(path) as file, zipfile.ZipFile(file) as archive:
        if name not in archive.namelist():
            raise InputError(f"it is an archive without {name}. Unpack it, and give the folder.")
        _check_size(archive.getinfo(name).file_size)
        with archive.open(name) as member:
            return ElementTree.parse(member).getroot()


@contextmanager
def expecting(kind: str) -> Iterator[None]:
    """Turn what a damaged document, or one of another shape, makes the block raise into a message."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"it is not {kind}: {error} is missing.") from None
    except (
        *(ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RuntimeError),
        *(ElementTree.ParseError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError),
    ) as error:
        raise InputError(f"it is not {kind} ({error}).") from None


def _content(path: str) -> bytes:
    _check_size(storage.file_info(path).size)
    return storage.read_bytes(path)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 2**20} MiB.")
