"""One reviewer's work on a detection folder: it takes decisions, and keeps the folder's files in step with them."""

import logging
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat

from ddray import storage
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.datasets.draft import SYNTHETIC_MARKER, folded, tidy
from ddray.datasets.manifest import label_fault
from ddray.detection.decisions import (
    Decision,
    add_decision,
    performer_of,
    read_decisions,
    remove_decisions,
    update_labels,
)
from ddray.detection.events import within
from ddray.detection.folder import Detection, show_decisions
from ddray.detection.history import History
from ddray.detection.label_files import LEAST_LABEL_S, alone, clip_file, labelled_clips
from ddray.detection.labels import plain_name, sounds_normal
from ddray.detection.ledger import existing_history, latest
from ddray.errors import DdrayError, FootageGoneError, InputError
from ddray.review.moments import Moment, Moments
from ddray.review.playback import AROUND_S, LONGEST_S, Children, Playable, Player, kept_clip, shown_around
from ddray.review.queues import Filters, Queues, Ranked
from ddray.storage.paths import without_credentials
from ddray.wording import printable

log = logging.getLogger(__name__)

QUIET_S = 1.0
"""The tables are written anew this often at most, and for a fifth of the time at most."""


class Answer(BaseModel):
    """A decision as the page sends it."""

    video: str
    start_s: FiniteFloat
    end_s: FiniteFloat
    action: str
    about_s: tuple[FiniteFloat, FiniteFloat] | None = None


class Undoing(BaseModel):
    ids: list[Annotated[str, Field(pattern=r"^[0-9a-f]{24}$")]]


class Desk:
    """It may be shared between threads, and sees what other reviewers and jobs do to the folder."""

    def __init__(self, folder: str, page: Callable[[Detection], str]) -> None:
        self.folder = folder
        self._queues = Queues(Ranked(history := existing_history(folder)), [])
        self.moments, self.player = Moments(folder, history), Player()
        self._writer = Children("Writing the tables", partial(_write_tables, page), 1)
        self._reading, self._closing = threading.Lock(), threading.Event()
        self._shown: tuple[int, int] | None = None
        self._changes = 0
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._first = self.queues().events(Filters())["items"][:1]  # This ranks them before the page asks.

    def start(self) -> None:
        """Cut the first clip before it is asked for, and finish what a killed review left undone."""
        for work in (self._cut_first_clip, self._keep_missing_clips):
            threading.Thread(target=_warning_of_errors, args=(work,), daemon=True).start()
        self._follower.start()

    def close(self) -> None:
        self._closing.set()
        self._follower.join()
        self._writer.close()
        self.player.close()

    def history(self) -> History:
        with self._reading:
            before = self._queues.history
            if latest(self.folder)[0] != before.generation:
                self._queues = Queues(Ranked(history := existing_history(self.folder)), [])
                self.moments = Moments(self.folder, history)
            return self._queues.history

    def queues(self) -> Queues:
        self.history()
        decisions = read_decisions(self.folder)
        with self._reading:
            if decisions != self._queues.decisions:
                self._queues = Queues(self._queues.ranked, decisions)
            return self._queues

    def clip(self, video: str, start_s: float, end_s: float) -> Playable:
        """Where the footage has expired, a label's clip of the moment in the middle stands in."""
        try:
            return self.player.clip(self.history(), video, start_s, end_s)
        except FootageGoneError:
            if kept := self._kept_clip(self.queues(), video, start_s + AROUND_S, end_s - AROUND_S):
                return kept
            raise

    def decide(self, answer: Answer) -> dict[str, Any]:
        """Return when the decision, its clip and its row in labels.csv are saved, or say why it has no clip."""
        queues = self.queues()
        decision, shift_s = _decision(answer, queues)
        add_decision(self.folder, decision)
        self._changes += 1
        no_clip = None
        try:
            self._keep_clip(queues, decision, answer.video, shift_s)
        except (DdrayError, OSError) as error:  # The next start tries again.
            no_clip = without_credentials(str(error))
        update_labels(self.folder, self.history())
        span_s = {"start_s": decision.start_s + shift_s, "end_s": decision.end_s + shift_s}
        return {"id": decision.id, "action": decision.action, **span_s, "no_clip": no_clip}

    def undo(self, ids: Collection[str]) -> None:
        remove_decisions(self.folder, ids)
        self._changes += 1
        update_labels(self.folder, self.history())

    def _keep_clip(self, queues: Queues, decision: Decision, video: str, shift_s: float) -> None:
        """`shift_s` turns the decision's times into those of `video`, under which the page played it."""
        if not decision.is_label:
            return
        history, start_s, end_s = queues.history, decision.start_s + shift_s, decision.end_s + shift_s
        try:
            clip = self.player.clip_holding(history, video, start_s, end_s)
        except FootageGoneError:
            if not (kept := self._kept_clip(queues, video, start_s, end_s)):
                raise
            clip = kept
        if not set(clip.videos) <= set(decision.videos):  # Erasing such a video would not find this clip.
            clip = self.player.clip(history, video, *shown_around(start_s, end_s))
        if start_s < clip.start_s - LEAST_LABEL_S or clip.end_s - start_s < LEAST_LABEL_S:
            raise InputError("The footage in which it starts has expired.")
        span_s = max(0, start_s - clip.start_s), min(end_s, start_s + LONGEST_S, clip.end_s) - clip.start_s
        assert history.info
        if storage.exists(storage.join(history.info.input, SYNTHETIC_MARKER)):
            storage.write_bytes(storage.join(self.folder, SYNTHETIC_MARKER), b"")
        storage.create(clip_file(self.folder, decision.id, *span_s, clip.driver_region), clip.content)

    def _kept_clip(self, queues: Queues, video: str, start_s: float, end_s: float) -> Playable | None:
        (item,) = queues.items([Moment(video, start_s, end_s, "")])
        if not (decided := item["decision"]) or not (clip := labelled_clips(self.folder).get(decided["id"])):
            return None
        (videos,) = (each.videos for each in queues.decisions if each.id == decided["id"])
        return kept_clip(clip, decided["start_s"], videos)

    def _cut_first_clip(self) -> None:
        for item in self._first:
            with suppress(DdrayError, OSError):  # The page says so when it asks.
                self.player.clip(self.history(), item["video"], *shown_around(item["start_s"], item["end_s"]))

    def _keep_missing_clips(self) -> None:
        queues, clips = self.queues(), labelled_clips(self.folder)
        update_labels(self.folder, queues.history)
        for decision in reversed(queues.decisions):
            if decision.id not in clips and not self._closing.is_set():
                with suppress(InputError):
                    self._keep_clip(queues, decision, decision.video, 0)
                    update_labels(self.folder, self.history())

    def _follow(self) -> None:
        """A nightly job may have read the decisions before the latest, so its tables are written again too."""
        rest_s = QUIET_S
        while not self._closing.wait(rest_s):
            started_s = time.monotonic()
            has_failed = not _warning_of_errors(self._show_decisions)
            rest_s = 30 * QUIET_S if has_failed else max(QUIET_S, 4 * (time.monotonic() - started_s))
        _warning_of_errors(self._show_decisions)

    def _show_decisions(self) -> None:
        state = self.history().generation, self._changes
        if state != self._shown and (self._changes or self.queues().decisions):
            self._writer(self.folder)
        self._shown = state


def _write_tables(page: Callable[[Detection], str], folder: str) -> None:
    with alone(folder, "tables"):
        show_decisions(folder, page)


def _warning_of_errors(work: Callable[[], None]) -> bool:
    try:
        work()
    except (DdrayError, OSError) as error:
        log.warning("The files that show the decisions are not up to date: %s", error)
        return False
    return True


def _decision(answer: Answer, queues: Queues) -> tuple[Decision, float]:
    """Return it under the video in which it starts, and what turns that one's time into the answer's."""
    trip, to_trip_s = queues.trip_of(answer.video)
    edges_s = trip.edges_s
    start_s, end_s = max(0, answer.start_s + to_trip_s), min(edges_s[-1], answer.end_s + to_trip_s)
    if end_s - start_s < LEAST_LABEL_S:
        raise InputError(f"A moment needs at least {LEAST_LABEL_S:g} s of its trip. Move its start or its end.")
    row = trip.videos[bisect_right(edges_s, start_s + 1e-5) - 1]
    zero_s = row["trip_start_s"] - row["skip_s"]
    shift_s, (action, is_normal) = zero_s - to_trip_s, _named(answer.action, queues)
    about_s = answer.about_s if answer.about_s != (answer.start_s, answer.end_s) else None
    if about_s and about_s[0] >= about_s[1]:
        raise InputError("The moment that was shown ends before it starts.")
    times_s = [start_s, end_s, *(time_s + to_trip_s for time_s in about_s or ())]
    first, last = (bisect_right(edges_s, time_s) - 1 for time_s in (min(times_s) - AROUND_S, max(times_s) + AROUND_S))
    shown_s = (about_s[0] + to_trip_s, about_s[1] + to_trip_s) if about_s else (start_s, end_s)
    found = max(within(trip.events, *shown_s), key=lambda event: event.duration_s, default=None)
    # A newer model may have learned from the earlier decision, so its answer would flatter it.
    earlier = queues.ruling_on(row["trip"], *shown_s)
    decision = Decision(
        video=row["video"],
        start_s=round(start_s - zero_s, 6),
        end_s=round(end_s - zero_s, 6),
        action=action,
        is_normal=is_normal,
        about_s=about_s and (round(about_s[0] - shift_s, 6), round(about_s[1] - shift_s, 6)),
        videos=tuple(each["video"] for each in trip.videos[max(0, first) : last + 1]),
        performer=performer_of(row),
        found_by=earlier.decision.found_by if earlier else row["model"],
        found_action=earlier.decision.found_action if earlier else found.action if found else "",
    )
    return decision, shift_s


def _named(typed: str, queues: Queues) -> tuple[str, bool]:
    """Return the action in the spelling that is in use, and whether it is normal driving."""
    action, info = tidy(typed), queues.info
    if not action:
        raise InputError("Name the action.")
    if fault := label_fault(action, required=True) or (printable(action) != action and "holds a control character."):
        raise InputError(f"The action {fault}")
    known = {plain_name(folded(each)): each for each in (NO_DRIVER, UNCERTAIN, *queues.actions, *info.normals)}
    action = known.get(plain_name(folded(action)), info.normal if sounds_normal(action) else action)
    return action, action in info.normals
