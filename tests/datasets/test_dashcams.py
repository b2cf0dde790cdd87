import random
import re
from datetime import datetime, timedelta

import pytest

from ddray.datasets.dashcams import FileName, read_name

START = datetime(2024, 3, 1, 8, 15, 7)
CAMERAS = {
    "van-7/*_*_*_*I.MP4": [
        "van-7/DCIM/Movie/2024_0301_081507_000539I.MP4",
        "van-7/DCIM/Movie/Parking/2024_0301_081507_001136PI.MP4",
        "van-7/DCIM/Movie/RO/2024_0301_081507_I.MP4",
    ],
    "van-7/*_*_*_*F.MP4": ["van-7/DCIM/Movie/2024_0301_081507_000538F.MP4"],
    "van-7/*_*_*I*.mp4": ["van-7/BlackVue/Record/20240301_081507_NI.mp4", "van-7/20240301_081507_EIL.mp4"],
    "van-7/*_*_*R*.mp4": ["van-7/20240301_081507_MR.mp4", "van-7/2024-03-01/20240301_081507_PR.mp4"],
    "van-7/*_*_*_B*.MP4": ["van-7/DCIM/VIDEO/240301_081507_001_BH.MP4", "van-7/PROTECTED/240301_081507_002_BH.MP4"],
    "van-7/*_*_*_F*.MP4": ["van-7/240301_081507_001_FH.MP4"],
    "van-7/Front/*-*-*F.MP4": [
        "van-7/Normal/Front/NO20240301-081507-008704F.MP4",
        "van-7/Event/Front/EV20240301-081507-008705F.MP4",
    ],
    "van-7/Interior/*-*-*I.MP4": ["van-7/Normal/Interior/NO20240301-081507-008704I.MP4"],
    "van-7/*-*-*_*-*-*-left_repeater.mp4": [
        "van-7/TeslaCam/SavedClips/2024-03-01_08-25-11/2024-03-01_08-15-07-left_repeater.mp4",
        "van-7/TeslaCam/RecentClips/2024-03-01_08-15-07-left_repeater.mp4",
    ],
    "van-7/*_*_I.mp4": [
        "van-7/20240301_081507_I.mp4",
        "van-7/2024/03/01/20240301_081507_I.mp4",
        "van-7/2024/2024-03/20240301_081507_I.mp4",
        "van-7/date=2024-03-01/20240301_081507_I.mp4",
        "01.03.2024/van-7/20240301_081507_I.mp4",
        ".\\van-7\\20240301\\20240301_081507_I.mp4",
    ],
}
OUTWARD = ("F.MP4", "R*.mp4", "F*.MP4", "repeater.mp4")


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_files_of_one_lens_are_one_camera_wherever_the_recorder_puts_them(camera):
    expected = FileName(START, "van-7", camera, None, camera.endswith(OUTWARD))
    assert {read_name(video) for video in CAMERAS[camera]} == {expected}


def test_plain_names_keep_their_letters_and_the_number_of_their_lens():
    names = ["a/10_I.mp4", "a/9_F.mp4", "b/ch01_7.mp4", "b/cam2/7.mp4", "1.mp4", "4"]
    cameras = ["a/*_I.mp4", "a/*_F.mp4", "b/ch01_*.mp4", "b/cam2/*.mp4", "*.mp4", "*"]
    assert [read_name(name).camera for name in names] == cameras


def test_gopro_chapters_follow_each_other():
    names = [read_name(f"van/DCIM/100GOPRO/{stem}.MP4") for stem in ("GOPR0123", "GP010123", "GX010007", "GX020007")]
    assert [name.chapter for name in names] == [("0123", 1), ("0123", 2), ("0007", 1), ("0007", 2)]
    assert {(name.camera, name.vehicle, name.started_at) for name in names} == {("van/G*.MP4", "van", None)}


@pytest.mark.parametrize(
    "form",
    [
        "%Y%m%d_%H%M%S",
        "%Y-%m-%d_%H-%M-%S",
        "%Y-%m-%dT%H.%M.%S",
        "%Y-%m-%d %H:%M:%S",
        "ch01_%Y%m%d%H%M%S",
        "20231234_VID_%Y%m%d_%H%M%S_0042",
        "REC_%Y_%m_%d_%H_%M_%S_F",
        "%y%m%d_%H%M%S_001_BH",
    ],
)
def test_any_time_is_read_back(form):
    seeded = random.Random(0)
    for _ in range(100):
        moment = datetime(2010, 1, 1) + timedelta(seconds=seeded.randrange(30 * 365 * 86400))
        assert read_name(f"{moment:{form}}.mp4").started_at == moment


@pytest.mark.parametrize(
    "stem",
    [
        "20240301_0815",
        "20240301_0000123",
        "20240230_081500",
        "20240301_250000",
        "19700101_000000_NF",
        "1709280900",
        "120240301081500",
        "000123_000456_001",
        "241301_081500_001_FH",
        "2024-03-01_01-02",
        "2024-03-01 at 08.15.00 PM",
    ],
)
def test_a_counter_or_an_impossible_date_is_no_time(stem):
    assert read_name(f"{stem}.mp4").started_at is None


@pytest.mark.parametrize(
    ("video", "vehicle"),
    [
        ("north/van-7/a.mp4", "north"),
        ("2019/2024-03-01/a.mp4", "2019"),
        ("2024-03-01/07/a.mp4", "07"),
        ("cabin/van-7/a.mp4", "van-7"),
        ("/data/vans/van-7/2024-03-01/Front/a.mp4", "van-7"),
        ("s3://fleet/van-7/DCIM/a.mp4", "van-7"),
        ("../vans/van-7/a.mp4", "van-7"),
        ("DCIM/Movie/a.mp4", None),
        ("/a.mp4", None),
        ("a.mp4", None),
    ],
)
def test_the_vehicle_is_a_folder(video, vehicle):
    assert read_name(video).vehicle == vehicle


def test_a_pattern_wins_where_it_matches():
    date = r"(?P<day>\d\d)(?P<month>\d\d)(?P<year>\d\d)"
    pattern = re.compile(rf"(?P<vehicle>\w+)-(?P<lens>[a-z]+)-{date}-(?P<hour>\d\d)(?P<minute>\d\d)")
    assert read_name("up/x1/V12-road-010324-0815-af3.mp4", pattern) == FileName(
        START.replace(second=0), "V12", "V12/road", None, True
    )
    assert read_name("V12-in-320324-0815.mp4", pattern) == FileName(None, "V12", "V12/in", None, False)
    assert read_name("van/20240301_081507.mp4", pattern) == FileName(START, "van", "van/*_*.mp4", None, False)


def test_a_pattern_for_the_vehicle_alone_keeps_vehicles_and_lenses_apart():
    names = ["north/van7/1_I.mp4", "north/van7/1_F.mp4", "van7_1_I.mp4", "van8_1_I.mp4"]
    found = [read_name(name, re.compile(r"(?P<vehicle>van\d+)")) for name in names]
    assert [each.vehicle for each in found] == ["van7", "van7", "van7", "van8"]
    assert len({each.camera for each in found}) == 4
