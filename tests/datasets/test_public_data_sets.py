import json

import pytest

from ddray.datasets.forms import read_dataset
from ddray.datasets.problems import within_recordings
from ddray.errors import InputError
from ddray.settings import DatasetSettings
from tests.datasets.listed_files import summary, touch, write
from tests.videos import make_video, numbered_images

SETTINGS = DatasetSettings()


def video(path, rate):
    make_video(path, numbered_images(5), rate)


@pytest.mark.parametrize("images", ["imgs/train", "train"])
def test_state_farm(tmp_path, images):
    touch(tmp_path / images, "c0/img_9.jpg", "c0/img_2.jpg", "c6/img_5.jpg", "c0/img_7.jpg", "../test/img_1.jpg")
    rows = "subject,classname,img\np1,c0,img_9.jpg\np1,c0,train/c0/img_2.jpg\np1,c6,img_5.jpg\np1,c0,img_7.jpg\n"
    listing = write(tmp_path / "driver_imgs_list.csv", rows)
    dataset = read_dataset(tmp_path, SETTINGS)
    assert [entry.name for entry in dataset.entries] == ["p1/safe_driving", "p1/drinking", "p1/safe_driving_2"]
    assert (dataset.performers, dataset.actions) == (["p1"], ["drinking", "safe_driving"])
    assert [part[-9:] for part in dataset.sources[0].parts] == ["img_9.jpg", "img_2.jpg"]
    write(listing, rows + "p2,c1,img_3.jpg\np2,c10,img_4.jpg\n")
    slipped = read_dataset(listing, SETTINGS)
    unknown, missing, *_ = slipped.notes
    assert (slipped.entries, slipped.problems) == (dataset.entries, ())
    assert '"c1/img_3.jpg" not found' in missing
    assert '"c10"' in unknown
    write(listing, "subject,classname,img\np2,c1,img_3.jpg\n")
    assert "Unpack the images" in read_dataset(listing, SETTINGS).problems[0]


@pytest.fixture
def drive_and_act(tmp_path):
    for view, rate in (("kinect_color", 15), ("inner_mirror", 30)):
        rows = {}
        for person in (1, 2, 3):
            video(tmp_path / view / f"vp{person}/run1.{view}.mp4", rate)
            rows[person] = f"{person},vp{person}/run1.{view},7,450,495,eating (a snack),0\n"
        rows[3] += f"3,vp3/run1.{view},8,500,500,drinking,0\n"
        for split, people in enumerate([(3, 2, 1), (1, 3, 2)]):
            for part, person in zip(("train", "val", "test"), people, strict=True):
                header = "participant_id,file_id,annotation_id,frame_start,frame_end,activity,chunk_id\n"
                path = tmp_path / f"activities_3s/{view}/midlevel.chunks_90.split_{split}.{part}.csv"
                write(path, header + rows[person])
    return tmp_path


def test_drive_and_act(drive_and_act):
    dataset = read_dataset(drive_and_act, SETTINGS)
    assert summary(dataset) == [("run1.kinect_color.mp4", person, "eating (a snack)", 30, 33) for person in "123"]
    assert [entry.fold for entry in dataset.entries] == ["0", "1", None]
    assert "left out: 1." in dataset.notes[-1]
    dataset = read_dataset(drive_and_act, DatasetSettings(view="inner_mirror", split=1))
    assert [(e.start_s, e.end_s, e.fold) for e in dataset.entries] == [(15, 16.5, fold) for fold in (None, "1", None)]


def test_drive_and_act_faults(drive_and_act):
    with pytest.raises(InputError, match='Did you mean "inner_mirror"'):
        read_dataset(drive_and_act, DatasetSettings(view="mirror"))
    with pytest.raises(InputError, match=r"has splits \[0, 1\]"):
        read_dataset(drive_and_act, DatasetSettings(split=2))
    (drive_and_act / "kinect_color/vp1/run1.kinect_color.mp4").unlink()
    write(drive_and_act / "kinect_color/vp2/run1.kinect_color.mp4", "not a video")
    dataset = read_dataset(drive_and_act, SETTINGS)
    assert (len(dataset.problems), dataset.performers) == (2, ["3"])


def test_a_slip_costs_drive_and_act_only_its_row(drive_and_act):
    clean = summary(read_dataset(drive_and_act, SETTINGS))
    path = drive_and_act / "activities_3s/kinect_color/midlevel.chunks_90.split_0.test.csv"
    slips = ["1,vp1/run1.kinect_color,8,x,9,eat,0", "1,vp1/rum1.kinect_color,8,1,9,eat,0", "1,vp1/run1,1,2,3,4,5,6"]
    write(path, path.read_text() + "\n".join([*slips, "1,vp1/run1.kinect_color,7,450,495,drink,0"]))
    dataset = read_dataset(drive_and_act, SETTINGS)
    assert summary(dataset) == clean
    assert all(f"test.csv, row {row}" in " ".join(dataset.notes) for row in (3, 4, 5, 6))


def test_syndd(tmp_path):
    header = "User ID,Filename,Camera View,Activity Type,Start Time,End Time,{},Appearance Block\n"
    touch(tmp_path / "A1/u1", "Dashboard_user_id_11111_NoAudio_5.MP4", "Rear_view_user_id_11111_NoAudio_5.MP4")
    rows = (
        "11111,Dashboard_User_id_11111_5,Dashboard,Distracted,0:00:09,0:00:26,Class 3,None\n"
        ", ,Dashboard,Distracted,00:00:31,00:01:50,Class 8,None\n"
        ",Rear View_user_id_11111_5,Rearview,Distracted,0:00:10,0:00:27,Class 0,None\n"
    )
    write(tmp_path / "A1/u1/user_id_11111.csv", header.format("Label (Primary)") + rows)
    touch(tmp_path, "A1/u2/Dashboard_User_id_2_NoAudio_0.MP4", "A2/u3/Dashboard_user_id_3_NoAudio_0.MP4")
    rows = "2,Dashboard_user_id_2_0,Dashboard,,0:00:00,0:00:05,NA ,\n,,,,0:00:05,0:00:09,8,\n,,,,0:00:09,0:00:12,N/A,\n"
    write(tmp_path / "A1/u2/user_id_2.csv", header.format("Label/Class ID") + rows)
    assert [clip[1:] for clip in summary(read_dataset(tmp_path, SETTINGS))] == [
        ("11111", "phone_left", 9, 26),
        ("11111", "control_panel", 31, 110),
        ("2", "reaching_behind", 5, 9),
    ]
    assert summary(read_dataset(tmp_path, DatasetSettings(view="Rearview"))) == [
        ("Rear_view_user_id_11111_NoAudio_5.MP4", "11111", "normal_driving", 10, 27)
    ]


SYNDD_VIEWS = {"Dashboard": "Dashboard", "Rear_view": "Rearview", "Right_side_window": "Rightside Window"}
SYNDD_SPANS = [("0:00:02,0:00:06,Class 1", ("drinking", 2, 6)), ("0:00:08,0:00:12,Class 8", ("control_panel", 8, 12))]


def ai_city_2024(folder, driver, change=("", ""), table_of=None, has_videos=True):
    rows = ["Filename,Camera View,Activity Type,Start Time,End Time,Label (Primary),Appearance Block"]
    for take in (5, 7):
        for view, shown in SYNDD_VIEWS.items():
            touch(folder, *[f"A1_1/user_id_{driver}/{view}_user_id_{driver}_NoAudio_{take}.MP4"] * has_videos)
            names = f"{view}_user_id_{driver}_{take}", " "
            rows += [f"{name},{shown},,{cells},None" for name, (cells, _) in zip(names, SYNDD_SPANS, strict=True)]
    write(folder / f"labels&instructions/A1/A1/user_id_{table_of or driver}.csv", "\n".join(rows).replace(*change))


def rear_view_clips(*drivers):
    return [
        (f"Rear_view_user_id_{driver}_NoAudio_{take}.MP4", driver, *clip)
        for driver in drivers
        for take in (5, 7)
        for _, clip in SYNDD_SPANS
    ]


@pytest.mark.parametrize(
    "change",
    [
        ("Rear_view_user_id", "Rear_view_id"),
        ("Rear_view_user", "Raer_view_user"),
        ("Rear_view_user", "Dashboard_user"),
        ("Rear_view_user_id_11111", "Rear_view_user_id_11121"),
        ("_11111_", "_22222_"),
        ("_11111_7", "_11111_3"),
        (" ,Rearview", "Dashboard_user_id_11111_5,Rearview", 1),
    ],
)
def test_a_slip_in_a_syndd_filename_costs_only_a_note(tmp_path, change):
    ai_city_2024(tmp_path, "11111", change)
    ai_city_2024(tmp_path, "22222")
    dataset = read_dataset(tmp_path, DatasetSettings(view="rear_view"))
    assert summary(dataset) == rear_view_clips("11111", "22222")
    assert {note.split(",")[0][-9:] for note in dataset.notes[1:]} == {"11111.csv"}


def test_syndd_as_it_is_downloaded_in_part(tmp_path):
    ai_city_2024(tmp_path, "11111", ("_7,Rearview", "_7,Dashboard"), table_of="11117")
    ai_city_2024(tmp_path, "22222", ("0:00:12,Class 8", "0:00:12,Class 80"))
    ai_city_2024(tmp_path, "33333", ("_33333_", "_22222_"), has_videos=False)
    dataset = read_dataset(tmp_path, DatasetSettings(view="rear_view"))
    assert summary(dataset) == [*rear_view_clips("11111"), *rear_view_clips("22222")[::2]]
    assert "user_id_33333.csv" in dataset.notes[-1]


def syndd_clips(folder, *rows):
    """Each row is a view, take, start and end. Return the rear view's takes and starts, and the notes on rows."""
    touch(folder, *(f"{view}_user_id_1_NoAudio_{take}.MP4" for view in SYNDD_VIEWS for take in (5, 7)))
    lines = [f"{view}_user_id_1_{take},{start},{end},Class 1" for view, take, start, end in rows]
    write(folder / "user_id_1.csv", "\n".join(["Filename,Start Time,End Time,Label (Primary)", *lines]))
    dataset = read_dataset(folder, DatasetSettings(view="rear_view"))
    clips = [(int(name[-5]), start_s) for name, _, _, start_s, _ in summary(dataset)]
    return clips, [note.partition(".csv, ")[2] for note in dataset.notes if ".csv, " in note]


@pytest.mark.parametrize(
    ("times", "why"),
    [
        (("1:10", "2:20"), "covers"),
        (("0:10", "1:20"), "out of order"),
        (("0:22", "0:24"), "out of order"),  # The span that it falls within is not to blame.
        (("4:10", "4:20"), "out of order"),
    ],
)
def test_a_mistyped_minute_costs_syndd_only_its_row(tmp_path, times, why):
    spans = [("0:20", "0:30"), ("0:32", "0:36"), ("0:40", "0:50"), times, ("1:40", "1:55"), ("1:54", "2:30")]
    clips, [note] = syndd_clips(tmp_path, *(("Rear_view", 5, *span) for span in spans))
    assert clips == [(5, 20), (5, 32), (5, 40), (5, 100), (5, 114)]
    assert note.startswith("row 5 is left out")
    assert why in note


@pytest.mark.parametrize("takes", [(5, 7, 7, 7), (5, 5, 5, 7)])
def test_a_syndd_take_that_changes_a_row_early_or_late(tmp_path, takes):
    spans = [(10, 20), (40, 50), (11, 21), (41, 51)]
    views = {"Dashboard": (5, 5, 7, 7), "Rear_view": takes}
    rows = [(view, take, *span) for view, own in views.items() for take, span in zip(own, spans, strict=True)]
    clips, notes = syndd_clips(tmp_path, *rows)
    assert (clips, len(notes)) == ([(5, 10), (5, 40), (7, 11), (7, 41)], 1)


def test_a_syndd_table_need_not_be_sorted_by_time(tmp_path):
    clips = [(take, start) for take in (5, 7) for start in (50, 90, 70, 10, 30)]
    rows = [(view, take, start, start + 5) for view in SYNDD_VIEWS for take, start in clips]
    assert syndd_clips(tmp_path, *rows) == (clips, [])


def test_a_public_span_past_the_end_costs_only_a_note(tmp_path):
    ai_city_2024(tmp_path, "11111")
    dataset = read_dataset(tmp_path, SETTINGS)
    checked = within_recordings(
        dataset, {source.path: end_s for source, end_s in zip(dataset.sources, (9, 10.5), strict=True)}
    )
    assert [entry.start_s for entry in checked.entries] == [2, 2, 8]
    assert [note.rpartition(". ")[2] for note in checked.notes[-2:]] == ["It is left out.", "It is cut there."]


def test_100_driver(tmp_path):
    names = [f"P001_V1_S1_010010{frame}.jpg" for frame in (0, 5, 10)] + ["P001_V1_S1_01020110.jpg", "P02_V3_S1_1.jpg"]
    folders = [f"{light}/{view}/C1_Drive_Safe" for light in ("Day", "Night") for view in ("Cam1", "Cam2")]
    touch(tmp_path, *(f"{folder}/{name}" for folder in folders for name in [*names, "preview.jpg"]))
    dataset = read_dataset(tmp_path, DatasetSettings(view="cam2"))
    assert [clip[1:3] for clip in summary(dataset)] == [(who, "drive_safe") for who in ("P001", "P001", "P02")] * 2
    assert dataset.sources[0].parts == tuple(f"{tmp_path}/Day/Cam2/C1_Drive_Safe/{name}" for name in names[:3])
    assert "preview.jpg" in dataset.notes[1]
    assert len(read_dataset(tmp_path / "Night/Cam1", SETTINGS).entries) == 3


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("A1_1/user_id_11111", "A1_2/user_id_22222", "people"),
        ("Day/eating", "Night/eating", "times of day"),
        ("drinking/anna", "texting/anna", "actions"),
        ("anna/2024-03-01", "anna/2024-03-02", "days"),
        ("van-7/eat", "van-8/eat", "vehicles"),
        ("sunny/eat", "rainy/eat", "weather"),
        ("male/eat", "female/eat", "groups"),
        ("phonecall_left/anna", "reach_side/anna", "actions"),
        ("anna/cam1", "anna/cam2", "cameras"),
        ("videos/eat", "videos/talk", "kinds of file"),
    ],
)
def test_levels_that_are_not_people_and_actions_are_refused(tmp_path, first, second, kind):
    touch(tmp_path, f"{first}/a.mp4", f"{second}/a.mp4")
    with pytest.raises(InputError, match=f"which name {kind}"):
        read_dataset(tmp_path, SETTINGS)
    touch(tmp_path, "ben/radio/a.mp4")
    assert len(read_dataset(tmp_path, SETTINGS).entries) == 3


@pytest.mark.parametrize(("body", "hands", "start_s"), [(50, 80, 4), (-50, 20, 6), (25, -50, 3), (-25, -50, 5)])
def test_dmd_counts_frames_from_the_camera_that_started_first(tmp_path, body, hands, start_s):
    shifts = {"face_camera": 0, "body_camera": body, "hands_camera": hands}
    streams = {name: {"stream_properties": {"sync": {"frame_shift": shift}}} for name, shift in shifts.items()}
    intervals = [{"frame_start": 150, "frame_end": 174}, {"frame_start": 200}]
    actions = {"0": {"type": "driver_actions/drinking", "frame_intervals": intervals}}
    video(tmp_path / "gA_1_s1_rgb_body.mp4", 25)
    for root in ({"streams": streams}, {"metadata": {"streams": streams}}):
        write(tmp_path / "gA_1_s1_rgb_ann_distraction.json", json.dumps({"vcd": root | {"actions": actions}}))
        dataset = read_dataset(tmp_path, SETTINGS)
        assert [clip[3:] for clip in summary(dataset)] == [(start_s, start_s + 1)]
        assert "is left out" in dataset.notes[1]


@pytest.mark.parametrize("root_key", ["openlabel", "vcd"])
def test_dmd(tmp_path, root_key):
    def action(name, *intervals):
        return {"type": name, "frame_intervals": [{"frame_start": a, "frame_end": b} for a, b in intervals]}

    actions = [
        action("driver_actions/safe_drive", (0, 34), (60, 109)),
        action("driver_actions/drinking", (35, 59)),
        action("driver_actions/unclassified", (110, 120)),
        action("gaze_on_road/looking_road", (0, 99)),
    ]
    streams = {"body_camera": {"stream_properties": {"sync": {"frame_shift": 10}}}}
    start = tmp_path / "gA/1/s1/gA_1_s1_2019-03-08T09;31;15+01;00_rgb"
    video(start.with_name(f"{start.name}_body.mp4"), 25)
    annotation = start.with_name(f"{start.name}_ann_distraction.json")
    write(annotation, json.dumps({root_key: {"streams": streams, "actions": dict(enumerate(actions))}}))
    assert [clip[1:] for clip in summary(read_dataset(tmp_path, SETTINGS))] == [
        ("gA_1", "safe_drive", 0, 1),
        ("gA_1", "drinking", 1, 2),
        ("gA_1", "safe_drive", 2, 4),
    ]
    write(annotation, json.dumps({root_key: {"actions": {}}}))
    assert "'streams' is missing" in read_dataset(tmp_path, SETTINGS).problems[0]


@pytest.mark.parametrize(
    "takes",
    [
        [[f"03{count:04}" for count in range(195, 215)]],
        [[f"03020{frame}" for frame in range(1, 130, 3)]],
        [[f"{take}{frame}" for frame in range(0, 130, 4)] for take in ("0305010", "03050420")],
    ],
)
def test_100_driver_numbers_its_frames_in_several_ways(tmp_path, takes):
    names = [[f"P004_V2_S1_{number}.jpg" for number in take] for take in takes]
    touch(tmp_path / "Day/Cam3/C2_Sleep", *(name for take in names for name in take))
    assert [
        [part.rpartition("/")[2] for part in each.parts] for each in read_dataset(tmp_path, SETTINGS).sources
    ] == names


def test_syndd_keeps_to_the_videos_beside_its_tables(tmp_path):
    name = "user_id_11111/Dashboard_user_id_11111_NoAudio_5.MP4"
    touch(tmp_path, f"cropped/{name}", f"raw/{name}", f"small/{name}")
    rows = "Filename,Start Time,End Time,Label (Primary)\nDashboard_user_id_11111_5,0:00:02,0:00:06,Class 1\n"
    write(tmp_path / "raw/user_id_11111/user_id_11111.csv", rows)
    dataset = read_dataset(tmp_path, SETTINGS)
    assert dataset.entries[0].listed_path == f"raw/{name}"
    assert f"small/{name}" in dataset.notes[1]


def test_performers_may_have_numbers_that_look_like_months(tmp_path):
    touch(tmp_path, "202401/eat/a.mp4", "202402/eat/a.mp4")
    assert read_dataset(tmp_path, SETTINGS).performers == ["202401", "202402"]


@pytest.mark.parametrize("participant", ["11", "3"])
def test_a_mistyped_participant_makes_no_driver_and_moves_no_fold(drive_and_act, participant):
    path = drive_and_act / "activities_3s/kinect_color/midlevel.chunks_90.split_0.test.csv"
    rows = '1,vp1/run1.kinect_color,8,0,15,"eat,0\n' + f"{participant},vp1/run1.kinect_color,9,15,30,eat,0\n"
    write(path, path.read_text() + rows)
    dataset = read_dataset(drive_and_act, SETTINGS)
    assert [(e.performer, e.fold) for e in dataset.entries] == [("1", "0"), ("1", "0"), ("2", "1"), ("3", None)]
    assert "row 4 is left out" in dataset.notes[1]


@pytest.mark.parametrize("change", [(",Class 1", ',"Class 1'), ("Class 1,None", "Class 1,Hat,Sunglasses")])
def test_a_stray_quote_or_cell_moves_no_other_syndd_row(tmp_path, change):
    ai_city_2024(tmp_path, "11111", change)
    assert summary(read_dataset(tmp_path, DatasetSettings(view="rear_view"))) == rear_view_clips("11111")


def test_a_slip_costs_dmd_no_other_action_or_session(tmp_path):
    streams = {"body_camera": {"stream_properties": {"sync": {"frame_shift": 0}}}}
    drinking = {"type": "driver_actions/drinking", "frame_intervals": [None, {"frame_start": 0, "frame_end": 24}]}
    actions = {"actions": {"0": {"name": ""}, "1": drinking}}
    for driver, own in enumerate([actions, {}, actions]):
        document = {"openlabel": {"streams": streams, **own}}
        write(tmp_path / f"gA_{driver}_s1_rgb_ann_distraction.json", json.dumps(document))
    assert len(read_dataset(tmp_path, SETTINGS).problems) == 3
    for driver in (0, 1):
        video(tmp_path / f"gA_{driver}_s1_rgb_body.mp4", 25)
    dataset = read_dataset(tmp_path, SETTINGS)
    assert [clip[1:] for clip in summary(dataset)] == [("gA_0", "drinking", 0, 1)]
    assert sum("is left out" in note for note in dataset.notes) == 4
