import logging

from ddray.pipeline.stage import Stage, run_stage


def test_a_workers_warning_reaches_the_user(cluster, caplog):
    def double(number):
        if number == 2:
            logging.getLogger("ddray.video").warning("%d frames were skipped", number)
        return 2 * number

    results = dict(run_stage(cluster, Stage("Doubling", "numbers", lambda _: double), [1, 2, 3]))
    assert results == {1: 2, 2: 4, 3: 6}
    assert "2 frames were skipped" in caplog.messages
