import random
from datetime import datetime, timedelta

import pytest

from ddray.datasets.forms import read_dataset
from ddray.datasets.times import parse_clock_time
from ddray.errors import InputError
from ddray.settings import make_settings
from tests.datasets.listed_files import summary, touch, write
from tests.videos import make_video, numbered_images

CLIP = [("a.mp4", "p1", "eat", 1, 3)]
OWN = {"path": "Video", "performer": "Who", "action": "Code", "start": "From"}


@pytest.fixture
def read(tmp_path):
    touch(tmp_path, "p1/a.mp4")

    def read(text, **settings):
        return read_dataset(write(tmp_path / "labels.csv", text), make_settings({"dataset": settings}).dataset)

    return read


@pytest.mark.parametrize(
    "headings",
    [
        "temporal_segment_start,temporal_segment_end",
        "Start (sec),Stop (s)",
        "begin_time_s,endSeconds",
        "onset_s,offset_s",
    ],
)
def test_headings_that_are_surely_seconds_are_read(read, headings):
    assert summary(read(f"path,performer,action,{headings}\np1/a.mp4,p1,eat,1.0,3.0\n")) == CLIP


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        *((pair, "1,3") for pair in ("clip_start,clip_end", "segStartFrame,segEndFrame", "t0,t1", "tmin,tmax")),
        *((pair, "0:01,0:03") for pair in ("In,Out", "Anfang,Ende", "Event begins,Event ends", "labelstart,x")),
        *(("segment", cell) for cell in ("1.0-3.0", '"[1,3]"', "0:01 - 0:03")),
        *((pair, "1,3") for pair in ("ts,te", "sframe,eframe", "f0,f1", "segment[0],segment[1]", "first,last")),
        *((pair, "1,3") for pair in ("time_on,time_off", "Startzeit,Endzeit", "time_s,duration_s", "frame,n_frames")),
        ("enter,exit", "1,3"),
        ("Alku,Loppu", "0:01,0:03"),
        ("when", "00:01-00:03"),
        ("frames", "10..30"),
        ("start_s,end_s,event_start,event_end", ",,1,3"),
        ("start_s,Length (frames)", "1,60"),
    ],
)
def test_a_column_like_a_span_is_never_ignored(read, headings, cells):
    (problem,) = read(f"path,performer,action,{headings}\np1/a.mp4,p1,eat,{cells}\n").problems
    assert "dataset.columns" in problem


def test_columns_that_only_sound_like_spans_are_no_problem(read):
    header = "path,performer,action,gender,weekend,end_city,window,age_range,take"
    assert read(f"{header}\np1/a.mp4,p1,eat,1,0,Rome,2,young,1-2\n").problems == ()
    header = "path,performer,action,frames,duration,timestamp,a,b,shift,first,last"
    assert read(f"{header}\np1/a.mp4,p1,eat,90,3,2024-03-01 08:15,1,2,08:00-16:00,Ann,Lee\n").problems == ()
    assert summary(read("path,performer,action,start_s,end_s,first_frame\np1/a.mp4,p1,eat,1,3,30\n")) == CLIP


@pytest.mark.parametrize(
    ("cells", "last", "settings"),
    [
        ("0:01,0:03", "end", {}),
        ("1000,3000", "end", {"time_unit": "ms"}),
        ("1000,2000", "duration", {"time_unit": "ms"}),
        ("5,15", "end", {"time_unit": "frames"}),
        ("6,15", "end", {"time_unit": "frames", "first_frame": 1, "end_frame_included": True}),
        ("31,60", "duration", {"time_unit": "frames", "first_frame": 1, "label_rate": 30}),
    ],
)
def test_any_table_can_be_mapped(read, tmp_path, cells, last, settings):
    make_video(tmp_path / "p1/a.mp4", numbered_images(2), 5)
    text = f"Video,Who,Code,From,To,path\nE:\\study\\a,p1,eat,{cells},x\n"
    assert summary(read(text, columns=OWN | {last: "To"}, **settings)) == CLIP


def test_a_mapping_leaves_a_plain_manifest_as_it_is(read):
    text = "path,performer,action,start_s,end_s\np1/a.mp4,p1,eat,1,3\n"
    assert summary(read(text, columns=OWN | {"end": "To"}, time_unit="ms")) == CLIP


def test_a_mapping_that_does_not_fit_is_refused(read):
    with pytest.raises(InputError, match=r'lacks "From".*dataset\.columns'):
        read("Video,Who,Code,Form\np1/a.mp4,p1,eat,1\n", columns=OWN)
    for cell in ("0:01", "1.500"):
        problems = read(f"Video,Who,Code,From\np1/a.mp4,p1,eat,{cell}\n", columns=OWN, time_unit="ms").problems
        assert "not a plain number" in problems[0]
    for settings, message in [({"time_unit": "ms"}, "Name those"), ({"performer_pattern": "("}, "regular expression")]:
        with pytest.raises(InputError, match=message):
            read("", **settings)


@pytest.mark.parametrize("settings", [{"performer_folder": 1}, {"performer_pattern": r"p\d"}])
def test_a_table_without_performers(read, settings):
    assert summary(read("path,action,start_s,end_s\np1/a.mp4,eat,1,3\n", **settings)) == CLIP


def test_dates_in_words_and_figures():
    rng = random.Random(0)
    forms = ["%d %b %Y %H:%M:%S", "%B %d, %Y %I:%M:%S %p", "%a, %d-%b-%Y %H:%M:%S", "%Y/%m/%d %H:%M:%S", "%c"]
    forms += ["%Y:%m:%d %H:%M:%S", "%Y-%m-%d_%H-%M-%S", "%Y-%m-%d %H.%M.%S"]
    for _ in range(200):
        moment = datetime(2020, 1, 1) + timedelta(seconds=rng.randrange(10**8))
        assert parse_clock_time(moment.strftime(rng.choice(forms))) == moment
        if moment.month != moment.day <= 12:
            with pytest.raises(InputError, match="day or the month first"):
                parse_clock_time(moment.strftime("%d/%m/%Y %H:%M:%S"))
        else:
            assert parse_clock_time(moment.strftime(rng.choice(["%d.%m.%Y %X", "%m/%d/%Y %X"]))) == moment


@pytest.mark.parametrize("text", ["Mar 2024 08:15", "13 Mar 08:15", "13 Mar 2024", "13-Mar-24 08:15", "2024 13 08:15"])
def test_part_of_a_date_is_not_filled_in(text):
    with pytest.raises(InputError, match="not a whole date"):
        parse_clock_time(text)


@pytest.mark.parametrize("zone", ["UTC+2", "UTC +02:00", "GMT +0200", "CEST+2", "+02"])
def test_an_offset_after_a_zone_name_is_ahead_of_utc(zone):
    assert parse_clock_time(f"13 Oct 2024 08:15:00 {zone}").utcoffset() == timedelta(hours=2)


def test_midnight_as_the_end_of_a_day():
    assert parse_clock_time("2024-03-31 24:00") == datetime(2024, 4, 1)


def test_day_and_month_are_not_guessed_whatever_parts_them():
    with pytest.raises(InputError, match="day or the month first"):
        parse_clock_time("2 3, 2024 08:15")


@pytest.mark.parametrize(
    "heading",
    ["phone_in_hand", "in_car", "out_of_frame", "time_to_collision", "km_from_depot", "utc_offset", "restarts"],
)
def test_a_small_word_in_a_heading_does_not_make_it_a_span(read, heading):
    assert summary(read(f"path,performer,action,{heading}\np1/a.mp4,p1,eat,1\n")) == [(*CLIP[0][:3], None, None)]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        *(("stops", "3"), ("offset_s", "3"), ("start_s,offset_s", "1,3"), ("onset_s", "1")),
        *(("drinks_from,drinks_until", "1,3"), ("clip_offset", "1"), ("label_in", "1")),
    ],
)
def test_half_a_span_is_not_guessed(read, headings, cells):
    (problem,) = read(f"path,performer,action,{headings}\np1/a.mp4,p1,eat,{cells}\n").problems
    assert "dataset.columns" in problem


@pytest.mark.parametrize("columns", [OWN | {"duration": "Length"}, {"start": "From", "duration": "Length"}])
def test_a_mapping_is_not_forced_on_a_manifest(read, columns):
    text = "path,performer,action,start_s,end_s,duration\np1/a.mp4,p1,eat,1,3,60\n"
    assert summary(read(text, columns=columns, time_unit="ms")) == CLIP
    if "path" in columns:
        assert len(summary(read("path,performer,action\np1/a.mp4,p1,eat\n", columns=columns))) == 1


def test_a_pattern_does_not_search_the_folders_above_the_data_set(tmp_path):
    touch(tmp_path, "year2024/videos/7.mp4")
    path = write(tmp_path / "year2024/labels/a.csv", "path,action\n../videos/7.mp4,eat\n")
    assert read_dataset(path, make_settings({"dataset": {"performer_pattern": r"\d+"}}).dataset).performers == ["7"]
