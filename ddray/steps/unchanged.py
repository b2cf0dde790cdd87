"""Results are stored under the content that a video had when the job began, so it must still have it."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

from ddray import storage
from ddray.data.recording import Chunk
from ddray.errors import VideoError
from ddray.video.content_id import content_id

_remembered_content_id = lru_cache(maxsize=16)(content_id)


def start_checking_worker[Result](
    start_worker: Callable[[float | None], Callable[[Chunk], Result]], stall_s: float | None
) -> Callable[[Chunk], Result]:
    return partial(if_unchanged, start_worker(stall_s))


def if_unchanged[Result](work: Callable[[Chunk], Result], chunk: Chunk) -> Result:
    source = chunk.recording.source
    if source.kind == "video":
        file = storage.file_info(source.path)
        now = replace(source, size=file.size, stamp=file.stamp)
        # A machine's own copy of a video has a time of its own.
        if now != source and _remembered_content_id(now) != chunk.recording.content_id:
            raise VideoError("it changed while the job was running. The same command takes up the new content.")
    return work(chunk)
