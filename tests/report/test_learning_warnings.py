import numpy as np
import pytest

from ddray.report.document import document_of
from ddray.report.findings import findings_of
from tests.report.made_up_runs import run_of


@pytest.mark.parametrize(
    ("training", "is_right", "warning"),
    [
        ([1, 0.55], True, "did not learn its training clips in 1 of 2"),
        ([1, 1], False, "near chance"),
        ([1, 1], True, ""),
    ],
)
def test_a_fit_that_did_not_learn_is_told_from_one_that_does_not_carry_over(training, is_right, warning):
    rows = [
        {"experiment": "x", "protocol": "performer", "repeat": 0, "fold": 0, "clip": action, "performer": "p"}
        | {"action": action, "predicted": action if is_right else "a", "probabilities": [0.5, 0.5]}
        for action in "ab"
    ]
    details = [("x", "training_accuracy", np.array([accuracy, 0.5])) for accuracy in training]
    warnings = document_of(findings_of(run_of(rows, ["a", "b"], details=details))).warnings
    assert [warning in each for each in warnings] == [True] * bool(warning)
