from itertools import product

import numpy as np
import pytest
import scipy

from ddray.datasets.dataset import EarlierAnswer, Entry
from ddray.review.comparison import comparisons, sign_flip_p
from ddray.video.source import Source


def compared(*groups, one_video=False, renamed=None):
    """Each group is a count, then the label, the new answer, the old one and perhaps the old model."""
    rows = [row for count, *row in groups for _ in range(count)]
    entries = [
        Entry(
            "",
            Source("", 1, ""),
            "",
            f"p{n}",
            truth,
            found=EarlierAnswer(*by or ["old"], old, "" if one_video else f"v{n}"),
        )
        for n, (truth, _, old, *by) in enumerate(rows)
    ]
    return comparisons(entries, {n: row[1] for n, row in enumerate(rows) if row[1]}, renamed or {})


def test_the_test_is_exact_and_is_mcnemars_for_single_labels():
    random = np.random.default_rng(0)
    for gains in random.integers(-3, 5, (20, 8)):
        sums = np.array(list(product((-1, 1), repeat=8))) @ gains
        assert sign_flip_p(gains.tolist()) == pytest.approx(np.mean(np.abs(sums) >= abs(gains.sum())))
    assert sign_flip_p([1] * 14 + [-1] * 4 + [0] * 9) == pytest.approx(scipy.stats.binomtest(14, 18).pvalue)


@pytest.mark.parametrize(
    ("groups", "verdict"),
    [
        ([(6, "safe", "safe", "phone"), (9, "phone", "phone", "phone")], "better"),
        ([(5, "safe", "safe", "phone"), (90, "phone", "phone", "phone")], "too few"),
        ([(7, "phone", "safe", "phone")], "worse"),
        ([(40, "safe", "safe", "phone"), (3, "phone", "safe", "phone")], "mixed"),
        ([(20, "phone_left", "phone_left", "phone"), (20, "Calling", "Calling", "phone")], "too few"),
        ([(20, "normal", "normal", "safe_driving"), (20, "phone", "phone", "uncertain")], "too few"),
    ],
)
def test_verdicts(groups, verdict):
    assert [each.verdict for each in compared(*groups)] == [verdict]


def test_one_videos_labels_count_once_and_a_renamed_action_is_no_mistake():
    assert compared((30, "safe", "safe", "phone"), one_video=True)[0].p_value == 1
    assert compared((30, "device", "device", "phone"), renamed={"phone": "device"})[0].distracted == (30, 30, 30)


def test_each_old_model_is_compared_on_what_it_found_itself():
    first, second = compared((8, "safe", "safe", "phone", "first"), (8, "phone", None, "phone", "second"))
    assert list(first.lines())[:3] == [
        "The new model beats first (p = 0.0078, by a paired sign-flip test over 8 videos).",
        "  On 8 labels, of drivers that the new model did not learn from:",
        "  Normal driving left alone: 8 of 8, against 0",
    ]
    (line,) = second.lines()
    assert line.startswith("There are too few labels to tell whether the new model beats second")
