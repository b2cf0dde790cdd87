"""Trips of made-up margins, judged against their own normal driving."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from ddray.detection.events import Event, Windows
from ddray.detection.judgement import (
    NEVER_NORMAL,
    UNFAMILIAR_VIEW,
    UNKNOWN_ACTION,
    USUAL_WORD_MARGINS,
    Judge,
    Steps,
    is_never_normal,
    with_notes,
)
from ddray.detection.smoothing import window_events
from ddray.settings import DetectSettings

LABELS = ["safe_driving", "phone_left", "phone_right", "radio"]
USUAL = np.array([0.0, -8, -8, -8])
WORDS = {"safe": USUAL_WORD_MARGINS, "phone": [0, 6, -5, -15], "drinking": [0, -12, -7, 6], "faint": [0, -1, -7, -15]}


def judge(labels=LABELS, words=True):
    model = SimpleNamespace(usual_margins=lambda normal: USUAL) if words else object()
    trained = SimpleNamespace(info=SimpleNamespace(labels=labels), model=model, is_pretrained=False, words=words)
    trained.experiment = SimpleNamespace(assumes_equal_shares=True)
    return Judge.make(trained, labels[0])


def trip(*parts, strangeness=0.7, resemblance=1.0):
    """Each part is its seconds, the model's margins and, beside a model that has them, what the sentences see."""
    counts = [2 * part[0] for part in parts]
    own = softmax(np.repeat([[0.0, *part[1]] for part in parts], counts, axis=0), axis=1)
    steps = Steps(np.full(len(own), 0.5), own, own)
    if len(parts[0]) == 2:
        return steps
    words = softmax(np.repeat([WORDS[part[2]] for part in parts], counts, axis=0), axis=1)
    return replace(steps, words=words, familiarity=np.tile([strangeness, resemblance], (len(own), 1)))


def answers(steps, earlier=(), labels=LABELS, **known):
    """Return the answers in order, without repeats."""
    own = judge(labels, steps.words is not None)
    verdicts = own.verdicts(steps, replace(own.after(own.normality(steps), earlier), **known))
    names = np.where(verdicts.is_uncertain, "uncertain", np.take(labels, verdicts.whole.argmax(axis=1)))
    return list(dict.fromkeys(f"{name} {note}".strip() for name, note in zip(names, verdicts.notes, strict=True)))


@pytest.mark.parametrize("words", [(), ("safe",)], ids=["a model of 0.1", "a model with sentences"])
def test_a_driver_who_always_looks_a_little_distracted_is_flagged_only_for_more(words):
    steps = trip((60, [-6, -6, 2], *words), (4, [-6, -6, 18], *words))
    assert answers(steps) == ["safe_driving", "radio"]


@pytest.mark.parametrize(
    "parts",
    [
        [(600, [9, 2, -5])],
        [(600, [1, -2, -5], "phone")],
        [(1, [5, -2, -5]), (2, [3, -2, -5])] * 100,
        [(40, [7, -2, -5], "phone"), (20, [2, -2, -5], "faint")] * 10,
        [(60, [7, -2, -5], "faint")],
    ],
    ids=[
        "the model is sure",
        "only the sentences are",
        "its evidence flickers",
        "it fades at times",
        "both incline to it",
    ],
)
def test_a_call_that_fills_the_recording_is_not_taken_for_normal(parts):
    assert answers(trip(*parts)) == ["phone_left"]


def test_a_faint_call_that_fills_a_trip_stands_out_from_the_earlier_trips():
    earlier = [judge(words=False).normality(trip((600, [-7, -7, -7])))]
    assert answers(trip((600, [3.9, -5, -5])), earlier) == ["phone_left"]
    assert answers(trip((600, [-5, -5, 3.9])), earlier) == ["safe_driving"]


def test_no_baseline_hides_what_the_sentences_see_plainly():
    earlier = [judge().normality(trip((600, [0, 0, 0], "faint"), strangeness=1.3))]
    assert answers(trip((60, [1, 0, 0], "phone"), strangeness=1.3), earlier) == [f"phone_left {UNFAMILIAR_VIEW}"]


def test_a_camera_that_never_shows_normal_driving_accuses_nobody():
    stuck, calm = (judge(words=False).normality(trip((700, [margin, -5, -5]))) for margin in (4.2, -5))
    assert is_never_normal([stuck] * 3)
    assert not is_never_normal([stuck] * 2)
    assert not is_never_normal([stuck] * 3 + [calm])
    assert answers(trip((600, [4.2, -5, -5])), is_never_normal=True) == [f"uncertain {NEVER_NORMAL}"]


def test_a_short_clip_of_a_driver_who_faces_the_other_way_is_left_to_the_sentences():
    assert answers(trip((2, [-6, -6, 7], "safe")), is_other_way=True) == [f"safe_driving {UNFAMILIAR_VIEW}"]


def test_a_call_that_fills_most_of_it_is_not_either():
    assert answers(trip((30, [-8, -8, -8], "safe"), (70, [3, -2, -5], "phone"))) == ["safe_driving", "phone_left"]


def test_a_short_clip_is_its_own_baseline_only_a_little_and_earlier_trips_help():
    assert answers(trip((2, [-6, -6, 7], "safe"))) == ["radio"]
    earlier = [judge().normality(trip((300, [-6, -6, 5], "safe")))]
    assert answers(trip((2, [-6, -6, 5], "safe")), earlier) == ["safe_driving"]
    assert answers(trip((60, [9, -2, 5], "phone")), earlier) == ["phone_left"]


def test_on_an_unfamiliar_view_the_sentences_answer_and_the_rest_is_uncertain():
    parts = (60, [12, 0, 0], "safe"), (3, [12, 14, 0], "phone"), (3, [12, 0, 25], "safe")
    expected = [f"{name} {UNFAMILIAR_VIEW}" for name in ("safe_driving", "phone_right", "uncertain")]
    assert answers(trip(*parts, strangeness=1.3)) == expected
    assert answers(trip((3, [12, 0, 25], "safe"), strangeness=1.3)) == expected[:1]
    assert answers(trip((3, [0, 0, 0], "drinking"), strangeness=1.3)) == expected[2:]


def test_an_unfamiliar_view_is_uncertain_when_no_label_has_sentences():
    steps = trip((60, [-8, -8, -8], "safe"), strangeness=1.3)
    assert answers(steps, labels=["safe", "eating", "smoking", "radio"]) == [f"uncertain {UNFAMILIAR_VIEW}"]


def test_an_action_that_fits_no_label_is_uncertain_unless_the_sentences_name_it():
    steps = trip((60, [-8, -8, -8], "safe"), (3, [-8, -8, 5], "safe"), (3, [5, -8, -8], "phone"), resemblance=0.1)
    assert answers(steps) == ["safe_driving", f"uncertain {UNKNOWN_ACTION}", "phone_left"]


def test_time_without_a_driver_teaches_nothing_and_gets_no_action():
    steps = trip((60, [-6, -6, 2], "safe"), strangeness=1.3)
    steps.whole[20:] = steps.words[20:] = 0
    normality = judge().normality(steps)
    verdicts = judge().verdicts(steps, normality)
    assert normality.own.seconds == 10
    assert not verdicts.short[20:].any()
    assert not verdicts.is_uncertain.any()


def test_labels_are_matched_to_sentences_by_their_whole_names():
    labels = ["c0", "Phone Call(left)", "talking on the phone - left", "c3", "Drink", "phone_mount", "not_texting"]
    matched = [np.flatnonzero(row).tolist() for row in judge(labels).meanings]
    assert matched == [[0], [1, 2], [3], [4]]


def test_an_event_takes_the_note_of_most_of_its_steps():
    notes = np.array(["", "", UNKNOWN_ACTION, UNKNOWN_ACTION, UNKNOWN_ACTION, ""])
    events = with_notes([Event(0, 3, "safe"), Event(3, 5, "uncertain")], np.arange(6.0), notes)
    assert [event.note for event in events] == [None, UNKNOWN_ACTION]


def test_a_low_least_confidence_does_not_turn_an_open_answer_into_a_label():
    steps = Windows(np.arange(8.0), np.arange(8.0) + 1, np.full((8, 2), 0.5))
    (event,) = window_events(steps, ["distracted", "safe"], DetectSettings(min_confidence=0), np.ones(8, bool))
    assert event.action == "uncertain"
