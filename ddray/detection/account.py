"""What a run of `detect` tells its user: what was new, what failed, and what to know of the rest."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow.compute as pc

from ddray.datasets.dataset import Failure
from ddray.datasets.footage import Footage
from ddray.detection.folder import News
from ddray.detection.history import INCOMPLETE, History, TripRecord
from ddray.detection.night import Night
from ddray.wording import counted, some_of


def news_of(night: Night, new: Collection[str], trips: Sequence[TripRecord], skipped: Sequence[TripRecord]) -> News:
    """`new` are the names of the videos that were new or had changed."""
    rows = {row["video"]: row for trip in trips for row in trip.videos}
    before = {row["video"]: row for row in night.history.rows("video", rows)}
    return News(
        added=sorted(rows.keys() - before.keys()),
        redone=sorted(name for name, row in before.items() if name in new or row["basis"] != rows[name]["basis"]),
        incomplete=sorted(name for name, row in rows.items() if name in new and row["status"] == INCOMPLETE),
        road_facing=sorted(trip.videos[0]["video"] for trip in skipped),
    )


def failures_of(night: Night, footage: Footage, unread: Mapping[str, str]) -> list[Failure]:
    """`unread` are reasons by path. A listed file that is gone has not failed if the history holds it."""
    missing, history = footage.missing, night.history
    held = {row["video"] for row in history.rows("video", missing)}
    reasons = {night.listed[path].name: why for path, why in unread.items()}
    reasons |= {name: why for name, why in missing.items() if name not in held and not history.forgot(name)}
    return [Failure(input=name, reason=why) for name, why in sorted(reasons.items())]


def notes_of(night: Night, footage: Footage, history: History, news: News) -> list[str]:
    unnamed = [row["video"] for row in history.rows("video", news.added) if night.roster and not row["performer"]]
    findings = {
        "Incomplete, so scored only as far as they go, and done again when they have grown": news.incomplete,
        "Incomplete now, so they keep the events that they had when they were whole": night.cut_short,
        "Skipped, as their camera faces the road (fleet.skip_road_facing)": news.road_facing,
        "Skipped, as each is a copy of another video of its camera and time": night.copies,
        "Not listed in the folder's manifest, and read all the same": [
            name for name in footage.unlisted if not history.forgot(name)
        ],
        "Not covered by the roster, so they have no driver": unnamed,
    }
    notes = [f"{finding}: {some_of(names)}." for finding, names in findings.items() if names]
    if older := pc.sum(history.is_from_earlier_model(night.key), min_count=0).as_py():
        notes.append(
            f"The events of {counted(older, 'video')} are those of an earlier model or setting, which the column "
            "`model` names. Their footage and the features that this model needs are gone."
        )
    return notes
