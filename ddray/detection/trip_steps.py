"""The steps of a whole trip on one timeline, as if its chunks and files had never been cut apart."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from ddray.detection.cameras import Trip
from ddray.detection.events import column_rows, rows_column
from ddray.detection.kept import read_kept
from ddray.detection.smoothing import LEAST_ABSENCE_S
from ddray.detection.windows import WORDS_WINDOW_S, WindowPlan, classify_moments
from ddray.models.saved import TrainedModel
from ddray.store.files import read_table
from ddray.store.recording import Chunk
from ddray.store.samples import Excerpt, Samples
from ddray.store.store import Store, read_all


@dataclass(frozen=True)
class PlacedChunk:
    chunk: Chunk
    offset_s: float
    start_s: float
    end_s: float
    """In the trip's time, without what repeats the file before."""


def placed_chunks(trip: Trip) -> list[PlacedChunk]:
    return [
        PlacedChunk(chunk, offset_s, max(edge_s, chunk.start_s + offset_s), chunk.end_s + offset_s)
        for recording, offset_s, edge_s in zip(trip.recordings, trip.offsets_s, trip.edges_s, strict=False)
        for chunk in recording.chunks
    ]


def stored_steps(store: Store, plan: WindowPlan, chunks: Sequence[PlacedChunk]) -> pa.Table:
    parts = []
    for placed, steps in zip(
        chunks, read_all(read_table, [plan.file(store, each.chunk) for each in chunks]), strict=True
    ):
        starts_s, ends_s = (steps[name].to_numpy() + placed.offset_s for name in ("start_s", "end_s"))
        steps = steps.set_column(0, "start_s", pa.array(np.maximum(starts_s, placed.start_s).round(6)))
        parts.append(steps.set_column(1, "end_s", pa.array(ends_s.round(6))).filter(ends_s > placed.start_s + 1e-6))
    return pa.concat_tables(parts)


def across_cuts(
    store: Store, plan: WindowPlan, model: TrainedModel, chunks: Sequence[PlacedChunk], steps: pa.Table
) -> pa.Table:
    """Classify again the steps whose window reaches over the end of a chunk, from the features kept on both sides.

    Where those are gone, the answer stands that the chunk gave alone.
    """

    @lru_cache(maxsize=8)
    def samples_in(index: int) -> dict[str, Samples] | None:
        placed = chunks[index]
        keys = plan.keys_of(placed.chunk.recording)
        found = read_kept(store, keys, placed.chunk.file_name)
        return {name: _placed(each, placed) for name, each in found.items()} if len(found) == len(keys) else None

    centres_s = (steps["start_s"].to_numpy() + steps["end_s"].to_numpy()) / 2
    columns = {name: column_rows(steps[name]).copy() for name in steps.column_names[2:]}
    starts_s, reach_s = [each.start_s for each in chunks], max(plan.window_s, WORDS_WINDOW_S) / 2
    for cut_s in starts_s[1:]:
        near = slice(*np.searchsorted(centres_s, [cut_s - reach_s, cut_s + reach_s]))
        start_s = max(starts_s[0], cut_s - 2 * reach_s - LEAST_ABSENCE_S)
        end_s = min(chunks[-1].end_s, cut_s + 2 * reach_s + LEAST_ABSENCE_S)
        around = [
            samples_in(index) for index in range(bisect_right(starts_s, start_s) - 1, bisect_left(starts_s, end_s))
        ]
        if near.stop > near.start and len(parts := list(filter(None, around))) == len(around):
            samples = {name: Samples.joined([part[name] for part in parts]) for name in parts[0]}
            info = chunks[0].chunk.recording.info
            excerpt = Excerpt(start_s, end_s, (info.width, info.height), samples).between(start_s, end_s)
            for name, rows in classify_moments(model, excerpt, centres_s[near], plan.step_s, plan.window_s).items():
                columns[name][near] = rows
    return pa.table(
        {"start_s": steps[0], "end_s": steps[1], **{name: rows_column(rows) for name, rows in columns.items()}}
    )


def _placed(samples: Samples, placed: PlacedChunk) -> Samples:
    times_s = samples.times_s + placed.offset_s
    first = np.searchsorted(times_s, placed.start_s - 1e-4)
    return replace(samples, times_s=times_s[first:], values=samples.values[first:])
