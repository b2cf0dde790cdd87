"""`ddray segment` and `ddray render`."""

from typing import Annotated, Any

from typer import Argument, Option

import ddray
from ddray.cli.job_options import Input, Overwrite, computing
from ddray.cli.output import finish, say
from ddray.report.text import counted


@computing
def segment(
    input: Input,
    out: Annotated[str, Option(metavar="FILE.csv", help="The manifest. Its pictures go into a folder beside it.")],
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Cut recordings at their movements, into a manifest to label."""
    segmentation = ddray.segment(input, out, overwrite=overwrite, **options)
    say(f"{counted(len(segmentation.spans), 'span')}, {len(segmentation.failures)} failed: {out}")
    if len(segmentation.spans):
        say(f"Their pictures: {segmentation.pictures}")
    finish(segmentation.failures)


@computing
def render(
    video: Annotated[str, Argument(metavar="VIDEO", help="A video, or a folder of numbered images.")],
    out: Annotated[str, Option(metavar="FILE.mp4", help="The video to write.")],
    model: Annotated[str | None, Option("--model", metavar="MODEL", help="Show the actions that it finds.")] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="Seconds, m:ss or h:mm:ss into the video.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="Default: the end of the video.")] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Draw the skeleton, the motion history and a model's actions over a video."""
    from ddray.data.readers.times import parse_seconds

    start_s, end_s = (None if time is None else parse_seconds(time) for time in (start, end))
    rendering = ddray.render(video, out, model=model, start_s=start_s, end_s=end_s, overwrite=overwrite, **options)
    say(f"{counted(rendering.frames, 'frame')}, from {rendering.start_s:.1f} s to {rendering.end_s:.1f} s: {out}")
