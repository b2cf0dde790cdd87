"""Objects on S3, through s3fs. Its own `exists` and `isdir` are avoided: they take any failure for absence."""

import io
import os
import posixpath
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO, Any, cast

import fsspec

from ddray.errors import StorageError
from ddray.storage.paths import S3_PREFIX, FileInfo
from ddray.storage.s3_requests import CREDENTIALS_ADVICE, RefusedError, bucket_of, request

BLOCK_BYTES = 4 << 20
"""s3fs would read 50 MB ahead, several times what a chunk of video needs."""


def kind(path: str) -> str | None:
    try:
        return _info(path)["type"]
    except FileNotFoundError:
        return None


def file_info(path: str) -> FileInfo:
    return _to_file_info(path, _info(path))


def list_files(folder: str) -> list[FileInfo]:
    found = _read(folder, lambda: _client().find(folder, detail=True))
    return _files_below(folder, found.values())


def list_folder(folder: str) -> tuple[list[FileInfo], set[str]]:
    try:
        children = _read(folder, lambda: _client().ls(folder, detail=True))
    except FileNotFoundError:
        return [], set()
    subfolders = {posixpath.basename(child["name"]) for child in children if child["type"] == "directory"}
    return _files_below(folder, children), subfolders - {""}


def open_file(path: str) -> IO[bytes]:
    return cast(IO[bytes], _Object(path))


def read_bytes(path: str) -> bytes:
    return _read(path, lambda: _client().cat_file(path))


def write_bytes(path: str, content: bytes) -> None:
    request(path, lambda: _client().pipe_file(path, content), writes=True)


def copy_in(local_file: str, path: str) -> None:
    request(path, lambda: _client().put_file(local_file, path), writes=True)


def move(path: str, target: str) -> None:
    request(target, lambda: _client().cp_file(path, target), writes=True)
    remove(path)


def remove(path: str) -> None:
    request(path, lambda: _client().rm_file(path), writes=True)


class _Object(io.IOBase):
    """A file whose reads outlast an outage."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = _read(path, lambda: _client().open(path, "rb", block_size=BLOCK_BYTES))

    def read(self, count: int = -1) -> bytes:
        return _read(self._path, lambda: self._file.read(count))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)


def _client() -> fsspec.AbstractFileSystem:
    client = fsspec.filesystem(
        "s3",
        use_listings_cache=False,  # Cached listings would hide the files of other writers.
        max_concurrency=1,  # Any more costs every read a request for its size.
        config_kwargs={"retries": {"total_max_attempts": 1}},
    )
    client.retries = 1  # `request` alone decides how long to keep trying.
    return client


def _info(path: str) -> dict[str, Any]:
    return _read(path, lambda: _client().info(path))


def _read[Answer](path: str, send: Callable[[], Answer]) -> Answer:
    """Blame a refusal on `path` only if the same credentials can still list the folder that holds it.

    An answer to HEAD has no body to say that they have expired, and a revoked role is denied in the same words as a
    forbidden object. A listing's answer has a body, and inputs are found by listing their folders.
    """
    with suppress(RefusedError):
        return request(path, send)
    bucket = bucket_of(path)
    prefix = path.removeprefix(S3_PREFIX + bucket)[1:].rpartition("/")[0]
    listing = {"Bucket": bucket, "Prefix": prefix and f"{prefix}/", "Delimiter": "/", "MaxKeys": 1}
    try:
        request(path, lambda: _client().call_s3("list_objects_v2", **listing))
    except RefusedError as refusal:
        raise StorageError(
            f"S3 refused to read {path} and to list its folder ({refusal.reason}): the credentials have been revoked, "
            f"or give no access there. {CREDENTIALS_ADVICE}"
        ) from None
    return request(path, send)  # They may have been renewed between the two requests.


def _files_below(folder: str, entries: Iterable[dict[str, Any]]) -> list[FileInfo]:
    """Leave out the markers that stand for folders, and a file that lists itself."""
    files = (_to_file_info(S3_PREFIX + each["name"].lstrip("/"), each) for each in entries if each["type"] == "file")
    return [file for file in files if file.path != folder and not file.path.endswith("/")]


def _to_file_info(path: str, info: dict[str, Any]) -> FileInfo:
    return FileInfo(path, info["size"], str(info.get("ETag")))
