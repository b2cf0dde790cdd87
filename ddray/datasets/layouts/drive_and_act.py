"""Drive&Act: mid-level activities in chunks of three seconds, with three splits by participant."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ddray.datasets.draft import Draft
from ddray.datasets.layouts.annotations import choose_view, frame_number
from ddray.datasets.recordings import frame_rate_of, video_source
from ddray.datasets.table import read_table
from ddray.errors import InputError
from ddray.storage import FileInfo
from ddray.wording import some_of

COLUMNS = ("participant_id", "file_id", "frame_start", "frame_end", "activity")
_ANNOTATION = re.compile(r"/(?P<view>[^/]+)/midlevel\.chunks_90\.split_(?P<split>\d+)\.(?P<part>train|val|test)\.csv$")

type Activity = tuple[str, ...]
"""The cells of COLUMNS."""


def annotation_files(files: Sequence[FileInfo]) -> list[str]:
    return [file.path for file in files if _ANNOTATION.search(file.path)]


def read(draft: Draft, annotations: Sequence[str], files: Sequence[FileInfo]) -> None:
    matches = [match for path in annotations if (match := _ANNOTATION.search(path))]
    # <view>/<participant>/<run>.mp4
    videos = {"/".join(file.path.split("/")[-3:])[:-4]: file for file in files if file.path.lower().endswith(".mp4")}
    views = {match["view"] for match in matches}
    view = choose_view(draft, "Drive&Act", views & {name.split("/")[0] for name in videos} or views, "kinect_color")
    chunks, folds = _read_chunks(draft, [match for match in matches if match["view"] == view])
    by_video = defaultdict(list)
    for chunk in chunks:
        by_video[f"{view}/{chunk[1]}"].append(chunk)
    empty = 0
    for name, listed in sorted(by_video.items()):
        # One row alone that names a video is a slip. Many mean that the download is not whole.
        is_slip = (
            name not in videos
            and len(listed) == 1
            and any(listed[0][0] == chunk[0] for chunk in chunks.keys() - listed)
        )
        with (draft.forgiving if is_slip else draft.collecting)(f"{chunks[listed[0]]}, {name}.mp4"):
            if name not in videos:
                raise InputError(f"the video is not in {draft.shown(draft.root)}. Unpack the view's videos there.")
            source = video_source(videos[name], draft.settings.frame_rate)
            rate = frame_rate_of(source)
            for chunk in listed:
                participant, _, first, end, activity = chunk
                with draft.forgiving(chunks[chunk]):
                    if not participant or not activity:
                        raise InputError("the participant or the activity is empty.")
                    span = max(frame_number(first), 0) / rate, frame_number(end) / rate
                    if span[1] > span[0]:
                        draft.add(source, chunks[chunk], participant, activity, span, folds.get(participant))
                    else:
                        empty += 1
    if empty:
        draft.notes.append(f"Rows without length that were left out: {empty:,}.")


def _read_chunks(draft: Draft, matches: Sequence[re.Match[str]]) -> tuple[dict[Activity, str], dict[str, str]]:
    """Return where each chunk is first listed, since every split lists all, and the split that tests a participant."""
    splits = sorted({int(match["split"]) for match in matches})
    if draft.settings.split not in (None, *splits):
        raise InputError(f"dataset.split is {draft.settings.split}, but this copy of Drive&Act has splits {splits}.")
    chunks: dict[Activity, str] = {}
    tested_in = defaultdict(set)
    for match in matches:
        if draft.settings.split not in (None, int(match["split"])):
            continue
        shown = draft.shown(match.string)
        with draft.collecting():
            table = read_table(match.string, shown, COLUMNS, is_published=True)
            draft.notes += table.problems
            people: dict[str, Counter[str]] = defaultdict(Counter)
            for _, row in table:
                people[row["file_id"]][row["participant_id"]] += 1
            for number, row in table:
                # A mistyped participant would be a new driver, or move a true one into this split's test.
                ((usual, count),) = people[row["file_id"]].most_common(1)
                if people[row["file_id"]][row["participant_id"]] < count:
                    draft.notes.append(f'{shown}, row {number} is left out: its video shows the participant "{usual}".')
                    continue
                chunks.setdefault(tuple(row[name] for name in COLUMNS), f"{shown}, row {number}")
                if match["part"] == "test":
                    tested_in[row["participant_id"]].add(match["split"])
    twice = sorted(participant for participant, tests in tested_in.items() if len(tests) > 1)
    if twice and draft.settings.own_folds and draft.labelled:
        draft.problems.append(f"Several splits test the participants {some_of(twice)}. Choose one with dataset.split.")
    return chunks, {participant: min(tests) for participant, tests in tested_in.items()}
