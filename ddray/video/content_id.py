"""A name for a recording that depends on its content alone."""

import hashlib
import re

from ddray import storage
from ddray.keys import make_key
from ddray.video.source import Source

_BLOCK_BYTES = 1 << 20


def content_id(source: Source) -> str:
    """Return 24 hex digits that change with any byte of the recording, or its frame rate, but not with its name."""
    if source.kind == "video":
        return make_key(source.kind, _digest(source.path))
    digests = [part and _digest(part) for part in source.parts]
    if source.kind == "images":
        return make_key(source.kind, source.frame_rate, digests)
    # OpenPose's files are timed by the numbers in their names.
    numbers = [re.findall(r"[0-9]+", part)[-1:] for part in source.parts]
    return make_key(source.kind, source.frame_rate, digests, numbers)


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with storage.open_file(path) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()
