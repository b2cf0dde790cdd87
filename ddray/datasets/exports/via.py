"""The VGG Image Annotator's video tool (VIA 3): a project file, or either of its CSV exports."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ddray.datasets.documents import expecting
from ddray.datasets.exports.labels import Export, Label
from ddray.datasets.table import read_table
from ddray.datasets.times import parse_seconds
from ddray.errors import InputError

COLUMNS = {"file_list", "metadata"}
_EDGES = ("temporal_segment_start", "temporal_segment_end")
_COORDINATES = "temporal_coordinates"
_ATTRIBUTES_COMMENT = "# ATTRIBUTE"
_UNLABELLED = ("_DEFAULT", "Default", "default")
_TEXT_TYPE = 1
_NUMBERED = "Labels that may be an option's number, whose name only the project file or the full CSV export has"


def is_project(document: Any) -> bool:
    return isinstance(document, dict) and {"attribute", "file", "metadata", "view"} <= document.keys()


def project_labels(export: Export, project: Any) -> Iterator[Label]:
    for name, entry in project["metadata"].items():
        file = project["file"][str(project["view"][str(entry["vid"])]["fid_list"][0])]
        is_linked = file.get("src") and not file["src"].startswith("data:")
        fields = _fields(entry["av"], project["attribute"])
        yield from _label(export, f'"{name}"', file["src"] if is_linked else file["fname"], entry["z"], fields)


def table_labels(export: Export, _: object) -> Iterator[Label]:
    sheet = read_table(export.path, export.draft.shown(export.path), sorted(COLUMNS), (*_EDGES, _COORDINATES))
    export.draft.problems += sheet.problems
    attributes = None
    if _COORDINATES in sheet.columns:  # This export has attributes and options by number, and their names above.
        comment = next((row[0] for row in sheet.preamble if row and row[0].startswith(_ATTRIBUTES_COMMENT)), "")
        try:
            attributes = json.loads(comment.partition("=")[2])
        except ValueError:
            raise InputError(
                f'its "{_ATTRIBUTES_COMMENT}" line is missing or changed, as by a spreadsheet. Export it again.'
            ) from None
    for number, row in sheet:
        with export.draft.forgiving(export.origin(place := f"row {number}")), expecting("as VIA saves it"):
            values, video = json.loads(row["metadata"] or "{}"), json.loads(row["file_list"])[0]
            if attributes is None:
                times_s = [parse_seconds(row[edge], ".,") for edge in _EDGES if row[edge]]
                if any(str(each).isdecimal() for each in values.values()):
                    export.tallies[_NUMBERED] += 1
                yield from _label(export, place, video, times_s, {key: str(each) for key, each in values.items()})
            else:
                yield from _label(export, place, video, json.loads(row[_COORDINATES]), _fields(values, attributes))


def _fields(values: Mapping[str, Any], attributes: Mapping[str, Any]) -> dict[str, str]:
    fields = {}
    for number, value in values.items():
        if attribute := attributes.get(number):  # The values of a deleted attribute stay behind.
            attribute = {"aname": attribute} if isinstance(attribute, str) else attribute
            options = attribute.get("options", {}) if attribute.get("type") != _TEXT_TYPE else {}
            fields[attribute["aname"]] = ",".join(options.get(each, each) for each in str(value).split(","))
    return fields


def _label(export: Export, place: str, video: str, times_s: Sequence[float], fields: dict[str, str]) -> Iterator[Label]:
    fields = {name: value for name, value in fields.items() if value not in _UNLABELLED}
    if len(times_s) == 1:
        export.tallies["Regions in single frames, which are left out"] += 1
    else:
        span = (float(times_s[0]), float(times_s[-1])) if times_s else None
        yield Label(place, str(video), fields, list(fields), span)
