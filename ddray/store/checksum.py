"""A checksum of a whole file, put where other readers of its format do not look.

Parquet's own checksums leave out the footer and the page headers, and a zip's leave out its list of members.
"""

import zlib

MARK = b"ddray crc32 "
SIZE = len(MARK) + 8
_PARQUET_TAIL = 8  # The footer's length, then "PAR1".


def seal_parquet(content: bytes) -> bytes:
    """Readers find the footer from the end and the data from the start, so there is room between the two."""
    return _inserted(content, _footer_start(content))


def seal_zip(content: bytes) -> bytes:
    """The checksum is the archive's comment, whose length the last two bytes give."""
    return _inserted(content[:-2] + SIZE.to_bytes(2, "little"), len(content))


def check_parquet(content: bytes) -> None:
    _check(content, _footer_start(content))


def check_zip(content: bytes) -> None:
    _check(content, len(content))


def _footer_start(content: bytes) -> int:
    return len(content) - _PARQUET_TAIL - int.from_bytes(content[-_PARQUET_TAIL:-4], "little")


def _inserted(content: bytes, place: int) -> bytes:
    before, after = memoryview(content)[:place], memoryview(content)[place:]
    return b"".join((before, _checksum(before, after), after))


def _check(content: bytes, end: int) -> None:
    """A file that another program, or an earlier ddray, wrote has only its format's own checks."""
    found, whole = content[end - SIZE : end], memoryview(content)
    if found.startswith(MARK) and found != _checksum(whole[: end - SIZE], whole[end:]):
        raise ValueError("its checksum does not match")


def _checksum(before: memoryview, after: memoryview) -> bytes:
    return MARK + b"%08x" % zlib.crc32(after, zlib.crc32(before))
