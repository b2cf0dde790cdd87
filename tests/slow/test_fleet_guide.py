"""docs/fleet.md, run as it is written."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

GUIDE = (Path(__file__).parents[2] / "docs/fleet.md").read_text()


def test_the_guide_leads_from_a_folder_of_vans_to_a_ranking(no_cluster, real_data, tmp_path):
    names = re.findall(r"^vans/\S+", GUIDE, re.MULTILINE)
    for name, clip in zip(
        names, ["p012/phone_right.mp4", "p012/safe_driving.mp4", "p024/safe_driving.mp4"], strict=True
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).symlink_to(real_data / "cabin" / clip)
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": programs, "DDRAY_HOME": str(tmp_path / "home")}

    def run(block):
        done = subprocess.run(["bash", "-ec", block], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def ranking(text):
        return [(row["performer"], float(row["weighted_events"])) for row in csv.DictReader(text.splitlines())]

    roster, night, read, settings, erase = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)
    run(roster + night)
    assert ranking(run(read)) == [("Ann", 2), ("Bo", 0)]
    (tmp_path / names[0]).unlink()
    run(night + settings)
    assert ranking(run(read)) == [("Ann", 2), ("Bo", 0)]
    assert "model" not in (tmp_path / "events/events.csv").read_text().splitlines()[0]
    run(erase + night)
    assert ranking(run(read)) == [("Ann", 2)]
