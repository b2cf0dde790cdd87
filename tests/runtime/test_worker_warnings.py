import logging

from ddray.runtime.job import run_job
from ddray.runtime.stage import Stage
from ddray.settings import Settings


def test_a_workers_warning_reaches_the_user(cluster, caplog):
    def double(number):
        if number == 2:
            logging.getLogger("ddray.video").warning("%d frames were skipped", number)
        return 2 * number

    stage = Stage("Doubling", "number", double, (int, int))
    assert run_job(Settings(), lambda job: dict(job.map(stage, [1, 2, 3]))) == {1: 2, 2: 4, 3: 6}
    assert "2 frames were skipped" in caplog.messages
