"""The frames of one chunk of a recording, the same as a decode from its start would give."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ddray.settings.extraction import Camera, Rate
from ddray.video.frame import Frame
from ddray.video.images import decode_images
from ddray.video.packets import read_packets
from ddray.video.pictures import decode_packets
from ddray.video.sampling import NO_NESTING, sample
from ddray.video.source import CHUNK_S, Source, VideoInfo
from ddray.video.track import open_track


def decode_chunk(source: Source, camera: Camera, info: VideoInfo, chunk: int) -> Iterator[Frame]:
    """Yield the chunk's frames in order of time, without the damaged ones. Raise OSError if storage fails."""
    turn = replace(info.orientation, flip_x=info.orientation.flip_x != camera.mirror)
    indices = range(*(*info.chunk_first_frames, info.frame_count)[chunk : chunk + 2])
    if source.kind == "images":
        yield from decode_images(source, info, turn, indices)
        return
    with open_track(source.path, camera.track) as track:
        numerator, denominator = track.tick_s.as_integer_ratio()
        index = indices.start
        for tick, picture in decode_packets(track, read_packets(track, info.chunk_keyframes[chunk])):
            time_s = (tick - info.first_tick) * numerator / denominator
            if time_s >= (chunk + 1) * CHUNK_S:
                return
            if time_s >= chunk * CHUNK_S:
                if picture is not None:
                    yield Frame(index, time_s, (info.width, info.height), picture, turn)
                index += 1


def decode_sampled(
    source: Source,
    camera: Camera,
    info: VideoInfo,
    chunk: int,
    rates: Mapping[str, Rate],
    among: Mapping[str, str] = NO_NESTING,
) -> Iterator[tuple[Frame, frozenset[str]]]:
    return sample(decode_chunk(source, camera, info, chunk), rates, among)
