"""Label Studio's exports of video tasks, as JSON, JSON-MIN or CSV."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ddray.datasets.documents import expecting
from ddray.datasets.exports.labels import Export, Label, NoVideoError
from ddray.datasets.listing import suffix
from ddray.datasets.table import plain, read_table
from ddray.video.source import VIDEO_EXTENSIONS

COLUMNS = {"annotation_id", "annotator", "id"}
_BOOKKEEPING = {*COLUMNS, "created_at", "updated_at", "lead_time", "agreement", "reviewer"}
_RATE_FIELDS = ("fps", "framerate")
_CHOICES = ("choices", "text", "number", "taxonomy")
_JSON_CELL = re.compile(r'\[[{"]|\{"')
_SERVED = re.compile(r"^.*/data/local-files/\?d=|^.*\bupload/(\d+/)?")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
UNKNOWN_RATE = (
    "Labels that are counted at their video's own frame rate (if the project's <Video> tag has another frameRate, or "
    "none, which means 24, set dataset.label_rate to that)"
)

type Annotation = Mapping[str, Any]
"""As JSON-MIN has it: the task's data, and for each control a choice or a list of regions."""


def is_export(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and ({"data", "annotations"} <= first.keys() or first.keys() >= COLUMNS)


def json_labels(export: Export, document: Any) -> Iterator[Label]:
    tasks = document if isinstance(document, list) else [document]
    return _labels(export, (each for task in tasks for each in (_flattened(task) if "annotations" in task else [task])))


def table_labels(export: Export, _: object) -> Iterator[Label]:
    sheet = read_table(export.path, export.draft.shown(export.path), sorted(COLUMNS))
    export.draft.problems += sheet.problems
    annotations = []
    for number, row in sheet:
        with export.draft.forgiving(export.origin(f"row {number}")), expecting("as Label Studio saves it"):
            annotations.append(
                {name: json.loads(cell) if _JSON_CELL.match(cell) else cell for name, cell in row.items()}
            )
    return _labels(export, annotations)


def _flattened(task: Mapping[str, Any]) -> Iterator[Annotation]:
    for annotation in task["annotations"]:
        if annotation.get("was_cancelled"):
            continue
        flat = {**task["data"], "id": task.get("id"), "annotation_id": annotation.get("id")}
        regions: dict[object, dict[str, Any]] = {}
        for result in sorted(annotation["result"], key=lambda result: bool(_choice(result.get("value", {})))):
            name, value = result.get("from_name"), result.get("value", {})  # A relation has neither.
            if choice := _choice(value):  # One that is made for a region has that region's id.
                regions.get(result.get("id"), flat)[name] = choice
            elif name:
                regions[result.get("id", len(regions))] = region = dict(value)
                flat[name] = [*(flat[name] if isinstance(flat.get(name), list) else []), region]
        yield flat | {"ground_truth": annotation.get("ground_truth"), "_data": list(task["data"])}


def _choice(value: Mapping[str, Any]) -> str:
    chosen: Any = next((value[kind] for kind in _CHOICES if kind in value), [])
    several = chosen if isinstance(chosen, list) else [chosen]
    return "+".join("/".join(each) if isinstance(each, list) else str(each) for each in several)


def _simplified(value: Any) -> Any:
    """JSON-MIN and CSV give one choice as text, but several choices, a number or a taxonomy as a whole result."""
    result = value[0] if isinstance(value, list) and len(value) == 1 else value
    is_choice = isinstance(result, dict) and result and result.keys() <= set(_CHOICES)
    return _choice(result) if is_choice else value


def _labels(export: Export, annotations: Iterable[Annotation]) -> Iterator[Label]:
    by_task = defaultdict(list)
    for number, annotation in enumerate(annotations):
        by_task[annotation["id"] or f"number {number + 1}"].append(annotation)
    for task, own in by_task.items():
        annotation = max(own, key=lambda each: (bool(each.get("ground_truth")), float(each["annotation_id"] or 0)))
        if own[1:]:
            export.tallies["Tasks annotated more than once, whose ground truth or else latest is read"] += 1
        fields = _texts({name: _simplified(value) for name, value in annotation.items() if name not in _BOOKKEEPING})
        source = _video_field(export, fields)
        video = _video(export, fields[source])
        rate = next((float(value) for name, value in fields.items() if plain(name) in _RATE_FIELDS and value), None)
        data = [source, *annotation.get("_data", ())]
        choices = [name for name in fields if name not in data and plain(name) not in _RATE_FIELDS]
        yield Label(f"task {task}", video, fields, choices)
        for control, regions in annotation.items():
            for region in regions if isinstance(regions, list) else ():
                if isinstance(region, dict):
                    origin = export.origin(f'task {task}, a region of "{control}"')
                    with export.draft.forgiving(origin), expecting("as Label Studio saves it"):
                        yield from _region_labels(export, f"task {task}", video, control, region, rate)


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if type(value) in (str, int, float)}


def _video_field(export: Export, fields: Mapping[str, str]) -> str:
    named = [name for name in fields if plain(name) == plain(export.draft.settings.columns.path or "video")]
    videos = [name for name, value in fields.items() if suffix(re.sub(r"\?(?!d=).*", "", value)) in VIDEO_EXTENSIONS]
    if not (named or videos):
        raise NoVideoError("a task has no video. Name the field that holds it as dataset.columns.path.")
    return [*named, *videos][0]


def _video(export: Export, url: str) -> str:
    """An upload gets a prefix, which a copy of Label Studio's media folder has and the original has not."""
    name = _SERVED.sub("", url)
    if name == url or not _UPLOAD_PREFIX.match(name) or export.search.has(name):
        return name
    return _UPLOAD_PREFIX.sub("", name)


def _region_labels(
    export: Export, place: str, video: str, control: str, region: Mapping[str, Any], rate: float | None
) -> Iterator[Label]:
    fields = _texts(region) | {control: "+".join(region.get("timelinelabels") or region.get("labels") or ())}
    if "start" in region:  # drawn on the sound's waveform
        yield Label(place, video, fields, [control], (float(region["start"]), float(region["end"])))
        return
    if "timelinelabels" in region and "ranges" not in region:
        return  # Some versions save each box a second time, as a timeline label.
    if region.get("framesCount") and region.get("duration"):
        rate = rate or region["framesCount"] / region["duration"]
    elif timed := [each for each in region.get("sequence", ()) if each.get("time")]:
        rate = rate or timed[-1]["frame"] / timed[-1]["time"]
    ranges = [(each["start"], each["end"]) for each in region.get("ranges", ())]
    for first, last in [*ranges, *_lifespans(region.get("sequence", ()), region.get("framesCount"))]:
        if not (rate or export.draft.settings.label_rate):
            export.tallies[UNKNOWN_RATE] += 1
        yield Label(
            place, video, fields, [control], (float(first) - 1, float(last)), True, rate
        )  # Frames count from 1.


def _lifespans(keyframes: Sequence[Mapping[str, Any]], frame_count: int | None) -> Iterator[tuple[int, int]]:
    """A box lasts from a keyframe until one that is not enabled, or else to the video's end."""
    first = None
    for keyframe in sorted(keyframes, key=lambda each: each["frame"]):
        first = keyframe["frame"] if first is None else first
        if not keyframe["enabled"]:
            yield first, keyframe["frame"]
            first = None
    if first is not None:
        yield first, frame_count or max(each["frame"] for each in keyframes)
