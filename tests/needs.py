"""What a test does when this machine lacks something."""

import os
import shutil

import pytest


def missing(reason):
    """Skip the test. With CI=true fail it, since a skip there would hide that it never runs."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"{reason} (CI is set, so the test is not skipped)", pytrace=False)
    pytest.skip(reason)


def need_programs(*names):
    if absent := [name for name in names if not shutil.which(name)]:
        missing(f"not on PATH: {', '.join(absent)}. See docs/development.md")
