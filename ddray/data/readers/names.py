"""File names that cannot be written to a table, or that this system's locale cannot open."""

import os
import re
import sys

from ddray import storage

_RAW_BYTES = re.compile("[\udc80-\udcff]+")


def escaped(text: str) -> str:
    r"""Spell out, as `\xeb`, each byte of a file's name that is not UTF-8."""
    return _RAW_BYTES.sub(lambda raw: raw[0].encode(errors="surrogateescape").decode(errors="backslashreplace"), text)


def encoding_fault(path: str) -> str | None:
    """Return what is wrong with a path that is not the same text here, on a worker and in a result."""
    if path.isascii():
        return None
    try:
        path.encode()
        if not storage.is_remote(path):
            os.fsencode(path)
    except UnicodeEncodeError:
        shown = escaped(path)
        if (encoding := sys.getfilesystemencoding()) != "utf-8":
            return f'"{shown}" cannot be a file name in this locale, which is {encoding}. Set PYTHONUTF8=1.'
        return f'the name "{shown}" is not UTF-8, as when an old archive is unpacked. Rename it, such as with convmv.'
    return None
