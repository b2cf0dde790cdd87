"""Objects on S3, through s3fs. Its own `exists` and `isdir` are avoided: they take any failure for absence."""

import posixpath
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

import fsspec

from ddray.errors import StorageError
from ddray.storage.blocks import BlockFile
from ddray.storage.paths import S3_PREFIX, FileInfo
from ddray.storage.s3_requests import CREDENTIALS_ADVICE, RefusedError, bucket_of, request

PAGE_KEYS = 1000


def kind(path: str) -> str | None:
    try:
        return _info(path)["type"]
    except FileNotFoundError:
        return None


def file_info(path: str) -> FileInfo:
    info = _info(path)
    return FileInfo(path, info["size"], str(info.get("ETag")))


def list_files(folder: str) -> list[FileInfo]:
    return _list(folder)[0]


def list_folder(folder: str) -> tuple[list[FileInfo], set[str]]:
    return _list(folder, Delimiter="/")


def open_file(path: str) -> IO[bytes]:
    """Return a file whose reads outlast an outage, and fail if the object is replaced."""
    file = _read(path, lambda: _client().open(path, "rb", cache_type="none"))

    def fetch(start: int, count: int) -> bytes:
        file.seek(start)
        return _read(path, lambda: file.read(count))

    return cast(IO[bytes], BlockFile((path, file.details.get("ETag"), file.size), file.size, fetch))


def read_bytes(path: str) -> bytes:
    return _read(path, lambda: _client().cat_file(path))


def write_bytes(path: str, content: bytes) -> None:
    request(path, lambda: _client().pipe_file(path, content), writes=True)


def create(path: str, content: bytes) -> bool:
    try:
        request(path, lambda: _client().pipe_file(path, content, mode="create"), writes=True)
    except FileExistsError:
        return read_bytes(path) == content  # A request whose answer was lost is sent again, and meets its own object.
    return True


def copy_in(local_file: str, path: str) -> None:
    request(path, lambda: _client().put_file(local_file, path), writes=True)


def move(path: str, target: str) -> None:
    request(target, lambda: _client().cp_file(path, target), writes=True)
    remove(path)


def remove(path: str) -> None:
    request(path, lambda: _client().rm_file(path), writes=True)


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


def _list(folder: str, **options: str) -> tuple[list[FileInfo], set[str]]:
    """Ask for each page by itself, so that a failure repeats that page and not the listing."""
    bucket = bucket_of(folder)
    prefix = folder.removeprefix(S3_PREFIX + bucket).strip("/")
    query = {"Bucket": bucket, "Prefix": prefix and f"{prefix}/", "MaxKeys": PAGE_KEYS, **options}
    files, subfolders = [], set()
    while True:
        page = _read(folder, lambda: _client().call_s3("list_objects_v2", **query, **_client().req_kw))
        files += [
            FileInfo(
                f"{S3_PREFIX}{bucket}/{each['Key']}",
                each["Size"],
                str(each.get("ETag")),
                each["LastModified"].timestamp(),
            )
            for each in page.get("Contents", ())
            if not each["Key"].endswith("/")  # a marker that stands for a folder
        ]
        subfolders |= {posixpath.basename(each["Prefix"][:-1]) for each in page.get("CommonPrefixes", ())}
        if not page.get("IsTruncated"):
            return files, subfolders - {""}
        query["ContinuationToken"] = page["NextContinuationToken"]
