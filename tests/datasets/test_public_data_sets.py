import json

import pytest

from ddray.datasets.forms import read_dataset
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
    missing, unknown = read_dataset(listing, SETTINGS).problems
    assert '"img_3.jpg" not found' in missing
    assert '"c10"' in unknown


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
