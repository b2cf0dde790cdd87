import pytest

from tests.extractors.in_process import Worker


@pytest.fixture(scope="session")
def worker(tmp_path_factory):
    """Extracts pose and motion with the default settings."""
    return Worker(tmp_path_factory.mktemp("store"))
