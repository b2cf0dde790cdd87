"""What a reader is shown, in order."""

from dataclasses import dataclass

from ddray.report import accuracy_tables, run_tables
from ddray.report.findings import Findings
from ddray.report.table import Table
from ddray.wording import counted, printable

SYNTHETIC = "The data is synthetic. These figures show that the pipeline runs, and say nothing about real drivers."
BRIEF_EXPERIMENTS = 3
BRIEF_MATRIX_ACTIONS = 12
BRIEF_FAILURES = 50


@dataclass(frozen=True)
class Document:
    title: str
    summary: list[str]
    warnings: list[str]
    sections: dict[str, list[Table]]
    notes: list[str]

    @property
    def tables(self) -> list[Table]:
        return [table for tables in self.sections.values() for table in tables]


def document_of(findings: Findings, brief: bool = False) -> Document:
    """Arrange the findings. A brief document, for the terminal, gives details of the most accurate experiments only."""
    detailed, pairs, notes = findings.ranked, findings.differences, findings.notes
    matrices = [accuracy_tables.confusion(result) for result in ([] if brief else findings.results)]
    if brief:
        ranked = findings.ranked
        detailed, pairs = ranked[:BRIEF_EXPERIMENTS], pairs[: len(ranked) - 1]
        fits = len(findings.labels) <= BRIEF_MATRIX_ACTIONS
        matrices = [*map(accuracy_tables.confusion if fits else accuracy_tables.confusion_as_list, ranked[:1])]
        notes = [*notes, "--format html adds plots and the details of every experiment."]
    sections = {
        "accuracy": [accuracy_tables.by_performer(findings), accuracy_tables.training_and_seeds(findings)],
        "random_splits": [accuracy_tables.random_splits(findings)],
        "papers": [accuracy_tables.beside_paper(findings, paper) for paper in findings.papers],
        "differences": [accuracy_tables.differences(pairs)],
        "groups": [accuracy_tables.per_action(detailed), accuracy_tables.per_performer(detailed)],
        "confusion": matrices,
        "settings": [run_tables.chosen_settings(findings), run_tables.folds(findings)],
        "forests": [run_tables.forests(findings)],
        "run": [run_tables.pose(findings), run_tables.stage_times(findings), run_tables.skipped(findings)],
        "failures": [run_tables.failures(findings, BRIEF_FAILURES if brief else None)],
    }
    sizes = {"clip": findings.clips, "performer": len(findings.performers), "action": len(findings.labels)}
    warnings = [SYNTHETIC] if findings.synthetic else []
    warnings += accuracy_tables.learning_warnings(findings)
    if findings.failures:
        failed, them = counted(len(findings.failures), "clip"), "it" if len(findings.failures) == 1 else "them"
        warnings.append(f"{failed} failed. No score includes {them}: see Failed clips.")
    return Document(
        title=printable(f"Evaluation of {findings.dataset}"),
        summary=[
            ", ".join(counted(count, noun) for noun, count in sizes.items()) + ".",
            printable(f"Run {findings.run}, made {findings.created_at}."),
        ],
        warnings=warnings,
        sections={name: [table for table in tables if table.rows] for name, tables in sections.items()},
        notes=[printable(note) for note in notes],
    )
