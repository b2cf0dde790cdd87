"""`ddray detect`."""

from typing import Annotated, Any

from typer import Option

import ddray
from ddray.cli.job_options import Input, Model, Overwrite, computing
from ddray.cli.output import finish, say


@computing
def detect(
    model: Model,
    input: Input,
    out: Annotated[str, Option(metavar="DIR", help="Gets events.csv, summaries and timeline.html.")],
    normal: Annotated[
        str | None, Option(metavar="LABEL", help="The label of normal driving, if its name does not tell.")
    ] = None,
    normal_share: Annotated[
        float | None, Option(metavar="SHARE", help="How much driving you expect to be normal, such as 0.9.")
    ] = None,
    truth: Annotated[str | None, Option(metavar="MANIFEST", help="True spans to score the events against.")] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find timed events in long recordings. Over a folder that has grown, it adds the new videos."""
    from ddray.report.detection_tables import headline, score_rows

    detection = ddray.detect(
        model, input, out, normal=normal, normal_share=normal_share, truth=truth, overwrite=overwrite, **options
    )
    for line in headline(detection):
        say(line)
    for name, value in score_rows(detection.scores) if detection.scores else ():
        say(f"{name}: {value}")
    say(f"The timeline: {detection.page}")
    finish(detection.failures)
