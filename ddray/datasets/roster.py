"""Who drove which vehicle when."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from math import inf

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray import storage
from ddray.arrays import Array, FloatArray, IntArray
from ddray.datasets.draft import folded, tidy
from ddray.datasets.manifest import label_fault
from ddray.datasets.table import read_table
from ddray.datasets.times import clock_s, parse_day_or_time
from ddray.errors import InputError, refuse
from ddray.wording import quoted

HEADINGS = {
    "vehicle": ("vehicle", "vehicle id", "vehicle name", "van", "truck", "bus", "car", "unit", "registration", "plate"),
    "from": ("from", "start", "shift start", "started at", "start time", "start date", "begin", "since"),
    "to": ("to", "end", "shift end", "ended at", "end time", "end date", "finish", "until"),
    "driver": ("driver", "driver name", "driver id", "performer", "employee", "name"),
}
MOST_PROBLEMS = 20


@dataclass(frozen=True, slots=True)
class Shift:
    row: int
    vehicle: str
    start_s: float
    end_s: float
    """Clocks, which are infinite where the shift is open. The end is not part of it."""
    driver: str


class Roster:
    def __init__(self, shifts: Sequence[Shift]) -> None:
        """Shifts may overlap only where their driver is the same."""
        by_vehicle = _by_vehicle(shifts)
        self._numbers = {vehicle: number for number, vehicle in enumerate(by_vehicle)}
        own_shifts = by_vehicle.values()
        # The first place stands for nobody, and sorts before every video.
        self._vehicles = np.array([-1, *(number for number, own in enumerate(own_shifts) for _ in own)])
        self._starts = _sort_keys(self._vehicles, [-inf, *(shift.start_s for own in own_shifts for shift in own)])
        self._reaches_s = np.array([-inf, *(shift.end_s for own in own_shifts for shift in _furthest_so_far(own))])
        self._drivers = pa.array([None, *(shift.driver for own in own_shifts for shift in own)], pa.string())

    def drivers(
        self, vehicles: pa.Array | pa.ChunkedArray, clocks_s: FloatArray, earlier: pa.Array | None = None
    ) -> pa.Array:
        """Return who drove each vehicle at each `clock_s`, or null. NaN matches only a shift without start and end.

        The drivers that were known `earlier` stand where the roster does not go back so far for that vehicle.
        """
        names = vehicles.cast(pa.string()).fill_null("")
        encoded = (names.combine_chunks() if isinstance(names, pa.ChunkedArray) else names).dictionary_encode()
        known = [self._numbers.get(folded(name), -1) for name in encoded.dictionary.to_pylist()]
        numbers = np.array(known, int)[encoded.indices.to_numpy()]
        is_unknown = np.isnan(clocks_s)
        places = np.searchsorted(self._starts, _sort_keys(numbers, np.where(is_unknown, -inf, clocks_s)), "right") - 1
        reaches_s = self._reaches_s[places]
        goes_back = (numbers >= 0) & (self._vehicles[places] == numbers)
        is_on_duty = goes_back & np.where(is_unknown, reaches_s == inf, clocks_s < reaches_s)
        drivers = self._drivers.take(np.where(is_on_duty, places, 0))
        return drivers if earlier is None else pc.if_else(goes_back, drivers, earlier)


def read_roster(path: str, time_zone: str | None) -> Roster:
    """Raise InputError with every row that is wrong."""
    if not storage.exists(path) or storage.is_folder(path):
        raise InputError(f'The roster "{path}" is not a file.')
    table = read_table(path, path, list(HEADINGS), headings=HEADINGS)
    rows = [(number, row) for number, row in table if row["driver"]]  # A shift may be given to nobody.
    if table.rows and not rows:
        raise InputError(f'{path}: no row names a driver. Fill in the column "{table.columns["driver"]}".')
    spellings = {folded(name): tidy(name) for name, _ in Counter(row["driver"] for _, row in rows).most_common()[::-1]}

    @cache
    def clock_of(text: str, is_end: bool) -> float:
        return clock_s(parse_day_or_time(text, is_end), time_zone) if text else inf if is_end else -inf

    shifts, problems = [], list(table.problems)
    for number, row in rows:
        try:
            _check_names(row)
            start_s, end_s = clock_of(row["from"], False), clock_of(row["to"], True)
            if end_s <= start_s:
                raise InputError(f'the shift ends at "{row["to"]}", which is not after its start "{row["from"]}".')
            shifts.append(Shift(number, row["vehicle"], start_s, end_s, spellings[folded(row["driver"])]))
        except InputError as error:
            problems.append(f"{path}, row {number}: {error}")
    problems += [
        f"{path}, rows {min(first.row, second.row)} and {max(first.row, second.row)}: {quoted(first.driver)} and "
        f"{quoted(second.driver)} both drive {quoted(first.vehicle)} at one time. End one shift when the other starts. "
        'An empty "to" never ends, and a date alone includes that whole day.'
        for first, second in _clashes(shifts)
    ]
    if len(problems) > MOST_PROBLEMS:
        problems[MOST_PROBLEMS:] = [f"{path}: further problems: {len(problems) - MOST_PROBLEMS:,}."]
    refuse(problems)
    return Roster(shifts)


def _check_names(row: dict[str, str]) -> None:
    for column in ("vehicle", "driver"):
        if fault := label_fault(row[column], required=True):
            raise InputError(f"the {column} {fault}")


def _by_vehicle(shifts: Sequence[Shift]) -> dict[str, list[Shift]]:
    by_vehicle = defaultdict(list)
    for shift in sorted(shifts, key=lambda shift: shift.start_s):
        by_vehicle[folded(shift.vehicle)].append(shift)
    return by_vehicle


def _furthest_so_far(shifts: Sequence[Shift]) -> Iterator[Shift]:
    return accumulate(shifts, lambda furthest, shift: shift if shift.end_s > furthest.end_s else furthest)


def _clashes(shifts: Sequence[Shift]) -> Iterator[tuple[Shift, Shift]]:
    for own in _by_vehicle(shifts).values():
        for earlier, shift in zip(_furthest_so_far(own), own[1:], strict=False):
            if shift.start_s < earlier.end_s and shift.driver != earlier.driver:
                yield earlier, shift


def _sort_keys(vehicles: IntArray, clocks_s: FloatArray | Sequence[float]) -> Array:
    """NumPy orders complex numbers by their real part and then the imaginary one: by vehicle and then by time."""
    keys = vehicles.astype(complex)
    keys.imag = clocks_s
    return keys
