"""Faults in jobs that are too small for a cluster."""

import os
import signal

import psutil
import pytest

from ddray.runtime.stage import TRIES
from tests.commands import run_ddray
from tests.saved_formats import MODELS
from tests.slow.faults import finish, started

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_cluster")]

GAVE_UP = f"in each of {TRIES} tries"


@pytest.fixture
def predict(drawn_clips, tmp_path):
    clip = min(drawn_clips.rglob("*.mp4"))
    return ["predict", MODELS / "phog-rf", clip, "--store", tmp_path / "store", "--out", tmp_path / "out.csv"]


@pytest.mark.parametrize("fault", ["crash", "hold"])
def test_one_clip_that_crashes_or_hangs_its_decoder_is_listed_as_failed(faults, predict, tmp_path, fault):
    (config := tmp_path / "job.yaml").write_text("cluster: {stall_s: 1}")
    getattr(faults, fault)("decode")
    stderr = run_ddray(*predict, "--config", config, env=faults.environment, expect=3).stderr
    assert GAVE_UP in stderr
    assert "Ray" not in stderr
    assert len(faults.paths("decode")) == TRIES


def test_check_names_only_the_video_that_crashes_its_reader(faults, drawn_clips, tmp_path):
    name = sorted(drawn_clips.rglob("*.mp4"))[4].relative_to(drawn_clips).as_posix()
    faults.crash("probe", name)
    result = run_ddray("check", drawn_clips, "--store", tmp_path, "--format", "json", env=faults.environment, expect=2)
    assert result.stdout.count(GAVE_UP) == 1
    assert f"{name}: its worker crashed" in result.stdout


def test_a_killed_decoder_is_replaced(faults, predict, tmp_path):
    hold = faults.hold("decode")
    with started(*predict, env=faults.environment) as job:
        hold.wait(job)[0].kill()
        hold.release()
        finish(job)
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 2


def test_an_interrupted_command_ends_its_decoder(faults, predict):
    hold = faults.hold("decode")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
    with started(*predict, env=faults.environment) as job:
        signal.signal(signal.SIGINT, before)
        (decoder,) = hold.wait(job)
        os.kill(job.pid, signal.SIGINT)
        finish(job, expect=130)
    assert not psutil.pid_exists(decoder.pid)
