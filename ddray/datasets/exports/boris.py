"""BORIS: a project file, or its events exported as an aggregated or a tabular table."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from math import inf
from typing import Any

from ddray.datasets.draft import folded
from ddray.datasets.exports.labels import NO_LENGTH, Export, Label
from ddray.datasets.table import Sheet, plain, read_table
from ddray.datasets.times import parse_seconds
from ddray.errors import InputError

AGGREGATED = {"Observation id", "Subject", "Behavior", "Start (s)", "Stop (s)"}
TABULAR = {"Subject", "Behavior", "Behavioral category", "Time"}
NO_SUBJECT = "No focal subject"
_MINUS = ("-", "−")
_HEADINGS = {
    "media": ("Source", "Media file path", "Media file", "Media file name"),
    "Status": ("Status", "Behavior type"),
}
_OPTIONAL = (*AGGREGATED, *TABULAR, "media", "Status", "Time offset (s)", "Media duration (s)")


@dataclass
class _Observation:
    """Its videos play one after another, and events are timed on the whole."""

    export: Export
    starts_s: Mapping[str, float]
    """When each video starts, on the events' clock."""
    _open: dict[tuple[str, ...], tuple[str, float, Mapping[str, str]]] = field(default_factory=dict)

    def state(self, place: str, start_s: float, end_s: float, fields: Mapping[str, str]) -> Iterator[Label]:
        """Yield a label in each video that the state reaches into."""
        if end_s <= start_s:
            self.export.tallies[NO_LENGTH] += 1
        if not self.starts_s:
            self.export.tallies["Events of observations without a video, which are left out"] += 1
        starts_s = sorted(self.starts_s.items(), key=lambda pair: pair[1])
        for (video, from_s), (_, until_s) in zip(starts_s, [*starts_s[1:], ("", inf)], strict=False):
            if (first_s := max(start_s, from_s)) < (last_s := min(end_s, until_s)):
                yield Label(place, video, fields, ["Behavior"], (first_s - from_s, last_s - from_s))

    def toggle(self, place: str, time_s: float, fields: Mapping[str, str], status: str = "") -> Iterator[Label]:
        """Start a state or stop it. A project does not say which."""
        names = "Subject", "Behavior", *(name for name in fields if name.startswith("Modifier"))
        key = tuple(folded(fields[name]) for name in names)
        started = self._open.pop(key, None)
        if started and status != "START":
            yield from self.state(started[0], started[1], time_s, started[2])
            return
        if started or status == "STOP":
            self._note_unpaired(started[0] if started else place)
        if status != "STOP":
            self._open[key] = place, time_s, fields

    def close(self) -> None:
        for place, _, _ in self._open.values():
            self._note_unpaired(place)

    def _note_unpaired(self, place: str) -> None:
        self.export.draft.notes.append(f"{self.export.origin(place)} is left out: its state has only one end.")


def is_project(document: Any) -> bool:
    return isinstance(document, dict) and {"observations", "behaviors_conf"} <= document.keys()


def project_labels(export: Export, project: Any) -> Iterator[Label]:
    states = {each["code"] for each in project["behaviors_conf"].values() if "state" in each["type"].lower()}
    for name, saved in project["observations"].items():
        videos = saved["file"].get("1", []) if saved["type"] == "MEDIA" else []
        media = saved.get("media_info", {})
        starts_s = _one_after_another(videos, (media["length"][each] for each in videos[:-1]), saved["time offset"])
        if saved.get("media_creation_date_as_offset"):
            starts_s = {video: saved["time offset"] + media["media_creation_time"][video] for video in videos}
        observation = _Observation(export, starts_s)
        variables = {key: str(value) for key, value in saved.get("independent_variables", {}).items()}
        for time_s, subject, behavior, modifiers, *_ in sorted(saved["events"], key=lambda event: event[0]):
            fields = {**variables, "Observation id": name, "Subject": str(subject), "Behavior": str(behavior)}
            fields |= {f"Modifier #{number}": each for number, each in enumerate(modifiers.split("|"), start=1)}
            if behavior in states:
                yield from observation.toggle(f'"{name}" at {time_s} s', float(time_s), fields)
            else:
                export.tallies[NO_LENGTH] += 1
        observation.close()


def table_labels(export: Export, _: object) -> Iterator[Label]:
    sheet = read_table(export.path, export.draft.shown(export.path), (), _OPTIONAL, _HEADINGS)
    export.draft.problems += sheet.problems
    above = {row[0].strip(): row[1].strip() for row in sheet.preamble if row[1:]}  # Before BORIS 8
    rows = sorted(sheet, key=lambda row: row[1].get("Observation id", ""))
    for name, group in groupby(rows, key=lambda row: row[1].get("Observation id", "")):
        own = [(number, {**above, **row}) for number, row in group]
        observation = _Observation(export, _starts_in_table(name, sheet, [row for _, row in own]))
        for number, row in own:
            fields = row | {"Subject": "" if plain(row["Subject"]) == plain(NO_SUBJECT) else row["Subject"]}
            place, status = f"row {number}", row.get("Status", "").upper()
            with export.draft.forgiving(export.origin(place)):
                if status == "POINT":
                    export.tallies[NO_LENGTH] += 1
                elif "Start (s)" in sheet.columns:
                    start_s, end_s = (_seconds(row[edge]) for edge in ("Start (s)", "Stop (s)"))
                    yield from observation.state(place, start_s, end_s, fields)
                else:
                    yield from observation.toggle(place, _seconds(row["Time"]), fields, status)
        observation.close()


def _starts_in_table(name: str, sheet: Sheet, rows: list[dict[str, str]]) -> dict[str, float]:
    """The media are written `player #1:a.mp4;b.mp4|player #2:c.mp4`, and their lengths likewise."""
    first = rows[0]
    listed = {re.sub(r"^player #1: ?|\|player #.*", "", row.get("media", "")) for row in rows} - {"", "NA"}
    videos = [video for each in listed for video in re.split(r"(?<=\.\w{3});|(?<=\.\w{2});|(?<=\.\w{4});", each)]
    lengths = first.get("Media duration (s)", "").partition("|")[0].split(";")
    several_above = sum(row[0].strip() == "Player #1" for row in sheet.preamble if row) > 1
    if len(listed) > 1 or several_above or len(lengths) < len(videos):
        raise InputError(
            f'the observation "{name or first.get("Observation id")}" has several videos, and this table does not say '
            "where each starts. Give the .boris project, or export it again with BORIS 9 or later."
        )
    lengths_s = (_seconds(length) for length in lengths[: len(videos) - 1])
    return _one_after_another(videos, lengths_s, _seconds(first.get("Time offset (s)") or "0"))


def _one_after_another(videos: Iterable[str], lengths_s: Iterable[float], offset_s: float) -> dict[str, float]:
    return dict(zip(videos, accumulate(lengths_s, initial=float(offset_s)), strict=False))


def _seconds(text: str) -> float:
    """A time offset can make times negative. BORIS writes no mark between thousands."""
    return (-1 if text.startswith(_MINUS) else 1) * parse_seconds(text.lstrip("".join(_MINUS)), ".,")
