import re
import shutil
import tomllib
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from ray._private.runtime_env.packaging import create_package
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.runtime_env import RuntimeEnv

from ddray.models.experiment import EXPERIMENTS
from ddray.settings import make_settings, read_config

ROOT = Path(__file__).parents[2]
CONFIGURATIONS = sorted(path for path in ROOT.glob("jobs/*.yaml") if path.stem != "runtime_env")


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


@pytest.mark.parametrize("path", [*CONFIGURATIONS, ROOT / "cluster/rayjob.yaml"], ids=lambda path: path.name)
def test_configurations_are_valid_and_entry_points_exist(path):
    if path in CONFIGURATIONS:
        assert make_settings(read_config(path)).model_fields_set
    for module in re.findall(r"python -m (\S+)", path.read_text()):
        assert find_spec(module), module
    for name in re.findall(r"--config (?:/opt/ddray/)?(\S+)", path.read_text()):
        assert ROOT / name in CONFIGURATIONS


def test_paper_yaml_names_the_papers_eleven_experiments():
    names = make_settings(load("jobs/paper.yaml")).evaluation.experiments
    assert (len(names), set(names)) == (11, set(EXPERIMENTS) - {"fusion"})


def test_the_runtime_environment_uploads_code_and_no_footage(tmp_path):
    environment, checkout = RuntimeEnv(**load("jobs/runtime_env.yaml")), tmp_path / "checkout"
    shutil.copytree(ROOT / "jobs", checkout / "jobs")
    for name in ("ddray/jobs/train.py", "ddray/__pycache__/a.pyc", "drives/a.mp4", ".env"):
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text("content")
    create_package(str(checkout), tmp_path / "upload.zip", include_gitignore=True, excludes=environment["excludes"])
    with zipfile.ZipFile(tmp_path / "upload.zip") as upload:
        names = set(upload.namelist())
    assert names == {"ddray/jobs/train.py", *(f"jobs/{path.name}" for path in ROOT.glob("jobs/*"))}


def test_the_launcher_file_is_valid_and_opens_no_port():
    config = prepare_config(load("cluster/aws.yaml"))
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert config["head_setup_commands"] == config["worker_setup_commands"] == []
    nodes, asked = config["available_node_types"], make_settings(load("jobs/gpu.yaml")).cluster
    assert all(node["node_config"]["SecurityGroupIds"] for node in nodes.values())
    assert "GPU" not in nodes[config["head_node_type"]]["resources"]
    assert asked.gpu_workers == nodes["gpu"]["max_workers"] * nodes["gpu"]["resources"]["GPU"]
    # The head's CPU decides the precision, and the sizing table assumes bf16. These families have it.
    types = [node["node_config"]["InstanceType"] for node in nodes.values() if node["resources"]["CPU"]]
    assert all(re.match(r"[mcr]7[ia]\.", each) for each in types)


def test_the_rayjob_is_private_and_fits_the_image():
    cluster = load("cluster/rayjob.yaml")["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert (cluster["headGroupSpec"]["serviceType"], cluster["headGroupSpec"]["enableIngress"]) == ("ClusterIP", False)
    assert f"ray=={cluster['rayVersion']}" in (ROOT / "constraints.txt").read_text().split()


def test_the_image_and_the_package_ask_for_the_same_python_as_make():
    version = (ROOT / ".python-version").read_text().strip()
    assert f"FROM python:{version}-slim\n" in (ROOT / "cluster/Dockerfile").read_text()
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"] == f">={version}"


def test_the_image_copies_only_the_project():
    lines = re.findall(r"^COPY (.+) \S+$", (ROOT / "cluster/Dockerfile").read_text(), re.MULTILINE)
    copied = set(" ".join(lines).split())
    assert copied == {"pyproject.toml", "constraints.txt", "README.md", "ddray", "jobs"}
    assert all((ROOT / name).exists() for name in copied)
