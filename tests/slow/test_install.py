import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(no_cluster, demo_store, tmp_path, origin):
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, CHECKOUT)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{CHECKOUT.as_uri()}"
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    python = venv / "bin" / "python"
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package)
    # The dependencies, gigabytes of them, are borrowed. A plain path does not bring the editable checkout with it.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import ddray; print(ddray.__file__)", cwd=tmp_path).startswith(str(venv))

    report = run(venv / "bin" / "ddray", "demo", cwd=tmp_path)
    assert "The data is synthetic" in report
    assert all(name in report for name in ("adf-key-lstm", "adf-key-svm", "phog-rf"))
    run(venv / "bin" / "ddray", "report", "--format", "html", cwd=tmp_path)
