"""Where ddray keeps what it is given no place for."""

import os

from ddray import storage


def home() -> str:
    """Return the folder of the default store and runs. A Ray job's working directory would not outlast it."""
    return storage.absolute(os.environ.get("DDRAY_HOME") or "~/ddray")


def default_store() -> str:
    return storage.join(home(), "store")
