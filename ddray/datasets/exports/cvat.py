"""CVAT's own XML for a video: tracks in "CVAT for video", and tags or shapes on frames in "CVAT for images"."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from ddray.datasets.exports.labels import NO_LENGTH, PERFORMER_FIELDS, Export, Label, NoVideoError
from ddray.datasets.table import plain

ZIPPED_NAME = "annotations.xml"

type Fields = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class _Task:
    name: str
    video: str
    offset: int
    """A project numbers the frames of its videos as if they were joined."""
    step: int
    end: int


def is_document(document: Any) -> bool:
    return isinstance(document, Element) and document.tag == "annotations" and document.find("meta") is not None


def labels(export: Export, document: Element) -> Iterator[Label]:
    tasks = dict(_tasks(document))
    columns = export.draft.settings.columns
    # Other attributes, such as blur, may change from frame to frame without ending the action.
    telling = {plain(name) for name in ("label", columns.action, columns.performer, *PERFORMER_FIELDS) if name}
    stretches: dict[tuple[_Task, frozenset[tuple[str, str]]], list[tuple[int, int]]] = defaultdict(list)
    first_fields: dict[frozenset[tuple[str, str]], Fields] = {}
    for element in document:
        if element.tag in ("track", "image"):
            task = tasks[element.attrib["task_id"]] if len(tasks) > 1 else next(iter(tasks.values()))
            for fields, first, end in (_track if element.tag == "track" else _image)(element, task):
                kind = frozenset(pair for pair in fields if plain(pair[0]) in telling)
                first_fields.setdefault(kind, fields)
                stretches[task, kind].append((first - task.offset, end - task.offset))
    for (task, kind), own in stretches.items():
        for first, end in _joined(own):
            if end - first <= task.step:
                export.tallies[NO_LENGTH] += 1
            else:
                about = {"task": task.name, **dict(first_fields[kind])}
                yield Label(f"frame {first + task.offset}", task.video, about, ["label"], (first, end), True)


def _tasks(document: Element) -> Iterator[tuple[str, _Task]]:
    offsets: dict[str, int] = defaultdict(int)
    found = [*document.findall("meta//task"), *document.findall("meta/job")]
    if not found:
        raise KeyError("meta/task")
    for task in sorted(found, key=lambda each: int(each.findtext("id") or 0) if len(found) > 1 else 0):
        step = int(match[1]) if (match := re.search(r"step=(\d+)", task.findtext("frame_filter", ""))) else 1
        name, subset = task.findtext("name", ""), task.findtext("subset", "")
        video = task.findtext("source") or document.findtext("meta/source") or name
        offset = offsets[subset]
        yield (
            task.findtext("id", ""),
            _Task(name, video, offset, step, offset + int(task.findtext("stop_frame") or 0) + 1),
        )
        offsets[subset] += int(task.findtext("start_frame") or 0) + step * int(task.findtext("size") or 0)


def _track(track: Element, task: _Task) -> Iterator[tuple[Fields, int, int]]:
    """Each shape holds until the next, unless it says that the object has left."""
    shapes = sorted((each for each in track if "frame" in each.attrib), key=lambda each: int(each.attrib["frame"]))
    frames = [int(shape.attrib["frame"]) for shape in shapes]
    fields = {"label": track.attrib["label"], **_attributes(track)}
    for shape, first, following in zip(shapes, frames, [*frames[1:], None], strict=False):
        fields |= _attributes(shape)
        # A skeleton does not say so itself: it has left when all its points have.
        if any(each.get("outside") != "1" for each in shape.findall("points") or [shape]):
            yield tuple(fields.items()), first, max(task.end, first + task.step) if following is None else following


def _image(image: Element, task: _Task) -> Iterator[tuple[Fields, int, int]]:
    frame = re.fullmatch(r"frame_(\d+)(\.\w+)?", image.attrib["name"])
    if not frame:
        raise NoVideoError("it labels separate pictures, and not a video. List them in a manifest.")
    for mark in image:
        fields = {"label": mark.attrib["label"], **_attributes(mark)}
        yield tuple(fields.items()), int(frame[1]), int(frame[1]) + task.step


def _attributes(element: Element) -> dict[str, str]:
    values = {each.attrib["name"]: each.text or "" for each in element.findall("attribute")}
    return {name: "" if value == "__undefined__" else value for name, value in values.items()}


def _joined(stretches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, end in sorted(stretches):
        if joined and first <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((first, end))
    return joined
