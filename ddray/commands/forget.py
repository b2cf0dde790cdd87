"""`ddray forget`."""

import logging
import math
import operator
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial, reduce

import pyarrow.compute as pc

from ddray import storage
from ddray.datasets.draft import folded
from ddray.datasets.times import parse_day_or_time, seconds_after
from ddray.detection.decisions import erase_decisions, read_decisions
from ddray.detection.erasure import Erasure, begin, begun_erasures, left_over
from ddray.detection.folder import save
from ddray.detection.history import History, VideoRow, among
from ddray.detection.label_files import labelled_clips
from ddray.detection.ledger import Overtaken, existing_history, next_generation
from ddray.detection.saved_clips import unused_clips_removed
from ddray.errors import InputError, did_you_mean
from ddray.report.timeline_page import timeline_page
from ddray.settings import default_store
from ddray.storage import PathLike
from ddray.store.holdings import Holdings, remove_all
from ddray.store.store import STORE
from ddray.wording import counted, quoted, some_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Forgetting:
    videos: list[str]
    duration_s: float
    events: int
    clips: int
    """The last three leave out what an interrupted run had erased already."""
    store_files: dict[str, int]
    """By store."""
    still_named_in: list[str]
    """Files in which someone has written the name of a driver who is erased."""


def forget(
    folder: PathLike,
    *,
    driver: str | None = None,
    vehicle: str | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    store: PathLike | None = None,
    dry_run: bool = False,
) -> Forgetting:
    """Erase from a detection and its store the videos that fit all that is given. The footage is not touched.

    Args:
        folder: The `out` of `detect`.
        driver: As `performers.csv` names them.
        vehicle: As `vehicles.csv` names it.
        start: A date or a time. Each video that reaches into the period is erased whole.
        end: A date, which is included, or a time.
        store: A further store to erase them from, beside that of the detection's latest run.
        dry_run: Only tell what would be erased.
    """
    selection = _Selection.make(driver, vehicle, start, end)
    path = storage.absolute(folder)
    before, begun = existing_history(path), begun_erasures(path)
    selected = Erasure.of(path, before, selection.rows(before, may_be_none=bool(begun)))
    erasure = reduce(operator.or_, begun.values(), selected)
    labelled = len(labelled_clips(path).keys() & erasure.decisions)
    stores = _holdings(before, store)

    after = erasure.applied(before)
    while not dry_run:
        begun[begin(path, erasure)] = erasure
        with suppress(Overtaken):
            _erase_from_folder(path, erasure, before, after)
            break
        before = existing_history(path)
        erasure |= Erasure.of(path, before, selection.rows(before, may_be_none=True))
        after, stores = erasure.applied(before), _holdings(before, store)

    known, store_files = set(after.videos["content_id"].to_pylist()) | erasure.content_ids, {}
    is_erased = partial(erasure.shows, folder=path, decisions={each.id for each in read_decisions(path)})
    for holdings in stores:
        content_ids = erasure.content_ids | holdings.read_from(is_erased, known)
        store_files[holdings.store.path] = len(holdings.files_of(content_ids))
        if not dry_run:
            holdings.remove_videos(content_ids)
            remove_all(holdings.unfinished)
    for record in () if dry_run else begun:
        storage.remove(record)
    return _told(erasure, before, after, labelled, store_files, [] if dry_run else erasure.still_named_in(path))


def _erase_from_folder(folder: str, erasure: Erasure, before: History, after: History) -> None:
    erase_decisions(folder, erasure.videos)
    # They are listed before the commit, so that none belongs to a job that starts after it.
    unused = left_over(folder, after)
    with unused_clips_removed(folder, after), next_generation(folder, before) as new:
        save(new, after, timeline_page)
    remove_all(unused)
    erasure.scrub_edited(folder, after)


def _holdings(history: History, further: PathLike | None) -> list[Holdings]:
    assert history.info
    own, paths = history.info.store or default_store(), [storage.absolute(further)] if further else []
    if STORE.read(own) is not None:
        paths.append(own)
    elif not further:
        log.warning("There is no store at %s. If it has moved, name it with --store.", own)
    return [Holdings.of(path) for path in dict.fromkeys(paths)]


def _told(
    erasure: Erasure, before: History, after: History, labelled: int, files: dict[str, int], named: list[str]
) -> Forgetting:
    assert before.info
    assert after.info
    duration_s = sum(row["duration_s"] - row["skip_s"] for row in before.rows("video", erasure.videos))
    distractions = [action for action, severity in before.info.severities.items() if severity]
    is_erased = pc.and_(among(before.events["video"], erasure.videos), among(before.events["action"], distractions))
    events, clips = pc.sum(is_erased, min_count=0).as_py(), len(before.info.clips) - len(after.info.clips) + labelled
    return Forgetting(sorted(erasure.videos), duration_s, events, clips, files, named)


@dataclass(frozen=True)
class _Selection:
    names: dict[str, str]
    """By column."""
    start: datetime | None
    end: datetime | None

    @classmethod
    def make(
        cls, driver: str | None, vehicle: str | None, start: str | date | None, end: str | date | None
    ) -> _Selection:
        """Empty text is not taken for no selection: it may be a script's unset variable."""
        names = {column: name for column, name in (("performer", driver), ("vehicle", vehicle)) if name is not None}
        first, last = (
            moment if moment is None or isinstance(moment, datetime) else parse_day_or_time(str(moment), is_end)
            for moment, is_end in ((start, False), (end, True))
        )
        if not (names or first or last):
            raise InputError("Say what to erase: give --driver, --vehicle, --from or --to.")
        if first and last and seconds_after(last, first) <= 0:
            raise InputError(f"--from ({start}) must be before --to ({end}).")
        return cls(names, first, last)

    def rows(self, history: History, may_be_none: bool) -> list[VideoRow]:
        videos = history.videos
        for column, name in self.names.items():
            known = pc.unique(history.videos[column]).drop_null().to_pylist()
            spellings = [each for each in known if folded(each) == folded(name)]
            if not (spellings or may_be_none):
                raise _unknown("driver" if column == "performer" else column, name, known)
            videos = videos.filter(among(videos[column], spellings))
        rows = videos.to_pylist()
        if self.start or self.end:
            if untimed := sum(not row["started_at"] for row in rows):
                log.warning("No period holds the %s whose start time is unknown.", counted(untimed, "video"))
            rows = [row for row in rows if row["started_at"] and self._reaches(row)]
        if not (rows or may_be_none):
            raise InputError("No video of the history fits all that was given. Nothing was erased.")
        return rows

    def _reaches(self, row: VideoRow) -> bool:
        started_at = datetime.fromisoformat(row["started_at"])
        first_s = seconds_after(self.start, started_at) if self.start else -math.inf
        last_s = seconds_after(self.end, started_at) if self.end else math.inf
        return bool(first_s < row["duration_s"] and last_s > 0)


def _unknown(noun: str, name: str, known: Collection[str]) -> InputError:
    hint = did_you_mean(name, known) or (f" It has {some_of(sorted(known))}." if known else " It names none.")
    return InputError(f"The history has no {noun} {quoted(name)}, so nothing was erased.{hint}")
