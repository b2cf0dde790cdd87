"""The names of files, local or on S3, and keeping credentials out of messages that quote them."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from ddray.errors import InputError

USER_AND_PASSWORD = re.compile(r"(?<=://)[^/:@\s]+:[^@\s]+@")
_SIGNED_QUERY = re.compile(r"(?<=\?)[^\s\"']*(?:signature|token|credential|sig)=[^\s\"']*", re.IGNORECASE)
_SECRET_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN", "RAY_AUTH_TOKEN")
_SHORTEST_SECRET = 8

S3_PREFIX = "s3://"
PARTIAL_SUFFIX = ".partial"
"""Of files that listings leave out."""
type PathLike = str | os.PathLike[str]


def without_credentials(text: str) -> str:
    for name in _SECRET_VARIABLES:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _SIGNED_QUERY.sub("***", USER_AND_PASSWORD.sub("***@", text))


@dataclass(frozen=True, slots=True)
class FileInfo:
    path: str
    size: int
    stamp: str
    """The ETag or the modification time: it changes when the content does."""
    modified_s: float = field(default=0, compare=False)
    """Since 1970. On S3 only a listing tells it."""


def is_remote(path: str) -> bool:
    return path.startswith(S3_PREFIX)


def absolute(path: PathLike) -> str:
    """Return the form of `path` that means the same on every worker, with forward slashes."""
    text = os.fspath(path)
    if is_remote(text):
        return _absolute_address(text)
    if "://" in text:
        raise InputError(f'"{without_credentials(text)}" is neither a local path nor an {S3_PREFIX} address.')
    return Path(os.path.abspath(os.path.expanduser(text))).as_posix()


def join(folder: str, *names: str) -> str:
    return posixpath.join(folder, *names)


def _absolute_address(text: str) -> str:
    if USER_AND_PASSWORD.search(text):
        raise InputError(
            f'"{without_credentials(text)}" holds credentials, which would end up in logs and results. '
            "Give them as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    place = posixpath.normpath(text.removeprefix(S3_PREFIX))
    if place.startswith((".", "/")):
        raise InputError(f'"{text}" names no bucket. An address reads {S3_PREFIX}bucket/folder.')
    return S3_PREFIX + place
