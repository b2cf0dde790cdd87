"""Errors whose message is meant for the user. The commands print them without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class DdrayError(Exception):
    """The job failed."""

    exit_status = 1


class InputError(DdrayError):
    """The arguments, the settings or the data set cannot be used."""

    exit_status = 2


class VideoError(InputError):
    """One input cannot be used. A job lists it as failed and goes on, so the message need not name the file."""


class FootageGoneError(VideoError):
    """A video of the history has expired or changed, or never had pictures."""


class DamagedMarkerError(InputError):
    """A folder's `<kind>.json` does not give a format version."""


class WeightsError(InputError):
    """The weights that the user named are missing, damaged or another network's."""


class WeightsFetchError(DdrayError):
    """Weights cannot be downloaded or cached, through no fault of the arguments."""


class StorageError(DdrayError, OSError):
    """A disk or a bucket cannot be used. This fails the job, where another OSError fails one input."""

    @classmethod
    def full(cls, path: str) -> StorageError:
        return cls(f"Cannot write {path}: the disk is full. Free some space; the same command resumes.")


class MissingBucketError(StorageError):
    exit_status = InputError.exit_status


class DamagedFileError(DdrayError):
    """A file that ddray wrote cannot be read. In a store it has been removed, so that it is computed again."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest of `known`, with a leading space, or "" when none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def refuse(problems: Sequence[str]) -> None:
    if problems:
        raise InputError("\n".join(problems))
