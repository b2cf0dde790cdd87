import random
from itertools import combinations

import pytest

from ddray.datasets.dataset import Dataset, Entry
from ddray.datasets.problems import content_problems, evaluation_notes, evaluation_problems
from ddray.video.source import Source, VideoInfo


def entry(performer, action, path=None, start_s=None, end_s=None, fold=None):
    path = path or f"{performer}/{action}"
    return Entry(path, Source(path, 1, ""), "row", performer, action, start_s, end_s, fold)


def dataset(performers="abc", actions=("eat", "drink"), more=(), folds=None):
    folds = folds or {}
    return Dataset("", (*(entry(p, a, fold=folds.get(p)) for p in performers for a in actions), *more))


def test_a_sound_data_set_has_nothing_to_tell():
    assert evaluation_problems(dataset()) == evaluation_notes(dataset()) == []


@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (dataset("a"), 'only performer is "a"'),
        (dataset(actions=["eat"]), 'only action is "eat"'),
        (dataset(more=[entry("a", "yawn")]), 'Only the performer "a" does the action "yawn"'),
        (dataset(actions=["eat", "Uncertain"]), '"Uncertain"'),
        (dataset(["Train", "val", "test"]), "names a split"),
        (dataset(more=[entry("a", "eat", "x", fold="1")]), 'splits the performer "a"'),
        (dataset(folds=dict.fromkeys("abc", "1")), "none to train on"),
    ],
)
def test_problems(faulty, words):
    (problem,) = evaluation_problems(faulty)
    assert words in problem


@pytest.mark.parametrize(
    ("usable", "words"),
    [
        (dataset("ab"), "no inner folds"),
        (dataset(["007", "7", "70"]), '"007", "7" count as different'),
        (dataset(["12", "12.0", "120"]), '"12", "12.0" count as different'),
        (dataset(actions=["safe driving", "safe_driving."]), "count as different actions"),
        (dataset(folds={"a": "1", "b": "2"}), 'never tested: "c"'),
        (dataset(more=[entry("a", "eat", "x", 0, 5), entry("a", "drink", "x", 4, 9)]), "overlap"),
    ],
)
def test_notes(usable, words):
    (note,) = evaluation_notes(usable)
    assert words in note
    assert evaluation_problems(usable) == []


def test_a_copy_under_another_performer_leaks():
    content_ids = {"a/eat": "same", "b/drink": "same", "c/eat": "other"}
    (problem,) = content_problems(dataset(), content_ids, {})
    assert '"b/drink" of performer "b" is the same footage as "a/eat"' in problem


def test_spans_leak_exactly_when_two_performers_share_time():
    rng, outcomes = random.Random(0), set()
    for _ in range(300):
        starts = [rng.randrange(20) for _ in range(4)]
        entries = [entry(rng.choice("abc"), "eat", "x", start, start + rng.randint(1, 6)) for start in starts]
        leaks = any(
            a.performer != b.performer and a.start_s < b.end_s and b.start_s < a.end_s
            for a, b in combinations(entries, 2)
        )
        assert bool(content_problems(Dataset("", tuple(entries)), {"x": "id"}, {})) == leaks
        outcomes.add(leaks)
    assert outcomes == {True, False}


@pytest.mark.parametrize(("span", "faults"), [((None, None), 0), ((5, 10), 0), ((5, 12), 1), ((9.6, None), 1)])
def test_a_span_outside_its_recording(span, faults):
    infos = {"x": VideoInfo(64, 48, 9.5, 95, (0,))}
    assert len(content_problems(Dataset("", (entry("a", "eat", "x", *span),)), {}, infos)) == faults


def test_an_action_of_one_performer_does_not_stop_a_data_sets_own_split():
    published = dataset(more=[entry("c", "yawn")], folds={"a": "test"})
    assert evaluation_problems(published) == []
    assert 'Only the performer "c" does the action "yawn"' in evaluation_notes(published)[0]
