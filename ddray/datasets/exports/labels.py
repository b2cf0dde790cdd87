"""What all labelling tools record, and the clips that it makes."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ddray.datasets import performers
from ddray.datasets.draft import Draft
from ddray.datasets.manifest import label_fault
from ddray.datasets.recordings import frame_rate_of
from ddray.datasets.table import plain
from ddray.datasets.video_search import VideoSearch
from ddray.errors import InputError, did_you_mean
from ddray.video.source import Source
from ddray.wording import some_of

PERFORMER_FIELDS = ("performer", "driver", "driver_id", "subject", "subject_id", "participant", "participant_id")
NO_LENGTH = "Labels that mark a moment, or do not end after they start, and are left out"
NO_ACTION = "Labels without an action, which are left out"
NO_SPANS = "Videos that have no spans where others have, and are left out"
ROLES = ("driver", "passenger")


class NoVideoError(InputError):
    """The tool was used on something else, such as pictures."""


@dataclass(frozen=True)
class Label:
    place: str
    """Where it is in its file, for messages."""
    video: str
    """As the tool names it."""
    fields: Mapping[str, str]
    layers: Sequence[str]
    """The fields that may hold its action."""
    span: tuple[float, float] | None = None
    """The start and end in seconds. None is the whole video."""
    counts_frames: bool = False
    """Whether `span` is instead the first frame, from 0, and the frame after the last."""
    frame_rate: float | None = None
    """What the tool counted frames at, if not the video's own rate."""

    def field(self, name: str) -> str:
        return next((value for key, value in self.fields.items() if plain(key) == plain(name)), "").strip()


@dataclass
class Export:
    """One file while it is read."""

    draft: Draft
    path: str
    search: VideoSearch
    tallies: Counter[str] = field(default_factory=Counter)

    def origin(self, place: str) -> str:
        return f"{self.draft.shown(self.path)}, {place}"

    def add(self, labels: Sequence[Label]) -> None:
        draft, shown = self.draft, self.draft.shown(self.path)
        videos = {label.video for label in labels}
        labels = _with_fields_of_videos(_with_spans_of_people(labels, draft.settings.columns.performer))
        if without_spans := videos - {label.video for label in labels}:
            self.tallies[NO_SPANS] = len(without_spans)
        layer = self._action_field(labels)
        by_video = defaultdict(list)
        for label in sorted(labels, key=lambda label: (label.video, label.span or (0, 0))):
            if label.field(layer):
                by_video[label.video].append(label)
            elif not label.layers or plain(layer) in map(plain, label.layers):
                self.tallies[NO_ACTION] += 1
        for video, own in by_video.items():
            with draft.collecting(self.origin(own[0].place)):
                self._add_clips(self.search.find(video, self.path), own, layer)
        draft.notes += [f"{shown}: {what}: {count:,}." for what, count in self.tallies.items()]

    def _action_field(self, labels: Sequence[Label]) -> str:
        columns = self.draft.settings.columns
        filled = list(dict.fromkeys(name for label in labels for name, value in label.fields.items() if value))
        if columns.action:
            if labels and plain(columns.action) not in map(plain, filled):
                hint = did_you_mean(columns.action, filled) or f" Its fields are {some_of(filled)}."
                raise InputError(f'no label has "{columns.action}", which dataset.columns.action names.{hint}')
            return columns.action
        people = [plain(name) for name in ([columns.performer] if columns.performer else PERFORMER_FIELDS)]
        layers: list[str] = []
        for label in labels:
            own = [name for name in label.layers if label.fields.get(name)]
            # A tier that is called "driver" and has spans of its own is about what the driver does.
            kept = own if label.span and len(own) == 1 else [name for name in own if plain(name) not in people]
            layers += [name for name in kept if name not in layers]
        if len(layers) > 1:
            raise InputError(f"any of {some_of(layers)} may hold the actions. Name one as dataset.columns.action.")
        return layers[0] if layers else ""

    def _add_clips(self, source: Source, labels: Sequence[Label], layer: str) -> None:
        draft = self.draft
        names = [self._performer(label, source, layer) for label in labels]
        if draft.labelled and not any(names):
            raise InputError(
                f'nothing says who the performer of "{draft.relative(source.path)}" is. {performers.ADVICE}'
            )
        if draft.labelled and (roles := [name for name in names if plain(name) in ROLES]):
            raise InputError(f'its performer would be "{roles[0]}", which is a seat and no person. {performers.ADVICE}')
        counts_own_frames = any(label.counts_frames and not label.frame_rate for label in labels)
        video_rate = draft.settings.label_rate or (frame_rate_of(source) if counts_own_frames else 1)
        for label, performer in zip(labels, names, strict=True):
            rate = (draft.settings.label_rate or label.frame_rate or video_rate) if label.counts_frames else 1
            start_s, end_s = (round(max(edge / rate, 0), 6) for edge in label.span or (0, 1))
            if not start_s < end_s < math.inf:
                self.tallies[NO_LENGTH] += 1
                continue
            with draft.forgiving(origin := self.origin(label.place)):
                for role, value in (("performer", performer), ("action", label.field(layer))):
                    if fault := label_fault(value, required=draft.labelled):
                        raise InputError(f"the {role} {fault}")
                span = (start_s, end_s) if label.span else (None, None)
                draft.add(source, origin, performer or None, label.field(layer), span)

    def _performer(self, label: Label, source: Source, layer: str) -> str:
        if performers.is_in_paths(self.draft):
            return performers.performer_in_path(self.draft, source.path)
        chosen = self.draft.settings.columns.performer
        names = [chosen] if chosen else [name for name in PERFORMER_FIELDS if plain(name) != plain(layer)]
        return next(filter(None, map(label.field, names)), "")


def _with_spans_of_people(labels: Sequence[Label], layer: str | None) -> list[Label]:
    """Where the performer has a tier or a timeline of their own, give each label the one that it lies within."""
    people, others = defaultdict(list), []
    for label in labels:
        if layer and label.span and [*map(plain, label.layers)] == [plain(layer)]:
            people[label.video].append((label.span, label.field(layer)))
        else:
            others.append(label)

    def named(label: Label) -> Label:
        middle = sum(label.span or ()) / 2
        name = next((name for (start, end), name in people[label.video] if start <= middle <= end), None)
        return replace(label, fields={**label.fields, layer: name}) if layer and name else label

    return list(map(named, others))


def _with_fields_of_videos(labels: Sequence[Label]) -> list[Label]:
    """Where a file has spans, what it says of a whole video is no clip, and holds for each of its spans."""
    of_videos: dict[str, dict[str, str]] = defaultdict(dict)
    for label in labels:
        if not label.span:
            of_videos[label.video] |= label.fields
    clips = [label for label in labels if label.span] or labels
    return [replace(label, fields={**of_videos[label.video], **label.fields}) for label in clips]
