from datetime import date, datetime
from itertools import pairwise
from math import inf, nan

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from ddray.datasets.roster import Roster, Shift, read_roster
from ddray.datasets.times import clock_s
from ddray.errors import InputError
from tests.datasets.listed_files import write

HEADER = "vehicle,from,to,driver\n"


def roster_of(folder, text, time_zone=None):
    return read_roster(str(write(folder / "roster.csv", text)), time_zone)


def drivers(roster, vehicle, *times):
    clocks_s = np.array([clock_s(datetime.fromisoformat(time), None) if time else nan for time in times])
    return roster.drivers(pa.array([vehicle] * len(times)), clocks_s).to_pylist()


def test_shifts_by_time_by_day_and_without_an_end(tmp_path):
    rows = [
        "Van-7,,2024-02-29,Ann",
        "van-7,2024-03-01 06:00,1 Mar 2024 2pm,Bo",
        "VAN-7,2024-03-01 14:00,2024-03-02,ann",
        "van-7,2024-03-03,2024-03-03,",
        "van-7,2024-03-04,,Cy",
        "van-8,,,Di",
        "van-9,2024-03-01,9999-12-31,Ann",
    ]
    roster = roster_of(tmp_path, HEADER + "\n".join(rows))
    times = "2024-02-29 23:59", "2024-03-01 05:59", "2024-03-01 06:00", "2024-03-01 14:00", "2024-03-02 23:59"
    assert drivers(roster, "van-7", *times) == ["Ann", None, "Bo", "Ann", "Ann"]
    assert drivers(roster, "van-7", "2024-03-03", "2031-01-01", None) == [None, "Cy", None]
    assert drivers(roster, "Van-8", "2024-03-03", None) == ["Di", "Di"]
    assert drivers(roster, "van-1", "2024-03-03") == drivers(roster, None, "2024-03-03") == [None]


def test_a_workbook_with_other_headings_and_cells_that_are_dates(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Driver name", "Van", "Shift start", "Shift end"])
    book.active.append(["Ann", 7, date(2024, 3, 1), date(2024, 3, 1)])
    book.active.append(["Bo", 7, datetime(2024, 3, 2, 16), datetime(2024, 3, 3)])
    book.save(tmp_path / "roster.xlsx")
    roster = read_roster(str(tmp_path / "roster.xlsx"), None)
    assert drivers(roster, "7", "2024-03-01 23:00", "2024-03-02 23:00", "2024-03-03 01:00") == ["Ann", "Bo", None]


def test_a_time_with_a_zone_is_read_on_the_fleets_clock(tmp_path):
    text = HEADER + "v,2024-07-01T06:00Z,2024-07-01T07:00Z,Ann"
    times = "2024-07-01 06:30", "2024-07-01 08:30"
    assert drivers(roster_of(tmp_path, text), "v", *times) == ["Ann", None]
    assert drivers(roster_of(tmp_path, text, "Europe/Berlin"), "v", *times) == [None, "Ann"]
    assert clock_s(datetime(1970, 1, 2), "Europe/Berlin") == 86400


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("v,2024-03-01,2024-03-02,Ann\nw,,,Cy\nV,2024-03-02,,Bo", 'rows 2 and 4: "Ann" and "Bo" both drive "v"'),
        ("v,,,Ann\nv,2024-03-01,2024-03-01,Ann\nv,2024-04-01,,Bo", "rows 2 and 4"),
        ("v,01/03/2024,,Ann", "row 2: .* may have the day or the month first"),
        ("v,06:00,14:00,Ann", 'row 2: "06:00" is not a whole date'),
        ("v,45352,,Ann", "is not a whole date"),
        ("v,March 2024,,Ann", "is not a whole date"),
        ("v,2024-03-01 22:00,2024-03-01 06:00,Ann", "not after its start"),
        (",,,Ann", "row 2: the vehicle is empty"),
        ("v,,,", "no row names a driver"),
        ("v,,,#N/A", "error of a formula"),
        ("v,x,,Ann\n" * 30, "further problems: 10"),
    ],
    ids=range(11),
)
def test_a_wrong_row_is_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        roster_of(tmp_path, HEADER + rows)


def test_a_roster_that_is_missing_or_lacks_a_column(tmp_path):
    with pytest.raises(InputError, match="is not a file"):
        read_roster(str(tmp_path / "roster.csv"), None)
    with pytest.raises(InputError, match='lacks "from", "to"'):
        roster_of(tmp_path, "vehicle,date,driver\nv,2024-03-01,Ann")
    assert drivers(roster_of(tmp_path, HEADER), "v", "2024-03-01") == [None]


def test_it_agrees_with_looking_through_every_shift():
    random = np.random.default_rng(0)
    for _ in range(30):
        shifts = []
        for vehicle in "abc":
            edges = [-inf, *sorted(random.choice(40, 6, replace=False).tolist()), inf]
            for start, end in pairwise(edges):
                driver = str(random.integers(3))
                within = Shift(
                    0, vehicle, max(start, end - 0.9) if end < inf else start + 1, min(end - 0.5, 99), driver
                )
                shifts += [Shift(0, vehicle, start, end, driver), within][: random.integers(3)]
        vehicles, clocks_s = random.choice(list("abcd"), 200).tolist(), random.integers(-8, 180, 200) / 4
        expected = [
            next((each.driver for each in shifts if each.vehicle == vehicle and each.start_s <= at < each.end_s), None)
            for vehicle, at in zip(vehicles, clocks_s, strict=True)
        ]
        assert Roster(shifts).drivers(pa.chunked_array([vehicles[:9], vehicles[9:]]), clocks_s).to_pylist() == expected
    assert Roster(shifts).drivers(pa.chunked_array([], pa.string()), np.empty(0)) == pa.array([], pa.string())
