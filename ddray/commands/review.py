"""`ddray review`."""

from ddray import storage
from ddray.errors import InputError
from ddray.report.timeline_page import timeline_page
from ddray.review.server import Review
from ddray.storage import PathLike
from ddray.storage.output import can_write_in


def open_review(folder: PathLike, *, browser: bool = True, port: int = 0) -> Review:
    """Serve the page for watching and correcting a detection's events, at the `address` of what is returned.

    It returns at once, and serves until `close` or the end of a `with` block.

    Args:
        folder: The `out` of `detect`. It gets the decisions, and `labels.csv` to train on.
        browser: Whether the page is opened in the default browser.
        port: By default, a free one.
    """
    path = storage.absolute(folder)
    if storage.is_folder(path) and not can_write_in(path):
        raise InputError(f"{path} is read-only, so no decision could be saved. Review a copy, or ask for access.")
    review = Review(path, timeline_page, port)
    if browser:
        review.open_in_browser()
    return review
