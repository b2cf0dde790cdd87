"""`ddray segment`: the manifest that it writes for people to label, and a picture of each span."""

import logging
import math
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Unpack

import cv2
import pyarrow as pa

from ddray import storage
from ddray.commands.options import JobOptions, input_files, settings_from
from ddray.datasets.dataset import Dataset, Failure
from ddray.datasets.forms import read_inputs
from ddray.datasets.table import read_table
from ddray.descriptors.motion_history import motion_history
from ddray.detection.movements import find_movements
from ddray.errors import DdrayError, InputError, refuse
from ddray.extractors.inventory import take_inventory
from ddray.keys import make_key
from ddray.report.video_overlay import motion_picture
from ddray.runtime.job import Job, run_job
from ddray.runtime.stage import Failed, Stage
from ddray.settings import SegmentSettings
from ddray.storage import PathLike
from ddray.storage.csv_output import csv_bytes
from ddray.storage.output import Output
from ddray.store.recording import Span
from ddray.store.store import Store

log = logging.getLogger(__name__)

RESTLESS_SHARE = 0.95
PICTURES_PER_TASK = 256
PICTURE_SCALE = 2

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


@dataclass(frozen=True)
class Segmentation:
    spans: pa.Table
    """The manifest's rows."""
    pictures: str
    """The folder."""
    failures: list[Failure]


def segment(input: PathLike, out: PathLike, *, overwrite: bool = False, **options: Unpack[JobOptions]) -> Segmentation:
    """Cut recordings at their movements, into the manifest `out` and a picture of each span beside it.

    Args:
        input: A video, a folder of videos or OpenPose files, or a data set.
        out: A CSV file.
        overwrite: Whether a different manifest may be replaced. One that holds labels never is.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    settings, manifest = settings_from(options), storage.absolute(out)
    if not manifest.lower().endswith(".csv"):
        raise InputError(f'--out names a manifest, so "{out}" must end in .csv.')
    dataset = read_inputs(input, settings.dataset)
    refuse(dataset.problems)
    output = Output.claim(manifest, overwrite, input_files(options, dataset))
    refuse_if_labelled(manifest)
    output.refuse_other_file(",".join(SPANS.names).encode())
    return run_job(settings, lambda job: _segment(job, dataset, output), output)


def _segment(job: Job, dataset: Dataset, out: Output) -> Segmentation:
    inventory = take_inventory(job, dataset, ["motion"])
    refuse(inventory.problems)
    movements = find_movements(job, inventory)
    listed: list[tuple[str | None, Span]] = []
    for entry, clip in inventory.clips:
        spans = list(_within(clip, movements[entry.source.path], job.settings.segment))
        _warn_if_uncut(entry.name, clip, spans, job.settings.segment)
        listed += [(entry.performer, span) for span in spans]
    if not inventory.recordings and out.holds_file() and out.overwrite:
        out.refuse_nothing(map(str, inventory.failed_entries))
    table, folder = manifest_table(out.path, listed), pictures_folder(out.path)
    content = csv_bytes(SPANS.names, (list(row.values()) for row in table.to_pylist()))
    out.refuse_other_file(content, whole=True)
    _draw_missing(job, out.path, [span for _, span in listed])
    refuse_if_labelled(out.path)  # Somebody may have begun while the job ran.
    storage.write_bytes(out.path, content)
    return Segmentation(table, folder, inventory.failed_entries)


def _within(clip: Span, movements: Sequence[Span], settings: SegmentSettings) -> Iterator[Span]:
    """A manifest may list only a part of a recording, such as one performer's turn."""
    for movement in movements:
        start_s, end_s = max(clip.start_s, movement.start_s), min(clip.end_s, movement.end_s)
        is_whole = (start_s, end_s) == (movement.start_s, movement.end_s)
        if is_whole or end_s - start_s > settings.min_duration_s:
            yield clip.recording.span(as_listed(start_s), as_listed(end_s))


def _warn_if_uncut(name: str, clip: Span, spans: Sequence[Span], settings: SegmentSettings) -> None:
    moving_s = sum(span.end_s - span.start_s for span in spans)
    if not spans:
        log.warning("%s: no movement was found.", name)
    elif moving_s > max(settings.max_duration_s, RESTLESS_SHARE * (clip.end_s - clip.start_s)):
        log.warning(
            "%s: the picture hardly ever rests, so it was cut by length. "
            "If scenery moves, set camera.driver_region to leave out the windows.",
            name,
        )


def _draw_missing(job: Job, manifest: str, spans: Sequence[Span]) -> None:
    drawn = {file.path for file in storage.list_files(pictures_folder(manifest)) if file.size}
    pending = {path: span for span in spans if (path := picture_path(manifest, span)) not in drawn}
    work = partial(_draw, job.store, manifest)
    stage = Stage("Drawing", "picture", work, (Span, None), cost=lambda _: 1 / PICTURES_PER_TASK)
    for span, outcome in job.map(stage, list(pending.values())):
        if isinstance(outcome, Failed):
            raise DdrayError(f"{picture_path(manifest, span)} could not be drawn: {outcome.reason}")


def _draw(store: Store, manifest: str, span: Span) -> None:
    history = motion_history(store.read_excerpt(span, ["motion"]))
    height, width = history.shape
    picture = motion_picture(history, (PICTURE_SCALE * width, PICTURE_SCALE * height))
    storage.write_bytes(picture_path(manifest, span), cv2.imencode(".png", picture[..., ::-1])[1].tobytes())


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
