import os
from pathlib import Path

import pytest

import ddray  # noqa: F401  Sets the libraries' telemetry switches before any test imports them.


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which cannot be redistributed."""
    folder = os.environ.get("DDRAY_TEST_DATA")
    if not folder:
        pytest.skip("DDRAY_TEST_DATA does not name the folder of real recordings")
    return Path(folder).resolve()
