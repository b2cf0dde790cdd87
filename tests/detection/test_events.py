from itertools import groupby, pairwise, product

import numpy as np
import pytest

from ddray.detection.events import Event, Windows
from ddray.detection.labels import normal_labels
from ddray.detection.rules import segment_events
from ddray.detection.scores import score_events
from ddray.detection.smoothing import best_path, blended, reweighted, share_weights, window_events
from ddray.errors import InputError
from ddray.settings import DetectSettings, Rule

LABELS = ["safe", "phone", "eat"]
SAFE, PHONE, EAT, FLAT, EMPTY = (0.9, 0.05, 0.05), (0.05, 0.9, 0.05), (0.05, 0.05, 0.9), (0.34, 0.33, 0.33), (0, 0, 0)


def events_of(script, step_s=0.5, **settings):
    rows = np.array([row for row, duration_s in script for _ in range(round(duration_s / step_s))], float)
    edges_s = np.arange(len(rows) + 1) * step_s
    events = window_events(Windows(edges_s[:-1], edges_s[1:], rows), LABELS, DetectSettings(**settings))
    return [(event.action, event.end_s) for event in events]


@pytest.mark.parametrize("step_s", [0.125, 0.5])
def test_a_flicker_goes_and_three_seconds_stay_at_any_step(step_s):
    script = [(SAFE, 5), (EAT, 0.5), (SAFE, 4.5), (PHONE, 3), (SAFE, 5)]
    assert events_of(script, step_s) == [("safe", 10), ("phone", 13), ("safe", 18)]
    assert events_of(script, step_s, smoothing_s=3) == [("safe", 18)]
    assert len(events_of(script, step_s, smoothing_s=0, min_duration_s=0)) == 5


def test_doubt_and_absence_are_not_normal_driving():
    assert events_of([(SAFE, 5), (FLAT, 6), (SAFE, 5)]) == [("safe", 5), ("uncertain", 11), ("safe", 16)]
    absent = [(SAFE, 20), (EMPTY, 1), (SAFE, 20)]
    assert events_of(absent, smoothing_s=9, min_duration_s=9) == [("safe", 20), ("no_driver", 21), ("safe", 41)]
    assert events_of([(PHONE, 2), (EMPTY, 0.5), (PHONE, 2)]) == [("phone", 4.5)]
    assert events_of([(EMPTY, 2), (PHONE, 0.5), (EMPTY, 2)])[1] == ("uncertain", 2.5)
    assert events_of([(EMPTY, 0.5)]) == [("no_driver", 0.5)]
    assert events_of([(PHONE, 0.5)]) == [("phone", 0.5)]


@pytest.mark.parametrize("seed", range(15))
def test_the_best_path_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    edges_s, evidence = np.cumsum([0, *random.choice([0.1, 0.5, 1], 6)]), random.normal(size=(6, 3))
    cost, least_s = random.uniform(0.01, 1), random.choice([0, 0.75, 1.25, 9])

    def worth(states):
        stops = np.cumsum([0, *(len(list(run)) for _, run in groupby(states))])
        is_allowed = len(stops) == 2 or np.diff(edges_s[stops]).min() >= least_s
        return evidence[range(6), states].sum() - cost * len(stops) if is_allowed else -np.inf

    found = [state for first, stop, state in best_path(edges_s, evidence, cost, least_s) for _ in range(first, stop)]
    assert worth(found) == pytest.approx(max(map(worth, product(range(3), repeat=6))))


def test_the_expected_share_replaces_the_assumed_one():
    assumed = np.array([[0.2, 0.6, 0.2], EMPTY])
    np.testing.assert_allclose(reweighted(assumed, share_weights(assumed[0], 0, 0.9)), [[0.9, 0.075, 0.025], EMPTY])


def test_the_short_window_decides_whether_there_is_a_driver():
    whole, short = np.array([PHONE, EMPTY, PHONE]), np.array([PHONE, EAT, EMPTY])
    np.testing.assert_allclose(blended(whole, short, 0.5), [PHONE, EAT, EMPTY], atol=1e-6)


@pytest.mark.parametrize("name", ["safe_driving", "Safe Driving", "normal", "safe_drive", "c0", "sitting_still"])
def test_normal_driving_is_recognised_by_name(name):
    assert normal_labels(["unsafe", "abnormal", "not_safe_driving", "safety_belt", "c01", name], None) == [name]


def test_an_unclear_normal_label_is_refused():
    for labels, named in ((["unsafe", "phone"], None), (["safe", "normal"], None), (["calm", "phone"], "clam")):
        with pytest.raises(InputError, match="--normal"):
            normal_labels(labels, named)
    assert normal_labels(["Calm", "safe"], "calm") == ["Calm"]
    assert normal_labels(["chat", "safe", "a,b"], "chat, safe") == ["safe", "chat"]
    assert normal_labels(["chat", "safe", "a,b"], "a,b") == ["a,b"]


def test_rules_name_sequences_and_stillness_is_what_it_is_told_to_be():
    spans = np.array([(1, 2), (4, 5), (10, 11), (20, 21), (21, 22), (25, 26)], float)
    segments = Windows(*spans.T, np.array([PHONE, EAT, PHONE, EAT, EAT, FLAT]))
    rules = [Rule(action="reach", sequence=["phone"]), Rule(action="snack", sequence=["phone", "eat"], max_gap_s=3)]
    events = segment_events(segments, LABELS, 0.5, rules, "uncertain", 30)
    named = [(event.action, event.start_s, event.end_s) for event in events if event.action != "uncertain"]
    assert named == [("snack", 1, 5), ("reach", 10, 11), ("eat", 20, 22)]
    assert (len(events), events[0].start_s, events[-1].end_s) == (7, 0, 30)
    assert all(earlier.end_s == later.start_s for earlier, later in pairwise(events))
    still = Windows(np.zeros(0), np.zeros(0), np.zeros((0, 3)))
    assert segment_events(still, LABELS, 0.5, rules, "safe", 30) == [Event(0, 30, "safe")]


def test_scores_of_a_worked_example():
    truth = [Event(0, 60, "safe"), Event(60, 65, "phone"), Event(65, 70, "phone"), Event(70, 80, "eat")]
    ends = [(20, "safe"), (24, "eat"), (62, "safe"), (70, "phone"), (80, "uncertain"), (100, "phone"), (200, "safe")]
    events = [Event(start, end, action) for (start, _), (end, action) in pairwise([(0, ""), *ends])]
    scores = score_events([(truth, events)], "safe")
    assert (scores.labelled_s, scores.normal_s, scores.true_events) == (80, 60, 2)
    assert scores.frame_accuracy == pytest.approx((56 + 8) / 80)
    # The event from 80 s lies in time without a label, so only the AI City score counts it.
    assert (scores.event_precision, scores.event_recall, scores.event_f1) == (0.5, 0.5, 0.5)
    assert (scores.false_alarms, scores.false_alarms_per_hour) == (1, 60)
    assert scores.overlap_score == pytest.approx(0.8 / 4)


def test_an_end_more_than_ten_seconds_off_has_no_overlap_score_and_no_normal_time_no_alarm_rate():
    scores = score_events([([Event(0, 100, "eat")], [Event(0, 89, "eat"), Event(89, 100, "safe")])], "safe")
    assert (scores.overlap_score, scores.event_f1, scores.false_alarms_per_hour) == (0, 1, None)
