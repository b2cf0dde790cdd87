import csv
import io
import json
import random
import zipfile

import pytest

from ddray.datasets.forms import read_dataset, read_inputs, read_truth
from ddray.errors import InputError
from ddray.settings import DatasetSettings
from tests.datasets.listed_files import summary, touch, write
from tests.videos import make_video, numbered_images

CLIPS = [("trip 1.mp4", "anna", "drink", 1, 2.5), ("trip 1.mp4", "anna", "phone", 4, 6)]
WINDOWS_PATH = "D:\\study\\anna\\trip 1.mp4"


def table(*rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def boris_project(events=((1, "drink"), (2.5, "drink"), (3, "blink"), (4, "phone"), (6, "phone")), **observation):
    kinds = {"drink": "State event", "phone": "State event with coding map", "blink": "Point event"}
    saved = {
        "type": "MEDIA",
        "file": {"1": [WINDOWS_PATH], "2": ["road.mp4"]},
        "time offset": 0.0,
        "independent_variables": {"code": "P7"},
        "events": [[time_s, "anna", behavior, "", "", 0] for time_s, behavior in events],
    }
    behaviors = {str(number): {"code": code, "type": kinds[code]} for number, code in enumerate(kinds)}
    return json.dumps({"behaviors_conf": behaviors, "observations": {"one": saved | observation}})


BORIS_START = ["one", "Media file", f"player #1:{WINDOWS_PATH}|player #2:road.mp4", "100", "10.000|10.000", "anna"]
BORIS_HEADER = ["Observation id", "Observation type", "Source", "Time offset (s)", "Media duration (s)", "Subject"]
BORIS_AGGREGATED = table(
    [*BORIS_HEADER, "Behavior", "Behavior type", "Start (s)", "Stop (s)", "Duration (s)", "Media file name"],
    [*BORIS_START, "drink", "STATE", "101.000", "102.500", "1.500", "Not found"],
    [*BORIS_START, "blink", "POINT", "103.000", "103.000", "NA", "Not found"],
    [*BORIS_START, "phone", "STATE", "104.000", "106.000", "2.000", "Not found"],
    delimiter="\t",
)
EDGES = [("drink", "START", 1), ("drink", "STOP", 2.5), ("phone", "START", 4), ("phone", "STOP", 6)]
BORIS_TABULAR = table(
    [*BORIS_HEADER, "Behavior", "Behavioral category", "Behavior type", "Time"],
    *([*BORIS_START, behavior, "", status, time_s + 100] for behavior, status, time_s in EDGES),
)
BORIS_7_TABULAR = table(
    *(["Observation id", "one"], [], ["Player #1", WINDOWS_PATH], ["Time offset (s)", "-2.0"], ["variable", "value"]),
    ["Time", "Media file path", "Total length", "Subject", "Behavior", "Behavioral category", "Status"],
    *([time_s - 2, WINDOWS_PATH, 10, "anna", behavior, "", status] for behavior, status, time_s in EDGES),
)


def tier(name, *annotations, participant="anna"):
    inner = "".join(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{name}{start}" TIME_SLOT_REF1="ts{start}" '
        f'TIME_SLOT_REF2="ts{end}"><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>'
        for start, end, value in annotations
    )
    return f'<TIER TIER_ID="{name}" PARTICIPANT="{participant}">{inner}</TIER>'


def eaf(*tiers):
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{ms}" TIME_VALUE="{ms}"/>' for ms in (500, 2000, 3500, 5500))
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT FORMAT="3.0"><HEADER TIME_UNITS="milliseconds">'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///D:/study/trip.wav" MIME_TYPE="audio/x-wav"/>'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///D:/study/anna/trip%201.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="500"/>'
        f'</HEADER><TIME_ORDER>{slots}<TIME_SLOT TIME_SLOT_ID="tsNone"/></TIME_ORDER>{"".join(tiers)}'
        "</ANNOTATION_DOCUMENT>"
    )


ACTIONS = (500, 2000, "drink"), (3500, 5500, "phone")
VIA_ATTRIBUTES = {
    "1": {"aname": "Activity", "type": 4, "options": {"0": "drink", "1": "phone"}},
    "2": {"aname": "Driver", "type": 1, "options": {}},
}
VIA_ENTRIES = [([1, 2.5], {"1": "0"}), ([4, 6], {"1": "1"}), ([7, 8], {"1": "_DEFAULT"}), ([], {"2": "anna"})]
VIA_PROJECT = {
    "attribute": VIA_ATTRIBUTES,
    "file": {"1": {"fname": "trip 1.mp4", "src": ""}},
    "view": {"1": {"fid_list": ["1"]}},
    "metadata": {f"1_{n}": {"vid": "1", "z": z, "xy": [], "av": av} for n, (z, av) in enumerate(VIA_ENTRIES)},
}
VIA_FULL = (
    f"# Exported using VGG Image Annotator\n# ATTRIBUTE = {json.dumps(VIA_ATTRIBUTES, separators=',:')}\n"
    "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata\n"
) + table(*(["1_a", '["trip 1.mp4"]', 0, json.dumps(z), "[]", json.dumps(av)] for z, av in VIA_ENTRIES))
VIA_SEGMENTS = (
    "# Exported using VGG Image Annotator\n"
    "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata\n"
) + table(*(["1_a", '["trip 1.mp4"]', *clip[3:], json.dumps({"Do": clip[2], "driver": "anna"})] for clip in CLIPS))

ANNA = '<attribute name="driver">anna</attribute>'


def track(label, first, end, task=""):
    boxes = "".join(f'<box frame="{n}" outside="{int(n == end)}">{ANNA}</box>' for n in range(first, end + 1))
    return f'<track label="{label}" {task}>{boxes}</track>'


def cvat_task(number, source, size=100):
    frames = f"<size>{size}</size><start_frame>0</start_frame><stop_frame>{size - 1}</stop_frame>"
    return f"<task><id>{number}</id><name>t</name>{frames}<source>{source}</source></task>"


def cvat(meta, *elements):
    return f"<annotations><version>1.1</version><meta>{meta}</meta>{''.join(elements)}</annotations>"


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("annotations.xml", text)
    return content.getvalue()


CVAT_VIDEO = cvat(cvat_task(1, "trip 1.mp4"), track("drink", 10, 25), track("phone", 40, 60), track("blink", 70, 71))
CVAT_TAGS = cvat(
    cvat_task(1, "trip 1.mp4"),
    *(
        f'<image id="{n}" name="frame_{n:06}"><tag label="{label}">{ANNA}</tag></image>'
        for label, frames in (("drink", range(10, 25)), ("phone", range(40, 60)))
        for n in frames
    ),
)
CVAT_PROJECT = cvat(
    f"<project><tasks>{cvat_task(9, 'trip 1.mp4')}{cvat_task(4, 'other.mp4', 500)}</tasks></project>",
    *(track(*each, task='task_id="9"') for each in (("drink", 510, 525), ("phone", 540, 560))),
)

UPLOAD = "/data/upload/3/0a1b2c3d-trip_1.mp4"
TIMELINE = [
    {"ranges": [{"start": first, "end": last}], "timelinelabels": [label]}
    for label, first, last in (("drink", 11, 25), ("phone", 41, 60))
]
WAVEFORM = [{"start": start_s, "end": end_s, "labels": [label]} for _, _, label, start_s, end_s in CLIPS]
BOXES = [
    {"framesCount": 144, "duration": 6, "labels": [label], "sequence": sequence}
    for label, sequence in (
        ("drink", [{"frame": 25, "enabled": True}, {"frame": 60, "enabled": False}]),
        ("phone", [{"frame": 97, "enabled": True}]),
    )
]
FLAT_TASK = {"video": UPLOAD, "id": 1, "doing": TIMELINE, "driver": "anna", "annotator": 1, "annotation_id": 5}


def studio(values, video=UPLOAD):
    results = [{"id": n, "from_name": "doing", "value": value} for n, value in enumerate(values)]
    results += [{"id": "c", "from_name": "driver", "value": {"choices": ["anna"]}}, {"type": "relation"}]
    others = [{"id": 1, "result": results[1:]}, {"id": 3, "was_cancelled": True, "result": []}]
    return json.dumps([{"id": 1, "data": {"video": video}, "annotations": [{"id": 2, "result": results}, *others]}])


SAVED = {
    "project.boris": boris_project(),
    "boris-aggregated.tsv": BORIS_AGGREGATED,
    "boris-tabular.csv": BORIS_TABULAR,
    "boris-decimal-commas.tsv": BORIS_AGGREGATED.replace(".000", ",000").replace(".500", ",500"),
    "boris-retyped.csv": BORIS_TABULAR.replace("drink,,STOP,102", "Drink,,STOP,\uff1102"),
    "boris-7.csv": BORIS_7_TABULAR,
    "values.eaf": eaf(tier("Driver", *ACTIONS, (5500, None, "eat")), tier("default")),
    "tiers.eaf": eaf(tier("drink", (500, 2000, "")), tier("phone", (3500, 5500, ""))),
    "via.json": json.dumps(VIA_PROJECT),
    "via-full.csv": VIA_FULL,
    "via-segments.csv": VIA_SEGMENTS,
    "cvat.xml": CVAT_VIDEO,
    "cvat.zip": zipped(CVAT_VIDEO),
    "cvat-tags.xml": CVAT_TAGS,
    "cvat-project.xml": CVAT_PROJECT,
    "studio.json": studio(TIMELINE),
    "studio-waveform.json": studio(WAVEFORM, "/data/local-files/?d=study/anna/trip%201.mp4"),
    "studio-boxes.json": studio(BOXES, "https://example.org/anna/trip%201.mp4?signature=a.b"),
    "studio-task.json": studio(TIMELINE)[1:-1],
    "studio-min.json": json.dumps([FLAT_TASK]),
    "studio.csv": table(FLAT_TASK, [json.dumps(each) if each is TIMELINE else each for each in FLAT_TASK.values()]),
}


@pytest.fixture(scope="module")
def ten_per_second(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a.mp4"
    make_video(path, numbered_images(2), 10)
    return path.read_bytes()


@pytest.fixture
def read(tmp_path, ten_per_second):
    write(tmp_path / "videos/anna/trip 1.mp4", ten_per_second)

    def read(name, content=None, **settings):
        return read_dataset(write(tmp_path / name, content or SAVED[name]), DatasetSettings(**settings))

    return read


@pytest.mark.parametrize("name", SAVED)
def test_every_tool_gives_the_same_clips(read, tmp_path, name):
    assert summary(read(name)) == CLIPS
    write(tmp_path / "camera.json", "{}")
    assert summary(read_dataset(tmp_path, DatasetSettings())) == CLIPS


@pytest.mark.parametrize("name", [name for name in SAVED if not name.endswith("zip")])
def test_a_damaged_export_gives_only_messages(read, name):
    rng, refused = random.Random(0), 0
    for _ in range(25):
        content = bytearray(SAVED[name].encode())
        at = rng.randrange(len(content))
        content[at : at + rng.randrange(6)] = rng.choice([b"", b"-", b'"', b"null", b"[]", b"1e999", b"\0", b"\xff"])
        try:
            dataset = read(name, bytes(content))
        except InputError:
            refused += 1
            continue
        refused += bool(dataset.problems)
        assert all(0 <= entry.start_s < entry.end_s < 1e30 for entry in dataset.entries if entry.end_s)
    assert refused


@pytest.mark.parametrize(
    ("settings", "performer"),
    [
        ({"columns": {"performer": "Code"}}, "P7"),
        ({"performer_folder": 2}, "videos"),
        ({"performer_pattern": r"trip (\d+)"}, "1"),
    ],
)
def test_the_performer_comes_from_a_field_a_folder_or_a_pattern(read, settings, performer):
    assert read("project.boris", **settings).performers == [performer]


def test_without_a_performer_it_says_what_to_set(read, tmp_path):
    (problem,) = read("a.eaf", eaf(tier("doing", *ACTIONS, participant=""))).problems
    assert "dataset.performer_folder" in problem
    assert read_truth(tmp_path, DatasetSettings()).actions == ["drink", "phone"]
    assert read_inputs(tmp_path, DatasetSettings()).actions == []
    assert "finds no performer" in read("via.json", performer_pattern=r"driver(\d+)").problems[0]


def test_one_of_several_tiers_has_to_be_chosen(read):
    content = eaf(tier("Driver", *ACTIONS), tier("gaze", (500, 5500, "road")), tier("who", (500, 5500, "ben")))
    assert 'any of "Driver", "gaze", "who"' in read("a.eaf", content).problems[0]
    assert summary(read("a.eaf", content, columns={"action": "driver"})) == CLIPS
    assert read("a.eaf", content, columns={"action": "driver", "performer": "who"}).performers == ["ben"]
    assert 'Did you mean "gaze"' in read("a.eaf", content, columns={"action": "gase"}).problems[0]


def test_boris_times_run_through_the_videos_of_an_observation(read, tmp_path):
    touch(tmp_path, "first.mp4")
    files = {"file": {"1": ["first.mp4", WINDOWS_PATH]}, "media_info": {"length": {"first.mp4": 20}}, "time offset": 5}
    dataset = read("a.boris", boris_project([(23, "drink"), (26, "drink"), (27, "phone")], **files))
    assert summary(dataset) == [("trip 1.mp4", "anna", "drink", 0, 1), ("first.mp4", "anna", "drink", 18, 20)]
    assert '"one" at 27 s is left out: its state has only one end' in dataset.notes[1]
    joined = BORIS_AGGREGATED.replace("#1:", "#1:first.mp4;").replace("10.000|", "100.000;10.000|")
    assert summary(read("a.tsv", joined.replace("\t100\t", "\t0\t"))) == CLIPS
    several = BORIS_7_TABULAR.replace(WINDOWS_PATH, "first.mp4", 2)
    assert "does not say where each starts" in read("a.csv", several).problems[0]


def test_label_studio_says_that_its_frame_rate_is_not_saved(read):
    assert any("dataset.label_rate" in note for note in read("studio.json").notes)
    dataset = read("studio.json", label_rate=20)
    assert [clip[3:] for clip in summary(dataset)] == [(0.5, 1.25), (2, 3)]
    assert not any("label_rate" in note for note in dataset.notes)


def test_a_choice_for_a_whole_video_is_a_clip(read):
    clip = ("trip 1.mp4", "anna", "eat", None, None)
    assert summary(read("a.json", json.dumps([FLAT_TASK | {"doing": "eat"}]))) == [clip]


def test_videos_are_told_apart_by_their_folders_and_never_guessed(read, tmp_path):
    touch(tmp_path, "videos/ben/trip 1.mp4")
    assert read("project.boris").sources[0].path.endswith("anna/trip 1.mp4")
    assert 'could be any of "videos/anna/trip 1.mp4", "videos/ben' in read("via.json").problems[0]
    assert "Set dataset.videos" in read("labels/via.json", SAVED["via.json"]).problems[0]
    assert summary(read("labels/via.json", SAVED["via.json"], videos="../videos/anna")) == CLIPS


def test_a_cvat_job_belongs_to_the_video_beside_it(read):
    job = cvat("<job><id>1</id><stop_frame>59</stop_frame></job>", track("drink", 10, 25), track("phone", 40, 60))
    assert summary(read("videos/anna/annotations.xml", job)) == CLIPS
    assert "does not name its video" in read("annotations.xml", job).problems[0]


@pytest.mark.parametrize(("name", "content"), [("a.json", '{"images": []}'), ("a.xml", "<a/>"), ("a.eaf", "<a")])
def test_another_kind_of_file_is_named(read, name, content):
    assert f"{name}: it is not a" in read(name, content).problems[0]


PICTURE_LABELS = {
    "boxes.xml": cvat(cvat_task(1, ""), '<image id="0" name="still.jpg"><box label="phone"/></image>'),
    "stills.json": json.dumps([{"id": 1, "data": {"image": "a.jpg"}, "annotations": [{"id": 1, "result": []}]}]),
    "raters.csv": "id,annotator,annotation_id\n1,2,3\n",
    "empty.eaf": eaf(),
}


@pytest.mark.parametrize("name", PICTURE_LABELS)
def test_an_export_that_labels_no_video_leaves_a_folder_its_labels(tmp_path, name):
    touch(tmp_path, "anna/eat/a.mp4", "ben/talk/a.mp4")
    write(tmp_path / name, PICTURE_LABELS[name])
    assert [clip[1:3] for clip in summary(read_dataset(tmp_path, DatasetSettings()))] == [
        ("anna", "eat"),
        ("ben", "talk"),
    ]


def test_videos_that_no_export_labels_are_named(read, tmp_path):
    touch(tmp_path, "ben/talk/a.mp4")
    read("values.eaf")
    assert 'No export labels "ben/talk/a.mp4"' in read_dataset(tmp_path, DatasetSettings()).notes[-1]


def test_an_upload_may_keep_its_prefix(read, tmp_path, ten_per_second):
    write(tmp_path / "media/upload/3/0a1b2c3d-trip_1.mp4", ten_per_second)
    assert summary(read("studio.json"))[0][0] == "0a1b2c3d-trip_1.mp4"


def test_each_export_keeps_to_the_video_of_its_own_folder(tmp_path):
    for name in ("carl", "dora"):
        touch(tmp_path, f"{name}/trip 1.mp4")
        write(tmp_path / f"{name}/a.eaf", eaf(tier("doing", *ACTIONS, participant=name)))
    dataset = read_dataset(tmp_path, DatasetSettings())
    assert {(entry.performer, entry.listed_path[:4]) for entry in dataset.entries} == {("carl",) * 2, ("dora",) * 2}
    (tmp_path / "dora/trip 1.mp4").unlink()
    assert "dora/a.eaf" in read_dataset(tmp_path, DatasetSettings()).problems[0]
    assert "is not in or below" in read_dataset(tmp_path, DatasetSettings()).problems[0]


def test_a_missing_video_is_not_replaced_by_a_namesake(read, tmp_path):
    touch(tmp_path, "p11_2.mp4")
    rows = "Video,performer,action,start_s,end_s\nD:/anna/trip 1.mp4,anna,eat,1,2\nD:/ben/trip 1.mp4,ben,eat,3,4\n"
    namesake, other_numbers = read("a.csv", rows + "p1_12.mp4,p1,eat,1,2\n", columns={"path": "Video"}).problems
    assert "would both be" in namesake
    assert "is not in or below" in other_numbers


def test_a_seat_is_not_a_performer(read):
    content = boris_project().replace('"anna"', '"Driver"')
    assert "dataset.performer_folder" in read("a.boris", content).problems[0]
    assert summary(read("a.boris", content, performer_folder=1)) == CLIPS


def test_half_a_character_costs_only_its_label(read):
    assert summary(read("a.boris", boris_project().replace('"drink"', '"\\ud83d"'))) == CLIPS[1:]


def test_an_xml_bomb_is_refused(read):
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    bomb = f'<!DOCTYPE a [<!ENTITY e0 "0123456789">{entities}]>{cvat("&e11;")}'
    for name, content in (("a.xml", bomb), ("a.zip", zipped(bomb))):
        assert "it is not a labelling tool's export" in read(name, content).problems[0]


def test_two_annotators_may_link_one_video_from_different_folders(read, tmp_path):
    for folder, link in (
        ("videos", "anna"),
        ("videos/anna", "."),
        ("videos/anna/second", ".."),
        ("videos/third", "../anna"),
    ):
        linked = SAVED["values.eaf"].replace("TIME_ORIGIN", f'RELATIVE_MEDIA_URL="{link}/trip 1.mp4" TIME_ORIGIN')
        write(tmp_path / folder / "a.eaf", linked)
    assert summary(read_dataset(tmp_path, DatasetSettings())) == CLIPS


@pytest.mark.parametrize("saved", [CVAT_VIDEO, CVAT_TAGS])
def test_a_cvat_action_outlasts_changes_of_other_attributes(read, saved):
    rng = random.Random(0)
    first, *others = saved.split(ANNA)
    blurs = [f'<attribute name="blur">{value}</attribute>' for value in ("low", "high")]
    shuffled = ("".join(rng.sample([ANNA, rng.choice(blurs)], 2)) + rest for rest in others)
    content = first + "".join(shuffled)
    assert summary(read("a.xml", content)) == CLIPS
    assert read("a.xml", content, columns={"action": "blur"}).actions == ["high", "low"]


def test_a_cvat_skeleton_leaves_with_its_last_point(read):
    skeletons = "".join(
        f'<skeleton frame="{n}"><points outside="{int(n >= 20)}"/><points outside="{int(n == 25)}"/>{ANNA}</skeleton>'
        for n in range(10, 26)
    )
    content = cvat(cvat_task(1, "trip 1.mp4"), f'<track label="drink">{skeletons}</track>')
    assert summary(read("a.xml", content)) == CLIPS[:1]


def flat_exports(task):
    cells = [json.dumps(each) if isinstance(each, list | dict) else each for each in task.values()]
    return [("a.json", json.dumps([task])), ("a.csv", table(task, cells))]


@pytest.mark.parametrize(
    ("saved", "action"),
    [({"choices": ["eat", "talk"]}, "eat+talk"), ([{"taxonomy": [["phone", "left"]]}], "phone/left")],
)
def test_label_studio_choices_that_are_not_plain_text(read, saved, action):
    for name, content in flat_exports(FLAT_TASK | {"doing": saved, "driver": [{"number": 7}]}):
        assert summary(read(name, content)) == [("trip 1.mp4", "7", action, None, None)]


def test_choices_that_lost_their_regions_are_no_action(read):
    for name, content in flat_exports(FLAT_TASK | {"hand": ["left", "right"]}):
        assert 'no label has "hand"' in read(name, content, columns={"action": "hand"}).problems[0]


def test_a_faulty_label_studio_region_costs_only_itself(read):
    unfinished = {"ranges": [{"start": 30, "end": None}], "timelinelabels": ["eat"]}
    box_saved_twice = BOXES[0] | {"timelinelabels": ["eat"]}
    dataset = read("a.json", studio([unfinished, box_saved_twice, *TIMELINE]))
    assert summary(dataset) == CLIPS
    assert 'a region of "doing" is left out' in dataset.notes[1]


def test_the_keyframes_of_a_box_give_its_rate(read):
    sequence = [{"frame": frame, "time": frame / 24, "enabled": frame == 25} for frame in (25, 60)]
    assert summary(read("a.json", studio([{"labels": ["drink"], "sequence": sequence}]))) == CLIPS[:1]


def test_a_video_without_spans_is_not_lost_in_silence(read):
    dataset = read("a.json", json.dumps([FLAT_TASK, FLAT_TASK | {"id": 2, "video": "b.mp4", "doing": "eat"}]))
    assert summary(dataset) == CLIPS
    assert any("Videos that have no spans" in note for note in dataset.notes)
