import pytest

from ddray.datasets.dataset import Failure
from ddray.report.formats import render
from tests.report.made_up_runs import answer, run_of


@pytest.mark.parametrize(
    ("count", "words"), [(1, "1 clip failed. No score includes it:"), (2, "2 clips failed. No score includes them:")]
)
def test_words_agree_with_their_counts(count, words):
    failures = [Failure(input=f"{number}.mp4", reason="it is empty.") for number in range(count)]
    text = render(run_of([answer("1", "x", "a", "a", ["a", "b"])], ["a", "b"], failures=failures), "markdown")
    assert words in text
    assert "1 clip, 1 performer, 2 actions." in text
