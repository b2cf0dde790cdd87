"""Choosing the frames nearest to a grid of video time. Of two that are equally near, the earlier is chosen."""

import math
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Protocol

import numpy as np

from ddray.arrays import FloatArray, IntArray
from ddray.settings import Rate

NO_NESTING: Mapping[str, str] = MappingProxyType({})

_TIE_S = 1e-3
"""Containers round times to as little as a millisecond, which must not decide a tie."""


class Timed(Protocol):
    @property
    def time_s(self) -> float: ...


def sample[T: Timed](
    frames: Iterable[T], rates: Mapping[str, Rate], among: Mapping[str, str] = NO_NESTING
) -> Iterator[tuple[T, frozenset[str]]]:
    """Yield each frame that is the nearest to a time k / rate, with the names of the rates that chose it.

    Every name gets at least one frame. `among={"dinov2": "pose"}` offers "dinov2" only the frames chosen for "pose",
    which must have a rate and not be among others itself.
    """
    nested = {name: among[name] for name in rates if name in among}
    for name, parent in nested.items():
        if parent not in rates or parent in nested:
            raise ValueError(f'"{name}" is sampled among "{parent}", which needs a rate and must not be nested itself')
    marked: Iterator[tuple[T, set[str]]] = ((frame, set()) for frame in frames)
    for rate in {rates[name] for name in rates if name not in nested}:
        marked = _mark(marked, {name for name in rates if name not in nested and rates[name] == rate}, rate, None)
    marked = (pair for pair in marked if pair[1])
    for name, parent in nested.items():
        marked = _mark(marked, {name}, rates[name], parent)
    return ((frame, frozenset(names)) for frame, names in marked)


def nearest_samples(times_s: FloatArray, wanted_s: FloatArray) -> IntArray:
    """Return, for each of `wanted_s`, the index of the nearest of the rising `times_s`."""
    gaps_s = np.diff(times_s)
    return np.searchsorted(times_s[:-1] + gaps_s / 2 + np.minimum(_TIE_S, gaps_s / 4), wanted_s)


def _mark[T: Timed](
    marked: Iterable[tuple[T, set[str]]], names: set[str], rate: Rate, parent: str | None
) -> Iterator[tuple[T, set[str]]]:
    """Add `names` to each candidate whose share of the timeline, up to halfway to its neighbours, has a grid time."""
    if rate == "all":
        for frame, chosen in marked:
            yield frame, chosen | names if parent is None or parent in chosen else chosen
        return
    held: list[tuple[T, set[str]]] = []  # the undecided candidate and the frames since
    gap_s, start_s, none_chosen = 0.0, None, True
    for frame, chosen in marked:
        if parent is not None and parent not in chosen:
            if held:
                held.append((frame, chosen))
            else:
                yield frame, chosen
            continue
        if held:
            time_s = held[0][0].time_s
            gap_s = frame.time_s - time_s
            end_s = time_s + _reach_s(gap_s)
            # The first and last frames reach as far outwards as inwards, so that chunks join as if sampled whole.
            if _has_grid_time(end_s - gap_s if start_s is None else start_s, end_s, rate):
                held[0][1].update(names)
                none_chosen = False
            start_s = end_s
            yield from held
        held = [(frame, chosen)]
    if held and (none_chosen or _has_grid_time(start_s or 0, held[0][0].time_s + _reach_s(gap_s), rate)):
        held[0][1].update(names)
    yield from held


def _reach_s(gap_s: float) -> float:
    return gap_s / 2 + min(_TIE_S, gap_s / 4)


def _has_grid_time(after_s: float, until_s: float, rate: float) -> bool:
    return math.floor(until_s * rate) > math.floor(after_s * rate)
