from collections import defaultdict

import numpy as np
import pytest

from ddray.datasets.forms import read_inputs
from ddray.demo.dataset import draw_frames
from ddray.detection.lenses import road_facing
from ddray.extractors.inventory import take_inventory
from ddray.runtime.job import run_job
from ddray.settings import make_settings
from tests.roads import road_frames
from tests.videos import make_video

FPS = 4


def skipped(folder, store, **settings):
    """Each folder of files with one ending is a camera."""

    def work(job):
        inventory = take_inventory(job, read_inputs(folder, job.settings.dataset), [])
        cameras = defaultdict(list)
        for entry in inventory.dataset.entries:
            name = entry.name.split("/")[0] + entry.name.partition("_")[2].removesuffix(".mp4")
            cameras[name].append(inventory.recordings[entry.source.path])
        return road_facing(job, inventory, cameras)

    return run_job(make_settings({"store": str(store), **settings}), work)


def write_cameras(folder, cameras):
    for camera, files in cameras.items():
        for number, frames in enumerate(files):
            name, _, lens = camera.partition("_")
            make_video(folder / name / f"{number}_{lens}.mp4", frames, FPS)


def road(**changes):
    return road_frames(5, FPS, **changes)


def cabin(action):
    return draw_frames(0, [(action, 5)], FPS)


def behind_a_window(width):
    for inside, outside in zip(cabin(None), road(), strict=True):
        inside[100:, :width] = outside[100:, :width]
        yield inside


def test_only_a_passing_landscape_without_a_driver_is_a_road(tmp_path, without_ray):
    noise = np.random.default_rng(0)
    write_cameras(
        tmp_path / "vans",
        {
            "road": [road()],
            "pedestrian": [road(pedestrian_until_s=1)],
            "stops": [road(), road(speed=0), road(seed=1), road(seed=2)],
            "parked": [road(speed=0)],
            "driver": [cabin("drinking")],
            "empty": [cabin(None)],
            "window": [behind_a_window(100)],
            "flicker": [((each * noise.uniform(0.5, 1)).astype(np.uint8) for each in cabin(None))],
            "dark": [(each // 8 + noise.integers(12, size=each.shape, dtype=np.uint8) for each in road())],
            "mixed": [road(), road(seed=1), road(seed=2), road(seed=3), cabin("safe_driving")],
            "short": [road_frames(2, FPS)],
        },
    )
    assert skipped(tmp_path / "vans", tmp_path / "store") == {"road", "pedestrian", "stops"}
    assert skipped(tmp_path / "vans", tmp_path / "store", detect={"check_seat": False}) == set()


def test_a_name_lowers_the_bar_beside_a_cabin_lens(tmp_path, without_ray):
    cameras = {name: [behind_a_window(100)] for name in ("both_F", "both_I", "alone_F")}
    write_cameras(tmp_path / "vans", {**cameras, "both_R": [cabin(None)]})
    assert skipped(tmp_path / "vans", tmp_path / "store") == {"bothF"}


def test_one_clip_needs_no_ray(tmp_path, no_cluster, monkeypatch):
    monkeypatch.setattr("ddray.runtime.cluster.Cluster.require_worker", lambda *_: pytest.fail("Ray was started"))
    write_cameras(tmp_path / "vans", {"road": [road_frames(30, FPS)]})
    assert skipped(tmp_path / "vans", tmp_path / "store") == {"road"}


@pytest.mark.slow
def test_cameras_are_looked_at_on_a_cluster(tmp_path, cluster, monkeypatch):
    monkeypatch.setattr("ddray.runtime.job.MOST_TASKS_WITHOUT_RAY", 0)
    write_cameras(tmp_path / "vans", {"road": [road(), road(seed=1)], "driver": [cabin("drinking")]})
    assert skipped(tmp_path / "vans", tmp_path / "store") == {"road"}


def test_keypoint_files_are_never_a_road(tmp_path, without_ray):
    (tmp_path / "vans" / "van").mkdir(parents=True)
    for number in range(0, 300, 10):
        (tmp_path / "vans" / "van" / f"a_{number:012}_keypoints.json").write_text('{"people": []}')
    assert skipped(tmp_path / "vans", tmp_path / "store") == set()


def test_real_cabins_are_no_roads(tmp_path, without_ray, real_data):
    assert skipped(real_data / "real-video", tmp_path / "store") == set()
