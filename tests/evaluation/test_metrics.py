from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import confusion_matrix, f1_score, recall_score

from ddray.errors import InputError
from ddray.evaluation.answers import answers_of
from ddray.evaluation.metrics import paired_differences, performer_interval, score, summary_table
from tests.report.made_up_runs import LABELS, answer, random_run, run_of

AB = ["a", "b"]


def scores(run):
    return [score(answers, run.info.labels) for answers in answers_of(run)]


def test_scores_agree_with_scikit_learn_when_classes_are_unbalanced():
    run = random_run()
    run = replace(run, predictions=run.predictions.filter(np.arange(len(run.predictions)) % 7 != 3))
    for result in scores(run)[:3]:
        rows = [
            row
            for row in run.predictions.to_pylist()
            if (row["experiment"], row["protocol"]) == (result.experiment, "performer")
        ]
        truth, predicted = ([row[column] for row in rows] for column in ("action", "predicted"))
        assert result.accuracy == pytest.approx(np.mean(np.array(truth) == predicted))
        assert result.macro_f1 == pytest.approx(f1_score(truth, predicted, labels=LABELS, average="macro"))
        recall = recall_score(truth, predicted, labels=LABELS, average="macro")
        assert result.mean_class_accuracy == pytest.approx(recall)
        expected = confusion_matrix(truth, predicted, labels=result.confusion.predicted)[: len(LABELS)]
        assert result.confusion.counts == expected.tolist()


def test_no_driver_is_an_error_with_a_column_of_its_own():
    rows = [answer("1", "x", "a", "a", AB), answer("2", "x", "b", "no_driver", AB), answer("3", "y", "b", "b", AB)]
    (result,) = scores(run_of(rows, AB))
    assert (result.accuracy, result.no_driver, result.clips) == (2 / 3, 1, 3)
    assert result.confusion.predicted == ["a", "b", "no_driver"]
    assert result.confusion.counts == [[1, 0, 0], [0, 1, 1]]
    assert {name: tally.accuracy for name, tally in result.per_performer.items()} == {"x": 0.5, "y": 1}
    assert {name: tally.accuracy for name, tally in result.per_action.items()} == {"a": 1, "b": 0.5}


def test_an_action_that_was_never_tested_is_in_no_mean():
    (result,) = scores(run_of([answer("1", "x", "a", "a", AB)], AB))
    assert (result.mean_class_accuracy, result.macro_f1, result.accuracy_low) == (1, 1, None)


def test_calibration_error_of_a_worked_example():
    # Four clips at 0.95 of which three are right, two at 0.65 of which both are, and one with no confidence at all.
    answers = [("a", 0.95)] * 3 + [("b", 0.95), ("a", 0.65), ("a", 0.65), ("no_driver", 0)]
    rows = [answer(str(n), "x", "a", predicted, AB, sure) for n, (predicted, sure) in enumerate(answers)]
    assert scores(run_of(rows, AB))[0].calibration_error == pytest.approx((4 * 0.2 + 2 * 0.35) / 6)


def test_the_interval_resamples_performers_and_not_clips():
    performers = np.repeat(np.arange(20), 50)
    assert performer_interval(np.arange(1000) % 2, performers) == (0.5, 0.5)
    assert performer_interval(performers % 2, performers) == pytest.approx((0.3, 0.7), abs=0.051)


@pytest.mark.parametrize(("count", "coverage"), [(3, 0.72), (5, 0.83), (10, 0.91), (20, 0.94)])
def test_the_interval_covers_the_truth_as_often_as_the_manual_says(count, coverage):
    random, performers = np.random.default_rng(0), np.repeat(np.arange(count), 10)
    studies = (random.random(len(performers)) < random.beta(7.5, 2.5, count)[performers] for _ in range(2000))
    intervals = [performer_interval(correct, performers) for correct in studies]
    assert np.mean([low <= 0.75 <= high for low, high in intervals]) == pytest.approx(coverage, abs=0.015)


def test_differences_are_paired():
    # Performers differ widely, but for each the second experiment gets exactly one more clip right.
    rows = [
        answer(f"{who}/{clip}", str(who), "a", "a" if clip < who + gain else "b", AB, experiment=name)
        for name, gain, order in [("worse", 0, 1), ("better", 1, -1)]
        for who in range(10)[::order]
        for clip in range(10)
    ]
    (pair,) = paired_differences(answers_of(run_of(rows, AB)))
    assert (pair.experiment, pair.other) == ("better", "worse")
    assert (pair.difference, pair.low, pair.high) == pytest.approx((0.1, 0.1, 0.1))


def test_random_splits_give_the_mean_and_spread_over_repeats_and_no_interval():
    answers = [(0, "a"), (1, "a"), (1, "b"), (1, "b"), (1, "b")]
    rows = [
        answer(str(n), str(n), "a", predicted, AB, protocol="holdout", repeat=repeat)
        for n, (repeat, predicted) in enumerate(answers)
    ]
    (row,) = summary_table(run_of(rows, AB)).to_pylist()
    assert (row["accuracy"], row["repeats"], row["accuracy_low"]) == (0.625, 2, None)
    assert row["accuracy_std"] == pytest.approx(np.std([1, 0.25], ddof=1))


def test_the_order_and_chunks_of_the_rows_change_nothing():
    run = random_run()
    shuffled = run.predictions.take(np.random.default_rng(0).permutation(len(run.predictions)))
    shuffled = pa.concat_tables([shuffled.slice(0, 5), shuffled.slice(5)])
    rows = zip(
        summary_table(run).to_pylist(), summary_table(replace(run, predictions=shuffled)).to_pylist(), strict=True
    )
    for row, again in rows:
        assert again == pytest.approx(row)


def test_a_label_that_the_run_does_not_have_is_refused():
    with pytest.raises(InputError, match='action "c"'):
        summary_table(run_of([answer("1", "x", "c", "a", AB)], AB))
