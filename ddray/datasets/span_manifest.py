"""The manifest that `ddray segment` writes for people to label, and the names of its pictures."""

import math
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

import pyarrow as pa

from ddray import storage
from ddray.datasets.table import read_table
from ddray.errors import InputError
from ddray.keys import make_key
from ddray.store.recording import Span

SPANS = pa.schema(
    [
        ("path", pa.string()),
        ("performer", pa.string()),
        ("action", pa.string()),  # null, for the user to fill in
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),
        ("picture", pa.string()),
    ]
)


def pictures_folder(manifest: str) -> str:
    return posixpath.splitext(manifest)[0] + "_pictures"


def picture_path(manifest: str, span: Span) -> str:
    """The name ends in a key of what the picture shows, so that no later run gives it to another picture."""
    video = re.sub(r"[^\w-]+", "_", PurePosixPath(span.recording.source.path).stem)[:40]
    key = make_key(span.identity(("motion",)))[:10]
    return storage.join(pictures_folder(manifest), f"{video}_{span.start_s:08.2f}s_{key}.mhi.png")


def as_listed(time_s: float) -> float:
    """Round down to a millisecond. A span's ends are the times of frames, and rounding up would shift it by one."""
    return math.floor(time_s * 1000 + 0.05) / 1000


def refuse_if_labelled(manifest: str) -> None:
    """Labels cannot be computed again, so not even --overwrite replaces them."""
    if storage.exists(manifest) and not storage.is_folder(manifest) and _has_labels(manifest):
        raise InputError(f"{manifest} holds labels, which are never overwritten. Choose another --out.")


def manifest_table(manifest: str, spans: Iterable[tuple[str | None, Span]]) -> pa.Table:
    """List each span with its performer."""
    rows = [
        (
            _seen_from(manifest, span.recording.source.path),
            performer,
            None,
            span.start_s,
            span.end_s,
            _seen_from(manifest, picture_path(manifest, span)),
        )
        for performer, span in spans
    ]
    return pa.Table.from_pylist([dict(zip(SPANS.names, row, strict=True)) for row in rows], SPANS)


def _has_labels(manifest: str) -> bool:
    with suppress(InputError):  # It is no manifest.
        return any(row["action"] for _, row in read_table(manifest, manifest, ["action"]))
    return False


def _seen_from(manifest: str, path: str) -> str:
    """Return a relative path within one top-level folder or bucket, where the two may be moved together."""
    if PurePosixPath(manifest).parts[:2] != PurePosixPath(path).parts[:2]:
        return path
    return posixpath.relpath(f"/{path}", f"/{posixpath.dirname(manifest)}")
