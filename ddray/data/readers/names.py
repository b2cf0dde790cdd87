"""File names that cannot be written to a table, or that this system's locale cannot open."""

import os
import sys

from ddray import storage


def encoding_fault(path: str) -> str | None:
    """Return what is wrong with a path that is not the same text here, on a worker and in a result."""
    if path.isascii():
        return None
    try:
        path.encode()
        if not storage.is_remote(path):
            os.fsencode(path)
    except UnicodeEncodeError:
        shown = path.encode(errors="surrogateescape").decode(errors="backslashreplace")
        if (encoding := sys.getfilesystemencoding()) != "utf-8":
            return f'"{shown}" cannot be a file name in this locale, which is {encoding}. Set PYTHONUTF8=1.'
        return f'the name "{shown}" is not UTF-8, as when an old archive is unpacked. Rename it, such as with convmv.'
    return None
