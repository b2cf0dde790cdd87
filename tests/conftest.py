import math
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from ddray.offline import silence_libraries
from tests.needs import missing

silence_libraries()  # before any test imports them


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a cluster, a store or a module's fixtures follow each other in one of xdist's processes."""
    for item in items:
        shared = [name for name in ("cluster", "without_ray") if name in item.fixturenames]
        item.add_marker(pytest.mark.xdist_group(shared[0] if shared else item.path.stem))
    items.sort(key=lambda item: ("cluster" not in item.fixturenames, "without_ray" not in item.fixturenames))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which cannot be redistributed."""
    folder = os.environ.get("DDRAY_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        missing("DDRAY_TEST_DATA does not name the folder of real recordings")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def ddray_home(tmp_path_factory):
    """Keeps tests away from the user's own store, runs, cluster and cloud account."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DDRAY_HOME", str(home))
        patch.setenv("RAY_AUTH_TOKEN_PATH", str(home / "auth_token"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.delenv("RAY_ADDRESS", raising=False)
        yield home


@pytest.fixture(scope="session")
def _session_cluster(ddray_home):
    from ddray.runtime.cluster import Cluster
    from ddray.settings import ClusterSettings

    shared = Cluster(ClusterSettings(workers=2, dashboard=False))
    yield shared
    shared.close()


@pytest.fixture
def cluster(_session_cluster):
    """A two-CPU Ray cluster that the API finds running, so that each test need not start one."""
    _session_cluster.start()
    return _session_cluster


@pytest.fixture
def no_cluster(_session_cluster):
    """For tests that connect to a cluster of their own, or show that none is needed."""
    _session_cluster.close()


@pytest.fixture
def without_ray(no_cluster, monkeypatch):
    """Works as a small job does, and fits in this process. For tests whose time would go on starting workers."""
    from ddray.evaluation.study import Study
    from ddray.runtime import job

    monkeypatch.setattr(job, "MOST_TASKS_WITHOUT_RAY", math.inf)
    monkeypatch.setattr(
        Study, "run_fits", lambda study, stages, _: [study.data.run(fit) for _, fits in stages for fit in fits]
    )


@pytest.fixture
def in_this_process(without_ray, monkeypatch):
    """Decodes here too, for tests of many small jobs. Returns the path of each chunk that is decoded."""
    from ddray.extractors import plan
    from ddray.runtime import job
    from ddray.runtime.stage import attempt

    decoded, decode = [], plan.decode_sampled
    monkeypatch.setattr(job.Job, "expect", lambda *_: None)
    monkeypatch.setattr(
        job.Job, "_outcomes", lambda _, stage, items: (attempt(stage.work, *each) for each in enumerate(items))
    )
    monkeypatch.setattr(
        plan, "decode_sampled", lambda source, *rest: decoded.append(source.path) or decode(source, *rest)
    )
    return decoded


@pytest.fixture(scope="session")
def drawn_clips(tmp_path_factory):
    """Four drawn drivers doing three actions, as a folder with a manifest. Copy it to change it."""
    from ddray.demo import write_demo_dataset

    folder = tmp_path_factory.mktemp("drawn")
    write_demo_dataset(str(folder), drivers=4, actions=("safe_driving", "phone", "dashboard"))
    return folder


@pytest.fixture(scope="session")
def _gpu_process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process


@pytest.fixture
def gpu_worker(_gpu_process, monkeypatch):
    """Networks for a GPU go to a GPU worker's code, on JAX and the CPU. Keras has one backend in a process."""
    from tests.gpu_worker import ask

    monkeypatch.setattr("ddray.extractors.gpu.ask_parent", lambda request: _gpu_process.submit(ask, request).result())
