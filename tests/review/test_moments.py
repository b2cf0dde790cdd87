"""The features here are made up: each driver's own look, plus that of an action, plus noise."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from ddray.detection.checks import MIRRORED
from ddray.detection.events import Event, Windows
from ddray.detection.folder import write_probabilities
from ddray.detection.kept import kept_file
from ddray.errors import InputError
from ddray.extractors.siglip.extractor import SHAPE
from ddray.extractors.siglip.sentences import sentence_vectors
from ddray.review import sampling
from ddray.review.choosing import overlapping
from ddray.review.moments import Moment, Moments
from ddray.review.playback import skeletons
from ddray.settings import ExtractionSettings
from ddray.store.files import write_table
from ddray.store.samples import Samples, samples_table
from ddray.store.store import Store
from tests.detection.histories import history_of, trip_of
from tests.detection.recordings import recording_of

DRIVERS = ("ann", "bob", "cy")
SPANS = {"phone": (6, 10), "smoking": (16, 20), "eating": (34, 38)}
"""The model knows only the phone."""
DURATION_S = 45.0


def true_action(moment):
    middle_s = (moment.start_s + moment.end_s) / 2
    return next((action for action, (start_s, end_s) in SPANS.items() if start_s <= middle_s < end_s), "safe")


def made_up(folder, features=("pose", "siglip"), smoking=0.0):
    random, store = np.random.default_rng(0), Store(str(folder / "store"))
    kinds = {"siglip": ("values", SHAPE, 1.5, 1.0), "pose": ("keypoints", (18, 3), 10, 6.0)}
    everyone = {"siglip": 0, "pose": random.uniform(0, 80, (18, 3))}
    actions = {name: {action: random.normal(size=kinds[name][1]) / 2 for action in SPANS} for name in features}
    if "siglip" in features:
        actions["siglip"]["smoking"] += smoking
    trips = []
    for driver in DRIVERS:
        (folder / driver).touch()
        for name in features:
            column, shape, rate_hz, scale = kinds[name]
            times_s = np.arange(0, DURATION_S, 1 / rate_hz)
            values = everyone[name] + 3 * random.normal(size=shape) + random.normal(size=(len(times_s), *shape)) / 10
            for action, (start_s, end_s) in SPANS.items():
                values[(start_s <= times_s) & (times_s < end_s)] += actions[name][action]
            for chunk in (0, 1):
                (own,) = np.nonzero(times_s // 30 == chunk)
                samples = Samples(times_s[own], (scale * values[own]).astype(np.float16), rate_hz)
                table = samples_table(column, recording_of(driver), own, samples)
                write_table(kept_file(store, name, f"{driver}-{chunk:05}.parquet"), table)
        starts_s = np.arange(0, DURATION_S, 0.5)
        phone = np.select([(starts_s >= 6) & (starts_s < 10), (starts_s >= 24) & (starts_s < 27)], [0.99, 0.4], 0.01)
        windows = Windows(starts_s, starts_s + 0.5, np.column_stack([1 - phone, phone]))
        write_probabilities(str(folder), driver, driver, windows, ["safe", "phone"])
        events = [Event(0, 6, "safe"), Event(6, 10, "phone", 0.99), Event(10, DURATION_S, "safe")]
        own = {"key": driver, "content_id": driver, "features": json.dumps({name: name for name in features})}
        trips.append(trip_of(driver, events, performer=driver, vehicle=driver, path=str(folder / driver), **own))
    return history_of(trips, store=store.path)


@pytest.fixture(scope="module", params=[("pose", "siglip"), ("pose",)], ids=",".join)
def moments(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made-up")
    return Moments(str(folder), made_up(folder, request.param))


def test_the_queue_finds_actions_that_the_model_does_not_know_and_goes_round_drivers_and_cameras(moments):
    queue = moments.worth_labelling([], 20)
    assert {true_action(each) for each in queue[:4]} == {*SPANS, "safe"}
    assert len({(each.video, true_action(each)) for each in queue[:16]} - {(d, "safe") for d in DRIVERS}) == 9
    normal = [each for each in queue if each.reason == "normal driving"]
    assert {(each.video, true_action(each)) for each in normal} == {(driver, "safe") for driver in DRIVERS}
    unsure = [each for each in queue if each.reason == "unsure"]
    assert unsure
    assert all(each.confidence < 0.9 for each in unsure)


def test_the_queue_leaves_what_is_labelled_and_turns_to_other_actions(moments):
    labelled = [Moment(driver, *SPANS[action], action) for driver in DRIVERS[:2] for action in ("phone", "smoking")]
    queue = moments.worth_labelling([*labelled, Moment("erased", 0, 9, "phone")], 1000)
    assert true_action(next(each for each in queue if each.reason == "unlike anything labelled")) == "eating"
    spans = sorted((each.video, each.start_s, each.end_s) for each in [*queue, *labelled])
    assert all(first[0] != second[0] or first[2] <= second[1] for first, second in pairwise(spans))


def test_the_same_action_by_others_is_more_alike_than_the_same_driver(moments):
    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(lambda action: moments.like(Moment("ann", *SPANS[action], ""), 2), SPANS))
    for action, alike in zip(SPANS, found, strict=True):
        assert sorted((each.video, true_action(each)) for each in alike) == [("bob", action), ("cy", action)]


def test_a_moment_outside_the_sample_is_compared_too(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_CHUNKS", 2)
    history = made_up(tmp_path)
    moments = Moments(str(tmp_path), history)
    sampled = {each.video for each in moments.worth_labelling([], 100)}
    (other,) = {*DRIVERS} - sampled
    assert {(it.video, true_action(it)) for it in moments.like(Moment(other, 16, 20, ""), 2)} == {
        (driver, "smoking") for driver in sampled
    }


@pytest.mark.slow
def test_words_find_the_pictures_that_lie_near_them(tmp_path):
    (smoking,) = sentence_vectors(["a person who smokes a cigarette"], ExtractionSettings())
    (driving,) = sentence_vectors(["a driver looking at the road"], ExtractionSettings())
    moments = Moments(str(tmp_path), made_up(tmp_path, smoking=30 * (smoking - driving)))
    found = moments.described_by(" Holding a\ncigarette", 3)
    assert sorted((each.video, true_action(each)) for each in found) == [(driver, "smoking") for driver in DRIVERS]


def test_without_features_the_queue_goes_by_the_probabilities_and_searches_say_why_not(tmp_path):
    history = made_up(tmp_path)
    shutil.rmtree(tmp_path / "store")
    (tmp_path / "bob").unlink()
    moments = Moments(str(tmp_path), history)
    queue = moments.worth_labelling([Moment("cy", 0, 2, "safe")], 100)
    assert {each.video for each in queue} == {"ann", "cy"}
    assert (queue[1].action, true_action(queue[1])) == ("phone", "phone")
    with pytest.raises(InputError, match="keep_features"):
        moments.like(queue[0], 5)
    with pytest.raises(InputError, match="keep_features"):
        moments.described_by("smoking", 5)
    with pytest.raises(InputError, match="Describe what"):
        moments.described_by(" ", 3)
    with pytest.raises(InputError, match="no longer in the history"):
        moments.like(Moment("erased", 0, 2, ""), 5)
    shutil.rmtree(tmp_path / "probabilities")
    assert Moments(str(tmp_path), history).worth_labelling([], 5) == []
    assert Moments(str(tmp_path), history_of([])).worth_labelling([], 5) == []


def test_a_skeleton_that_was_found_in_a_mirror_image_lies_on_the_footage(tmp_path):
    history = made_up(tmp_path, ["pose"]).with_changes({"ann": {"width": 500, "height": 400, "findings": []}})
    plain, mirrored = (
        np.array([joints for _, joints in skeletons(each, "ann", 1, 2)])
        for each in (history, history.with_changes({"ann": {"findings": [MIRRORED]}}))
    )
    assert mirrored == pytest.approx(plain * (-1, 1, 1) + (1, 0, 0), abs=2e-3)


def test_a_long_history_is_sampled_evenly_over_drivers_and_half_at_events():
    events = [Event(0, 70, "safe"), Event(70, 75, "phone", 0.9), Event(75, 300, "safe")]
    history = history_of([trip_of(f"{number:04}", events, vehicle="van", key="key") for number in range(1000)])
    drivers = pa.array(["busy"] * 800 + ["rare"] * 200)
    videos = history.videos.set_column(history.videos.column_names.index("performer"), "performer", drivers)
    chunks, gone = sampling.sampled_chunks(replace(history, videos=videos))
    assert not gone
    quarter = sampling.MOST_CHUNKS // 4
    assert list(Counter((row < 800, number == 2) for row, number in set(chunks)).values()) == [quarter] * 4


def test_overlap_equals_a_comparison_of_every_pair():
    random = np.random.default_rng(0)
    spans, others = (np.cumsum(random.integers(1, [100, 6], (count, 2)), axis=1) for count in (300, 12))
    expected = ((spans[:, :1] < others[:, 1]) & (others[:, 0] < spans[:, 1:])).any(axis=1)
    assert (overlapping(spans, others) == expected).all()


def test_the_action_with_fewer_labels_comes_first(moments):
    def first_after(common):
        labelled = [Moment("ann", *SPANS[action], action) for action in SPANS]
        labelled += [Moment("bob", *SPANS[action], action) for action in common]
        return true_action(moments.worth_labelling(labelled, 1)[0])

    assert (first_after(["phone", "eating"]), first_after(["phone", "smoking"])) == ("smoking", "eating")
