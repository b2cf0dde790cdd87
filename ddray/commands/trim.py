"""`ddray trim`."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ByteSize, TypeAdapter

from ddray import storage
from ddray.errors import InputError
from ddray.settings import default_store
from ddray.storage import FileInfo, PathLike
from ddray.store.holdings import Holdings, remove_all
from ddray.wording import quoted

DAY_S = 86400
_SIZE = re.compile(r"(\d+(\.\d+)? ?([kmgt]i?b?|b))", re.IGNORECASE)


@dataclass(frozen=True)
class Trimming:
    store: str
    videos: int
    files: int
    removed_bytes: int
    left_bytes: int


def trim(
    store: PathLike | None = None,
    *,
    older_than_days: float | None = None,
    max_size: int | str | None = None,
    dry_run: bool = False,
) -> Trimming:
    """Remove finished work from a store, oldest first. What is needed again is computed again, from the footage.

    Args:
        store: By default, `store` in $DDRAY_HOME or ~/ddray.
        older_than_days: Remove each video of which nothing has been written for so long.
        max_size: Remove more until it is no larger than this: bytes, or text such as `"50GB"`.
        dry_run: Only tell what would be removed.
    """
    if older_than_days is None and max_size is None:
        raise InputError("Say what to remove: give --older-than DAYS, --max-size SIZE or both.")
    if older_than_days is not None and not older_than_days >= 0:
        raise InputError(f"--older-than must be 0 days or more, not {older_than_days:g}.")
    most_bytes = math.inf if max_size is None else _bytes(max_size)
    holdings, now_s = Holdings.of(storage.absolute(store or default_store())), time.time()
    oldest_s = -math.inf if older_than_days is None else now_s - older_than_days * DAY_S

    others = [file for file in holdings.unfinished if file.modified_s < now_s - DAY_S]
    videos, left_bytes = [], holdings.size - _size(others)
    groups = sorted(
        (max(file.modified_s for file in own), name, own) for name, own in (holdings.videos | holdings.studies).items()
    )
    for modified_s, name, own in groups:
        if modified_s >= oldest_s and left_bytes <= most_bytes:
            break
        left_bytes -= _size(own)
        if name in holdings.videos:
            videos.append(name)
        else:
            others += own
    if not dry_run:
        holdings.remove_videos(videos)
        remove_all(others)
    files = len(holdings.files_of(videos)) + len(others)
    return Trimming(holdings.store.path, len(videos), files, holdings.size - left_bytes, left_bytes)


def _size(files: Sequence[FileInfo]) -> int:
    return sum(file.size for file in files)


def _bytes(size: int | str) -> int:
    """Text needs a unit: someone who types 50 does not mean to keep 50 bytes."""
    if isinstance(size, int) and size >= 0:
        return size
    if not (found := _SIZE.fullmatch(str(size).strip())):
        raise InputError(
            f"--max-size {quoted(str(size))} is not a size. Give it with its unit, such as 50GB or 1.5TiB."
        )
    return TypeAdapter(ByteSize).validate_python(f"{found[1].rstrip('bB')}B")
