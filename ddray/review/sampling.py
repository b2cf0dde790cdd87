"""Which chunks of a history are searched. Their number is bounded, however long the history is."""

import numpy as np
import pyarrow.compute as pc

from ddray import storage
from ddray.arrays import Array, IntArray
from ddray.datasets.dataset import NO_DRIVER
from ddray.detection.history import History, among
from ddray.video.source import CHUNK_S

MOST_CHUNKS = 400
LOOKED_FOR = 3
"""So many times as many are drawn, and those whose footage is still there go first."""


def driver_codes(history: History) -> IntArray:
    """Return a number for the driver of each video. Where none is named, the vehicle or the camera stands in."""
    names = pc.coalesce(*(history.videos[name] for name in ("performer", "vehicle", "camera", "video")))
    return np.asarray(names.combine_chunks().dictionary_encode().indices, np.int64)


def camera_codes(history: History) -> IntArray:
    return np.asarray(history.videos["camera"].fill_null("").combine_chunks().dictionary_encode().indices, np.int64)


def sampled_chunks(history: History) -> tuple[list[tuple[int, int]], set[int]]:
    """Return (video's row, chunk's number) pairs, and which of those rows have lost their footage.

    Drivers and cameras take turns. So do chunks in which an event starts and the others. Newer ones are likelier.
    """
    videos, random = history.videos, np.random.default_rng(0)
    is_judged = videos["key"].is_valid().to_numpy() & (videos["judged_s"].fill_null(0).to_numpy() > 0)
    counts = np.ceil(videos["duration_s"].to_numpy() / CHUNK_S).astype(int) * is_judged
    rows, firsts = np.repeat(np.arange(len(videos)), counts), np.cumsum(counts) - counts
    if not (history.info and len(rows)):
        return [], set()

    is_plain = among(history.events["action"], [history.info.normal, *history.info.normals, NO_DRIVER]).to_numpy()
    owners = history.video_of_events
    numbers = (history.events["start_s"].to_numpy() // CHUNK_S).astype(int)
    has_event = np.zeros(len(rows), bool)
    has_event[(firsts[owners] + numbers)[~is_plain & (numbers < counts[owners])]] = True

    newest_first = np.argsort(videos["clock_s"].fill_null(0).to_numpy(), kind="stable")[::-1]
    ages = (1 + np.argsort(newest_first))[rows] * random.uniform(0.05, 1, len(rows))
    seats = (driver_codes(history) * len(videos) + camera_codes(history))[rows]
    turns = _turns(seats, 2 * _turns(2 * seats + has_event, ages) + ~has_event)
    drawn = np.lexsort((ages, turns))[: LOOKED_FOR * MOST_CHUNKS]

    paths = {int(row): videos["path"][row].as_py() for row in np.unique(rows[drawn])}
    known = {row: path for row, path in paths.items() if path}
    gone = {row for row, there in zip(known, storage.read_each(_is_there, [*known.values()]), strict=True) if not there}
    chunks = [(int(rows[index]), int(index - firsts[rows[index]])) for index in drawn]
    return sorted(sorted(chunks, key=lambda chunk: chunk[0] in gone)[:MOST_CHUNKS]), gone


def _turns(groups: IntArray, order_by: Array) -> IntArray:
    """Return each one's place within its group."""
    order = np.lexsort((order_by, groups))
    turns = np.empty(len(order), int)
    turns[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return turns


def _is_there(path: str) -> bool:
    try:
        return storage.exists(path)
    except OSError:
        return False
