"""ddray as pip installs it for a user: with no constraints, so with the newest libraries that it allows."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Shared, since the libraries take gigabytes."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_with_the_newest_libraries_outside_the_checkout(no_cluster, demo_store, venv, tmp_path, origin):
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, CHECKOUT)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{CHECKOUT.as_uri()}"
    python = venv / "bin" / "python"
    run(python, "-m", "pip", "uninstall", "--yes", "ddray", cwd=tmp_path)
    run(python, "-m", "pip", "install", "--only-binary", ":all:", "--no-compile", package, cwd=tmp_path)
    print(run(python, "-m", "pip", "freeze", cwd=tmp_path))  # On a failure, to compare with constraints.txt.
    assert run(python, "-c", "import ddray; print(ddray.__file__)", cwd=tmp_path).startswith(str(venv))

    report = run(venv / "bin" / "ddray", "demo", cwd=tmp_path)
    assert "The data is synthetic" in report
    assert all(name in report for name in ("adf-key-lstm", "adf-key-svm", "phog-rf"))
    run(venv / "bin" / "ddray", "report", "--format", "html", cwd=tmp_path)
