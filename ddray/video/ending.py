"""Whether a video file ends before it should, as one does that is still being written or uploaded."""

from collections.abc import Callable, Iterable, Iterator

import av

INCOMPLETE = "it is incomplete, perhaps still being written or uploaded"
_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_ESSENTIAL_BOXES = (b"moov", b"moof", b"mdat")
"""Some cameras append bytes that are no box at all, so only these show that an MP4 file is cut off."""
_TRANSPORT_PACKET_BYTES = (188, 192, 204)
_MATROSKA = bytes.fromhex("1a45dfa3")
_SEGMENT = bytes.fromhex("18538067")
_HEAD_BYTES = 256
_TAIL_BYTES = 1024


class Ending:
    """Follows an MP4 file's boxes as its packets go by, so that a file of many fragments is not fetched twice."""

    def __init__(self, bytes_at: Callable[[int, int], bytes], size: int) -> None:
        self._bytes_at, self._size = bytes_at, size
        self._head = bytes_at(0, _HEAD_BYTES)
        self._last_packet: av.Packet | None = None
        self._box = b""
        self._box_end = 0
        self._has_boxes = self._head[4:8] in _FIRST_BOXES
        self._is_fragmented = False

    def following(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        for packet in packets:
            self._last_packet = packet
            self._read_boxes(packet.pos or 0)
            yield packet

    def is_cut_off(self) -> bool:
        """Whether the file is shorter than its own structure says. This needs no packet."""
        return self._lacks_part_of_box() or max(_segment_end(self._head), self._riff_end()) > self._size

    def is_early(self, format_name: str, stream: av.VideoStream) -> bool:
        """Whether it is cut off, or was given its whole size first and is not filled in yet."""
        last = self._last_packet
        match format_name:
            case _ if self.is_cut_off():
                return True
            case "mov":
                return stream.codec_context.name != "rawvideo" and last is not None and not any(bytes(last))
            case "mpegts":
                return all(self._size % size for size in _TRANSPORT_PACKET_BYTES) or self._ends_in_zeros()
            case "matroska":
                return self._ends_in_zeros()
            case "avi":  # Dashcams pad finished ones with zeros too.
                return self._ends_in_zeros() and (last is None or (last.dts or 0) + 1 < stream.frames)
        return False

    def _read_boxes(self, position: int) -> None:
        while self._has_boxes and self._box_end <= min(position, self._size - 8):
            header = self._bytes_at(self._box_end, 16)
            size = int.from_bytes(header[:4])
            size = int.from_bytes(header[8:]) if size == 1 else size
            self._box = header[4:8]
            self._is_fragmented |= self._box == b"moof"
            self._has_boxes = size >= 8  # A size of 0 stands for the rest of the file.
            self._box_end += size

    def _lacks_part_of_box(self) -> bool:
        self._read_boxes(self._size)
        if self._box_end > self._size:
            return self._box in _ESSENTIAL_BOXES
        awaits_fragment = self._box == b"moof" or not any(self._box) or (self._has_boxes and self._box_end < self._size)
        return self._is_fragmented and awaits_fragment

    def _ends_in_zeros(self) -> bool:
        return not any(self._bytes_at(max(0, self._size - _TAIL_BYTES), _TAIL_BYTES))

    def _riff_end(self) -> int:
        """An AVI file is one RIFF chunk for each gigabyte. A writer that could not seek left the largest size."""
        end, header = 0, self._head
        while header[:4] == b"RIFF" and 0 < (size := int.from_bytes(header[4:8], "little")) < 0xFFFFFFFF:
            end += 8 + size
            header = self._bytes_at(end, 8)
        return end


def _segment_end(head: bytes) -> int:
    """Return where a Matroska file says that it ends, or 0 if it does not, as in a live stream."""
    before, _, rest = head.partition(_SEGMENT)
    if not (head.startswith(_MATROSKA) and rest and rest[0]):
        return 0
    length = 9 - rest[0].bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(rest[:length]) & unknown
    return 0 if size == unknown else len(before) + len(_SEGMENT) + length + size
