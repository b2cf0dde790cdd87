"""The commands that remove what ddray has kept."""

import logging
from typing import Annotated

from typer import Argument, Option

import ddray
from ddray.cli.output import say, show_logs, tell
from ddray.wording import counted, some_of

DryRun = Annotated[bool, Option("--dry-run", help="Only say what would go.")]


def forget(
    folder: Annotated[str, Argument(metavar="DIR", help="The --out of `ddray detect`.")],
    driver: Annotated[str | None, Option(metavar="NAME", help="As in performers.csv.")] = None,
    vehicle: Annotated[str | None, Option(metavar="NAME", help="As in vehicles.csv.")] = None,
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Such as 2024-03-01 08:15.")] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="A date alone includes that day.")] = None,
    store: Annotated[str | None, Option(metavar="DIR", help="A further store, beside the detection's own.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Erase a driver's, a vehicle's or a period's data from a detection and its store. The footage stays."""
    from ddray.report.detection_tables import length

    show_logs(logging.INFO)
    gone = ddray.forget(folder, driver=driver, vehicle=vehicle, start=start, end=end, store=store, dry_run=dry_run)
    verb, videos = "Would erase" if dry_run else "Erased", counted(len(gone.videos), "video")
    parts = f"{counted(gone.events, 'distraction event')} and {counted(gone.clips, 'clip')}"
    say(f"{verb} {videos} ({length(gone.duration_s)}), with {parts}: {some_of(gone.videos)}.")
    for path, files in gone.store_files.items():
        say(f"{verb} {counted(files, 'file')} of theirs from the store {path}.")
    for path in gone.still_named_in:
        tell(f"warning: {path} still names the driver, in something that a person wrote. Remove it there by hand.")


def trim(
    store: Annotated[str | None, Option(metavar="DIR", help="Default: ~/ddray/store.")] = None,
    older_than: Annotated[float | None, Option(metavar="DAYS", help="Remove what was written before then.")] = None,
    max_size: Annotated[str | None, Option(metavar="SIZE", help="Keep at most this, such as 50GB.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Remove the oldest work from a store. Detections keep their events."""
    from rich.filesize import decimal

    done = ddray.trim(store, older_than_days=older_than, max_size=max_size, dry_run=dry_run)
    files = (
        f"{counted(done.files, 'file')} ({decimal(done.removed_bytes)}), with those of {counted(done.videos, 'video')}"
    )
    say(f"{'Would remove' if dry_run else 'Removed'} {files}. That leaves {decimal(done.left_bytes)} in {done.store}.")
