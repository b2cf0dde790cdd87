"""How `make install` chooses its Python. pip, pyenv and uv are stand-ins, so nothing is downloaded."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.needs import need_programs

ROOT = Path(__file__).parents[1]
FAILS = "exit 127"
PYTHON = f"""
case "$2" in
    venv) rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; echo "$0" > "$4/made-by" ;;
    pip) echo "$@" > "$HOME/pip-arguments" ;;
    *) exec "{sys.executable}" "$@" ;;
esac"""


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def make(tmp_path):
    """Runs `make install` in a clone, on a machine whose python3, python3.14 and uv all fail."""
    need_programs("make")
    for name in ("Makefile", "scripts/install", ".python-version", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    for name in ("python3", "python3.14", "uv"):
        program(tmp_path / "shims" / name, FAILS)
    for name in ("cat", "cp", "dirname", "ls", "make", "mkdir", "mktemp", "rm", "sleep", "touch", "tr"):
        (tmp_path / "shims" / name).symlink_to(shutil.which(name))
    environment = {"HOME": str(tmp_path), "PATH": f"{tmp_path}/shims:{tmp_path}/bin"}
    return lambda *arguments: subprocess.run(
        ["make", "install", *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
    )


@pytest.mark.parametrize("place", ["bin/python3.14", "bin/python3", ".pyenv/versions/3.14.2/bin/python3.14"])
def test_a_working_python_is_found_behind_a_failing_shim_and_replaces_an_old_environment(make, tmp_path, place):
    python = program(tmp_path / place, PYTHON)
    program(tmp_path / ".venv/bin/python", FAILS)
    (tmp_path / ".venv/.ready").touch()
    assert make().returncode == 0
    assert (tmp_path / ".venv/made-by").read_text() == f"{python}\n"
    assert "--only-binary :all: --constraint constraints.txt" in (tmp_path / "pip-arguments").read_text()
    assert "Installing" not in make().stdout
    (tmp_path / ".venv/bin/python").unlink()
    assert "Installing" in make().stdout


def test_a_named_python_comes_first_and_must_fit(make, tmp_path):
    program(tmp_path / "bin/python3.14", PYTHON)
    assert "PYTHON=python3 cannot be used" in make("PYTHON=python3").stderr
    named = program(tmp_path / "own/python", PYTHON)
    assert make(f"PYTHON={named}").returncode == 0
    assert (tmp_path / ".venv/made-by").read_text() == f"{named}\n"


def test_uv_supplies_a_missing_python(make, tmp_path):
    python = program(tmp_path / "managed/python", PYTHON)
    uv = f'case "$2" in install) touch fetched ;; find) [ -e fetched ] && echo "{python}" ;; esac'
    program(tmp_path / "shims/uv", uv)
    assert make().returncode == 0
    assert (tmp_path / ".venv/made-by").read_text() == f"{python}\n"


def test_a_python_of_another_version_is_refused_with_the_ways_to_get_the_right_one(make, tmp_path):
    program(tmp_path / "bin/python3", PYTHON)
    (tmp_path / ".python-version").write_text("3.1\n")
    result = make()
    assert result.returncode != 0
    assert "pyenv install 3.1\n" in result.stderr
    assert not (tmp_path / ".venv").exists()


def test_a_folder_of_the_users_is_never_emptied(make, tmp_path):
    program(tmp_path / "bin/python3.14", PYTHON)
    kept = program(tmp_path / "own/bin/python", FAILS)
    assert "name another VENV" in make("VENV=own").stderr
    assert FAILS in kept.read_text()
