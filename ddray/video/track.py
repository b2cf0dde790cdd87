"""Opening one video track of a file, and nothing that the file points to."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from typing import IO

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from ddray import storage
from ddray.errors import StorageError, VideoError
from ddray.video.ending import INCOMPLETE, Ending
from ddray.video.source import MAX_SIDE, Source, check_frame_size

_SELF_CONTAINED_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,nut,dv,dhav,ivf,gif,yuv4mpegpipe,"
    "h264,hevc,m4v,mpegvideo,mjpeg,jpeg_pipe"
)
_DECODER_OPTIONS = {"max_pixels": str(MAX_SIDE**2)}
_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_DEFAULT_RATE = Fraction(25)
_MAX_ERRORS_IN_A_ROW = 100


class Reader:
    """A nameless file for FFmpeg, which would take a failed read for damage or for the end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        self._position = 0
        self._failure: Exception | None = None

    def read(self, count: int) -> bytes:
        if self._failure or self._position >= self.size:
            return b""
        try:
            self._file.seek(self._position)
            content = self._file.read(count)
        except Exception as error:
            self._failure = error
            return b""
        if not content:
            self._failure = OSError(f"it ended at byte {self._position} of {self.size}")
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def bytes_at(self, position: int, count: int) -> bytes:
        """Read from the file without disturbing the container."""
        place = self.tell()
        self.seek(position, os.SEEK_SET)
        content = self.read(count)
        self.seek(place, os.SEEK_SET)
        return content

    def check(self) -> None:
        if isinstance(self._failure, StorageError):
            raise self._failure
        if self._failure:
            raise OSError(f"the file could not be read: {self._failure}") from self._failure


@contextmanager
def open_reader(path: str, opened: IO[bytes] | None = None) -> Iterator[Reader]:
    with nullcontext(opened) if opened else storage.open_file(path) as file:
        reader = Reader(file)
        try:
            yield reader
        except Exception:
            reader.check()  # Whatever was concluded from a failed read, such as that the file is empty, is false.
            raise
        reader.check()


@dataclass(frozen=True)
class Track:
    container: InputContainer
    stream: av.VideoStream
    _reader: Reader
    given_rate: float | None = None
    """For a stream that states none."""

    @property
    def format_name(self) -> str:
        return self.container.format.name.split(",")[0]

    @property
    def is_bare(self) -> bool:
        """Whether the file is a codec's output with no container, and so has no timestamps."""
        return av.format.Flags.no_timestamps in av.format.Flags(self.container.format.flags)

    @property
    def lacks_rate(self) -> bool:
        codec = self.stream.codec_context
        return self.is_bare and (codec.name == "mjpeg" or not codec.framerate)  # FFmpeg makes one up for MJPEG.

    @property
    def frame_rate(self) -> Fraction:
        """As the headers give it."""
        if self.given_rate and self.lacks_rate:
            return Fraction(self.given_rate).limit_denominator(1001)
        stream = self.stream
        stated = stream.codec_context.framerate if self.is_bare else stream.average_rate
        return _fraction(stated or stream.guessed_rate or _DEFAULT_RATE)

    @property
    def tick_s(self) -> Fraction:
        return _fraction(self.stream.time_base or 1 / self.frame_rate)

    @property
    def tracks_in_file(self) -> int:
        return len(_footage(self.container))

    @property
    def file_size(self) -> int:
        return self._reader.size

    def bytes_at(self, position: int, count: int) -> bytes:
        return self._reader.bytes_at(position, count)

    def seconds_since(self, first_tick: int) -> Callable[[int], float]:
        """Return the function from ticks to seconds. It rounds once, so a frame at 30 s is not a hair before."""
        numerator, denominator = self.tick_s.as_integer_ratio()
        return lambda tick: (tick - first_tick) * numerator / denominator

    def demux(self) -> Iterator[av.Packet]:
        """Yield the packets from the current position on, over any damage that the container can recover from."""
        errors_in_a_row = 0
        while errors_in_a_row < _MAX_ERRORS_IN_A_ROW:
            try:
                for packet in self.container.demux(self.stream):
                    self._reader.check()
                    if packet.size:
                        errors_in_a_row = 0
                        yield packet
                    elif packet.pos is None and packet.dts is None:  # PyAV's mark of the end
                        return
            except av.FFmpegError:
                self._reader.check()
            errors_in_a_row += 1


@contextmanager
def open_track(source: Source, number: int | None, opened: IO[bytes] | None = None) -> Iterator[Track]:
    """Open the file's video track `number`, or its first. Raise OSError when storage fails."""
    with open_reader(source.path, opened) as reader, _open_container(reader) as container:
        reader.check()
        try:
            stream = _choose_stream(container, number or 0)
        except VideoError:
            _refuse_cut_off(reader)
            raise
        for other in container.streams:
            if other is not stream:
                other.discard = Discard.all
        check_frame_size(stream.codec_context.width, stream.codec_context.height)
        stream.codec_context.thread_count = 1
        stream.codec_context.options = dict(_DECODER_OPTIONS)
        yield Track(container, stream, reader, source.frame_rate)


def _fraction(ratio: av.AVRational | Fraction) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def _open_container(reader: Reader) -> InputContainer:
    try:
        return av.open(
            reader,
            "r",
            options=_DECODER_OPTIONS,
            container_options={"format_whitelist": _SELF_CONTAINED_FORMATS, "protocol_whitelist": "none"},
        )
    except av.FFmpegError as error:
        reader.check()
        head = reader.bytes_at(0, 12)
        if head[4:8] != b"ftyp":
            _refuse_cut_off(reader)
        raise VideoError(_why_unreadable(head)) from error


def _refuse_cut_off(reader: Reader) -> None:
    if Ending(reader.bytes_at, reader.size).is_cut_off():
        raise VideoError(f"{INCOMPLETE}: it ends inside its header.") from None


def _why_unreadable(head: bytes) -> str:
    if not any(head):
        return f"{INCOMPLETE}: the file {'starts with nothing but zeros' if head else 'is empty'}."
    if head[4:8] == b"ftyp":
        return (
            f"{INCOMPLETE}: the index of this MP4 or MOV file is missing or damaged. If it stays so, as when a camera "
            "loses power, rebuild it with a repair tool such as untrunc."
        )
    return "not a video in a known format. Playlists and other files that point elsewhere are not followed."


def _footage(container: InputContainer) -> list[av.VideoStream]:
    return [stream for stream in container.streams.video if not stream.disposition & _NOT_FOOTAGE]


def _choose_stream(container: InputContainer, number: int) -> av.VideoStream:
    streams = _footage(container)
    if not streams:
        raise VideoError("the file has no video track.")
    if number >= len(streams):
        raise VideoError(f"track {number} was asked for, but its last is {len(streams) - 1}. Correct camera.track.")
    if streams[number].codec_context is None:
        raise VideoError("its video codec is not one that FFmpeg decodes. Convert it to H.264.")
    return streams[number]
