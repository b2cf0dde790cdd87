import logging

from ddray.runtime.progress import Pace, progress


def test_the_time_left_ignores_a_slow_start_and_waits_for_evidence():
    now = [0.0]
    pace = Pace(241, is_steady=True, clock=lambda: now[0])
    now[0] = 29
    pace.advance(1)
    assert str(pace) == "0:00:29 taken"
    now[0] += 20
    pace.advance(20)
    assert str(pace) == "0:03:40 left"


def test_one_item_is_singular(caplog):
    with caplog.at_level(logging.INFO, "ddray"), progress("Reading", 1, "file"):
        assert caplog.messages == ["Reading: 1 file"]
