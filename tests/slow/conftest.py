import pytest

from tests.commands import run_ddray
from tests.slow.faults import CHEAP, Faults, predictions


@pytest.fixture(scope="session")
def _session_faults(tmp_path_factory):
    return Faults(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def faults(_session_faults):
    _session_faults.forget()  # A job that ran without this fixture has left its events too.
    yield _session_faults
    _session_faults.forget()


@pytest.fixture(scope="session")
def no_dashboard(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "job.yaml"
    config.write_text("cluster: {dashboard: false, workers: 2}")
    return ["--config", config]


@pytest.fixture(scope="session")
def undisturbed(drawn_clips, no_dashboard, tmp_path_factory):
    """The predictions that every disturbed evaluation of the drawn clips must end with."""
    folder = tmp_path_factory.mktemp("undisturbed")
    run_ddray("eval", drawn_clips, *CHEAP, *no_dashboard, "--store", folder / "store", "--out", folder / "run")
    return predictions(folder / "run")


@pytest.fixture
def demo_store(ddray_home):
    """The default store, in which the demo finds work for each stage but need not do all of it again."""
    store = ddray_home / "store"
    for pattern in ("pose/*/*.parquet", "clips/*.parquet", "fits/*/[0-9a-f]*.npz"):
        for path in sorted(store.glob(pattern))[:1]:
            path.unlink()
    return store
