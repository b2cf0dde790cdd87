import numpy as np
import pytest

from ddray.evaluation.folds import given_splits, performer_splits, random_splits


@pytest.mark.parametrize("seed", range(20))
def test_each_clip_is_tested_once_and_no_performer_is_on_both_sides(seed):
    generator = np.random.default_rng(seed)
    performers = generator.integers(0, generator.integers(3, 12), 80).astype(str)
    among = np.flatnonzero(generator.random(80) < 0.8)
    splits = performer_splits(performers, among, 5, seed)
    assert len(splits) == min(5, len(set(performers[among])))
    assert sorted(np.concatenate([split.test for split in splits])) == list(among)
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(among)
        assert not set(performers[split.train]) & set(performers[split.test])


def test_a_clip_without_a_given_fold_is_only_trained_on():
    splits = given_splits(["10", None, "2"])
    assert [(list(split.train), list(split.test)) for split in splits] == [([0, 1], [2]), ([1, 2], [0])]


def test_random_protocols_are_stratified_and_differ_between_repeats():
    labels = np.repeat(np.arange(4), 20)
    (first,), (second,) = (random_splits("holdout", labels, repeat, 0) for repeat in (0, 1))
    assert list(np.bincount(labels[first.test])) == [4, 4, 4, 4]
    assert set(first.test) != set(second.test)
    folds = random_splits("kfold", labels, 0, 0)
    assert len(folds) == 10
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(80))
