"""Each form of data set reaches the same descriptors as the plain clip."""

import json

import numpy as np
import pytest

from ddray.datasets.forms import read_inputs
from ddray.demo.dataset import draw_frames
from ddray.errors import VideoError
from ddray.settings import DatasetSettings
from ddray.skeleton import Joint
from tests.datasets.listed_files import write
from tests.extractors.in_process import Worker, described, joints, phog_similarity, pose_distance
from tests.videos import make_images, make_video

FPS = 10
DRIVE = list(draw_frames(0, [("dashboard", 1), ("phone", 1)], FPS))
"""Every layout below labels the second of its two seconds."""


def state_farm(folder):
    make_images(folder / "imgs/train/c2", DRIVE[:9:-1], suffix=".jpg")
    rows = "".join(f"p1,c2,{number}.jpg\n" for number in range(10, 0, -1))
    write(folder / "driver_imgs_list.csv", "subject,classname,img\n" + rows)


def drive_and_act(folder):
    make_video(folder / "kinect_color/vp1/run1.kinect_color.mp4", DRIVE, FPS)
    header = "participant_id,file_id,annotation_id,frame_start,frame_end,activity,chunk_id\n"
    labels = folder / "activities_3s/kinect_color/midlevel.chunks_90.split_0.test.csv"
    write(labels, header + "1,vp1/run1.kinect_color,7,10,20,talking_on_phone,0\n")


def syndd(folder):
    make_video(folder / "A1/u1/Dashboard_user_id_1_NoAudio_5.MP4", DRIVE, FPS)
    header = "User ID,Filename,Camera View,Activity Type,Start Time,End Time,Label (Primary),Appearance Block\n"
    write(folder / "A1/u1/user_id_1.csv", header + "1,Dashboard_User_id_1_5,Dashboard,,0:00:01,0:00:02,Class 2,None\n")


def dmd(folder):
    start = "gA/1/s1/gA_1_s1_2019-03-08T09;31;15+01;00_rgb"
    make_video(folder / f"{start}_body.mp4", DRIVE, FPS)
    streams = {"body_camera": {"stream_properties": {"sync": {"frame_shift": 5}}}}
    action = {"type": "driver_actions/phonecall_right", "frame_intervals": [{"frame_start": 15, "frame_end": 24}]}
    annotation = {"openlabel": {"streams": streams, "actions": {"0": action}}}
    write(folder / f"{start}_ann_distraction.json", json.dumps(annotation))


def manifest(folder):
    make_video(folder / "v/a.mp4", DRIVE, FPS)
    write(folder / "manifest.csv", "\ufeffDrives\r\nPath;Start (s);End (s)\r\nv\\a.mp4;0:01;2,0\r\n")


@pytest.mark.parametrize("lay_out", [state_farm, drive_and_act, syndd, dmd, manifest])
def test_a_layout_gives_the_features_of_the_labelled_second(worker, tmp_path, lay_out):
    plain = worker.excerpt(make_video(tmp_path / "plain.mp4", DRIVE[10:], FPS).path)
    lay_out(tmp_path / "data")
    excerpt = worker.excerpt(tmp_path / "data", dataset={"frame_rate": FPS})
    assert described(excerpt)["adf"].shape == described(plain)["adf"].shape
    assert pose_distance(excerpt, plain) < 0.015
    assert phog_similarity(excerpt, plain) > 0.98


@pytest.mark.parametrize("given", ["json", "manifest.csv"])
def test_openpose_files_give_the_descriptors_of_their_video(worker, tmp_path, given):
    plain = worker.excerpt(make_video(tmp_path / "plain.mp4", DRIVE[10:], FPS).path)
    for number, keypoints in enumerate(plain.samples["pose"].values):
        content = json.dumps({"people": [{"pose_keypoints_2d": keypoints.ravel().tolist()}]})
        write(tmp_path / f"json/a.b_{number:012}_keypoints.json", content)
    write(tmp_path / "manifest.csv", "path\njson/a.b\n")
    clip = described(worker.excerpt(tmp_path / given, dataset={"frame_rate": FPS, "frame_size": plain.frame_size}))
    assert "phog" not in clip
    for name in "adf", "joints", "adf-key-10", "fusion-trajectory":
        np.testing.assert_allclose(clip[name], described(plain)[name], atol=1e-5)


def test_files_that_openpose_wrote_give_descriptors(worker, real_data):
    videos = worker.excerpts(real_data / "openpose-output/body25/json")
    assert len(videos) == 3
    for excerpt in videos.values():
        assert np.isfinite(joints(excerpt)[:, Joint.NECK]).all()
        assert np.isfinite(described(excerpt)["adf"]).all()


def test_a_folder_of_openposes_inputs_and_outputs_as_it_is(worker, real_data, tmp_path):
    folder = real_data / "openpose-output"
    dataset = read_inputs(folder, DatasetSettings())
    assert [source.kind for source in dataset.sources] == ["video"] * 3 + ["openpose"]
    assert "A video is read in place of" in dataset.notes[0]
    with pytest.raises(VideoError, match=r"camera\.driver_region.*dataset\.frame_size"):
        worker.excerpt(folder / "coco18")
    assert "adf" in described(Worker(tmp_path, pose={"driver": "most_confident"}).excerpt(folder / "coco18"))
