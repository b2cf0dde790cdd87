"""`ddray eval` as a Ray job."""

from ddray.cli.app import run_as_job
from ddray.cli.commands import full_eval

if __name__ == "__main__":
    run_as_job(full_eval)
