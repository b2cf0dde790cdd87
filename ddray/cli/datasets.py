"""`ddray check` and `ddray extract`."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

import ddray
from ddray.cli.job_options import Dataset, Input, computing
from ddray.cli.output import finish, say
from ddray.errors import InputError
from ddray.report.text import counted

if TYPE_CHECKING:
    from ddray.api.check import Check


@computing
def check(dataset: Dataset, format: Annotated[Literal["table", "json"], Option()] = "table", **options: Any) -> None:
    """Show what a data set holds, and everything that is wrong with it."""
    found = ddray.check(dataset, **options)
    if format == "json":
        print(json.dumps({**vars(found), "counts": found.counts.to_pylist()}, indent=2))
    else:
        _print_check(found)
    if found.problems:
        raise typer.Exit(InputError.exit_status)


@computing
def extract(
    input: Input,
    features: Annotated[
        str, Option(metavar="A,B", help="Of pose, motion, vgg16, inception and dinov2.")
    ] = "pose,motion",
    **options: Any,
) -> None:
    """Fill the store with keypoints, motion or image features. Finished work is skipped."""
    extraction = ddray.extract(input, features, **options)
    counts = Counter(extraction.statuses["status"].to_pylist())
    say(f"{counts['extracted']} extracted, {counts['stored']} already stored, {counts['failed']} failed")
    say(f"The store: {extraction.store}")
    finish(extraction.failures)


def _print_check(found: Check) -> None:
    from ddray.report.counts import counts_table
    from ddray.report.document import Document
    from ddray.report.terminal import to_terminal

    counts = {"clip": found.clips, "performer": len(found.performers), "action": len(found.actions)}
    title = ", ".join(counted(count, noun) for noun, count in counts.items())
    tables = [counts_table(found.counts)] if len(found.counts) else []
    print(to_terminal(Document(title, summary=[], warnings=[], sections={"counts": tables}, notes=[])), end="")
    for note in found.notes:
        say(f"note: {note}")
    for problem in found.problems:
        say(f"problem: {problem}")
    if not found.problems:
        say("No problems found.")
