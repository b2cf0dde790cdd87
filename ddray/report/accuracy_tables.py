"""The tables that say how accurate each experiment is."""

from collections.abc import Sequence

from ddray.evaluation.answers import BY_PERFORMER
from ddray.evaluation.metrics import Difference, Score
from ddray.report.findings import Findings, beats_chance
from ddray.report.published import Paper
from ddray.report.table import Table, table
from ddray.wording import MISSING, counted, percent

FEW_PERFORMERS = 10
SAME_PEOPLE = "same people on both sides"


def by_performer(findings: Findings) -> Table:
    note = "Each clip is scored by a model that never saw its performer. The interval resamples performers."
    tested = max((len(result.per_performer) for result in findings.by_performer), default=0)
    if tested < FEW_PERFORMERS:
        note += f" With only {counted(tested, 'test performer')} it understates the uncertainty."
    if tested > 1 and any(result.accuracy_low == result.accuracy_high for result in findings.by_performer):
        note += " An interval has no width when all performers scored alike, which is no certainty."
    if any(result.no_driver for result in findings.by_performer):
        note += " A clip with no driver found counts as an error."
    header = ["Experiment", "Accuracy", "95% interval", "Mean per class", "Macro F1", "Calibration error", "No driver"]
    rows = (
        (
            result.experiment,
            percent(result.accuracy),
            _interval(result.accuracy_low, result.accuracy_high),
            percent(result.mean_class_accuracy),
            percent(result.macro_f1),
            percent(result.calibration_error),
            result.no_driver,
        )
        for result in findings.by_performer
    )
    title = "Accuracy on unseen performers" + (" (synthetic data)" if findings.synthetic else "")
    return table(title, header, rows, note)


def training_and_seeds(findings: Findings) -> Table:
    rows = [
        (
            result.experiment,
            percent(training.accuracy if (training := findings.training.get(result.experiment)) else None),
            percent(result.accuracy),
            MISSING if result.accuracy_std is None else f"{100 * result.accuracy_std:.1f}",
            _interval(min(result.repeat_accuracies), max(result.repeat_accuracies)),
        )
        for result in findings.by_performer
        if findings.training or result.repeats > 1
    ]
    header = ["Experiment", "Training clips", "Unseen performers", "SD over seeds", "Range over seeds"]
    note = "Accuracy on training clips shows whether a model learned at all. It is no estimate for new people."
    whole = table("Training beside testing", header, rows, note)
    return whole if any(result.repeats > 1 for result in findings.by_performer) else whole.columns([0, 1, 2])


def learning_warnings(findings: Findings) -> list[str]:
    warnings = []
    for result in findings.by_performer:
        if (training := findings.training.get(result.experiment)) is None:
            continue
        if training.unlearned_fits:
            warnings.append(
                f"{result.experiment} did not learn its training clips in {training.unlearned_fits} of "
                f"{counted(training.fits, 'fit')}, so its score is no fair comparison."
            )
        elif not beats_chance(result.accuracy, training.chance):
            warnings.append(
                f"{result.experiment} learned its training clips ({percent(training.accuracy)}), but is near chance "
                f"({percent(training.chance)}) on other performers."
            )
    return warnings


def random_splits(findings: Findings) -> Table:
    unseen = {result.experiment: result.accuracy for result in findings.by_performer}
    rows = (
        (
            result.experiment,
            result.protocol,
            percent(unseen.get(result.experiment)),
            percent(result.accuracy),
            MISSING if result.accuracy_std is None else f"{100 * result.accuracy_std:.1f}",
            result.repeats,
        )
        for result in findings.random_splits
    )
    note = (
        "The mean and standard deviation over repeats, with fixed settings. A model here has already seen the "
        "people that it is tested on, so this is not the accuracy to expect on a new driver."
    )
    if any(result.accuracy < unseen.get(result.experiment, 0) for result in findings.random_splits):
        note += (
            " It can be the lower figure: when a person has one clip of an action, the model has seen that person "
            "only doing the others."
        )
    header = ["Experiment", "Protocol", "Unseen performers", "Same people", "SD", "Repeats"]
    return table(f"Random splits: the {SAME_PEOPLE}", header, rows, note, words=(0, 1))


def beside_paper(findings: Findings, paper: Paper) -> Table:
    ours = {(result.experiment, result.protocol): result.accuracy for result in findings.results}
    header = ["Experiment", "In the paper", "Paper's split", "Ours, unseen performers", "Ours, paper's split", "Paper"]
    rows = [
        (
            figure.experiment,
            figure.place,
            figure.protocol,
            percent(ours[figure.experiment, BY_PERFORMER]),
            percent(ours.get((figure.experiment, figure.protocol))),
            percent(figure.accuracy, 2),
        )
        for figure in paper.figures
        if (figure.experiment, BY_PERFORMER) in ours
    ]
    note = f"The paper's figures were measured on other, private data ({paper.data}). {paper.remark}"
    if findings.synthetic:
        note += " Ours are on synthetic data."
    whole = table(f"Beside the {paper.name} ({paper.citation})", header, rows, note, words=(0, 1, 2))
    return whole if any(row[4] not in (row[3], MISSING) for row in rows) else whole.columns([0, 1, 2, 3, 5])


def differences(pairs: Sequence[Difference]) -> Table:
    rows = (
        (pair.experiment, pair.other, f"{100 * pair.difference:+.1f}", _interval(pair.low, pair.high, "+"))
        for pair in pairs
    )
    return table(
        "Paired differences in accuracy",
        ["Experiment", "Minus", "Points", "95% interval"],
        rows,
        "On the same clips, resampling performers. An interval that holds zero leaves the order open. "
        "The intervals are not widened for the number of comparisons.",
        words=(0, 1),
    )


def per_action(results: Sequence[Score]) -> Table:
    return _per_group("Action", results, "per_action")


def per_performer(results: Sequence[Score]) -> Table:
    return _per_group("Performer", results, "per_performer")


def confusion_title(result: Score) -> str:
    if result.protocol == BY_PERFORMER:
        return f"Confusion matrix of {result.experiment}"
    return f"Confusion matrix of {result.experiment}, {result.protocol} ({SAME_PEOPLE})"


def confusion(result: Score) -> Table:
    matrix = result.confusion
    numbers = [str(number) for number in range(1, len(matrix.actions) + 1)]
    rows = (
        (f"{number:>{len(numbers[-1])}} {action}", *(count or "." for count in counts))
        for number, action, counts in zip(numbers, matrix.actions, matrix.counts, strict=True)
    )
    header = ["True action", *numbers, *matrix.predicted[len(numbers) :]]
    return table(confusion_title(result), header, rows, "Clips by true action (rows) and predicted action (columns).")


def confusion_as_list(result: Score) -> Table:
    """The same counts as `confusion`, in a form that stays narrow however many actions there are."""
    matrix, rows = result.confusion, []
    for action, counts in zip(matrix.actions, matrix.counts, strict=True):
        answers = sorted(zip(matrix.predicted, counts, strict=True), key=lambda answer: -answer[1])
        wrong = ", ".join(f"{label} ({count})" for label, count in answers if count and label != action)
        rows.append((action, f"{dict(answers)[action]}/{sum(counts)}", wrong))
    return table(f"{confusion_title(result)}, as a list", ["True action", "Right", "Taken for"], rows, words=(0, 2))


def _per_group(group: str, results: Sequence[Score], field: str) -> Table:
    columns = [getattr(result, field) for result in results]
    totals = {name: tally.total for column in columns for name, tally in column.items()}
    rows = (
        (name, total, *(percent(column[name].accuracy if name in column else None) for column in columns))
        for name, total in totals.items()
    )
    return table(f"Accuracy per {group.lower()}", [group, "Clips", *(result.experiment for result in results)], rows)


def _interval(low: float | None, high: float | None, sign: str = "") -> str:
    return MISSING if low is None or high is None else f"{100 * low:{sign}.1f} to {100 * high:{sign}.1f}"
