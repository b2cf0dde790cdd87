"""ELAN's .eaf files, whose tiers hold annotations between shared time slots."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element

from ddray.datasets.exports.labels import Export, Label
from ddray.errors import InputError
from ddray.wording import some_of


def is_document(document: Any) -> bool:
    return isinstance(document, Element) and document.tag == "ANNOTATION_DOCUMENT"


def labels(export: Export, document: Element) -> Iterator[Label]:
    video, origin_ms = _video(export, document)
    times_ms = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")}
    attached: dict[str | None, dict[str, str]] = defaultdict(dict)
    for tier in document.iter("TIER"):
        for reference in tier.iter("REF_ANNOTATION"):
            attached[reference.get("ANNOTATION_REF")][tier.attrib["TIER_ID"]] = _value(reference)
    # Some people give each action a tier, and leave its annotations empty.
    has_values = any(map(_value, document.iter("ALIGNABLE_ANNOTATION")))
    for tier in document.iter("TIER"):
        name = tier.attrib["TIER_ID"]
        about = {"tier": name, "participant": tier.get("PARTICIPANT", ""), "annotator": tier.get("ANNOTATOR", "")}
        for annotation in tier.iter("ALIGNABLE_ANNOTATION"):
            start_ms, end_ms = (times_ms[annotation.attrib[f"TIME_SLOT_REF{edge}"]] for edge in "12")
            if start_ms is None or end_ms is None:
                export.tallies["Annotations that are not aligned in time, and are left out"] += 1
                continue
            identifier = annotation.get("ANNOTATION_ID")
            fields = {**about, **attached[identifier], name: _value(annotation)}
            span = (float(start_ms) + origin_ms) / 1000, (float(end_ms) + origin_ms) / 1000
            yield Label(f'tier "{name}", {identifier}', video, fields, [name if has_values else "tier"], span)


def _value(annotation: Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "").strip()


def _video(export: Export, document: Element) -> tuple[str, float]:
    """Return the linked video, and the time in it at which the annotations' clock starts."""
    linked = [each for each in document.iter("MEDIA_DESCRIPTOR") if not each.get("MIME_TYPE", "").startswith("audio")]
    if not linked:
        return "", 0
    names = [posixpath.basename(each.attrib["MEDIA_URL"]) for each in linked]
    view = export.draft.settings.view or ""
    chosen = next((place for place, name in enumerate(names) if view.casefold() in name.casefold()), None)
    if chosen is None:
        raise InputError(f'dataset.view is "{view}", which is not in the name of any of its videos: {some_of(names)}.')
    if len(linked) > 1 and not view:
        export.tallies["Further videos, which dataset.view can choose by a part of their name"] = len(linked) - 1
    media = linked[chosen]
    origin_ms = float(media.get("TIME_ORIGIN", 0))
    with suppress(InputError, KeyError):
        export.search.find(media.attrib["RELATIVE_MEDIA_URL"], export.path)
        return media.attrib["RELATIVE_MEDIA_URL"], origin_ms
    return media.attrib["MEDIA_URL"], origin_ms
