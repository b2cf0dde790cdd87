import io
import random
import unicodedata
import zipfile
from datetime import UTC, datetime, time, timedelta, timezone

import openpyxl
import pytest

from ddray.datasets import table
from ddray.datasets.forms import read_dataset, read_inputs
from ddray.errors import InputError
from ddray.settings import DatasetSettings
from tests.datasets.listed_files import summary, touch, write

SETTINGS = DatasetSettings()
PLAIN = "path,performer,action,start_s,end_s\nv/a.mp4,007,NA,1.5,90\nv/zoë.MP4,Zoë,eat,,\n"
CLIPS = [("a.mp4", "007", "NA", 1.5, 90.0), ("zoë.MP4", "Zoë", "eat", None, None)]


@pytest.fixture
def read(tmp_path, monkeypatch):
    touch(tmp_path / "drives", "v/a.mp4", "v/zoë.MP4", "v/b.mp4")
    monkeypatch.chdir(tmp_path)

    def read(content, name="manifest.csv", reader=read_dataset, **settings):
        write(tmp_path / "drives" / name, content)
        return reader("drives", DatasetSettings(**settings))

    return read


def workbook(*sheets, formats=()):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for cell, number_format in dict(formats).items():
        sheet[cell].number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


SAVED_FORMS = {
    "plain": PLAIN,
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "Windows": PLAIN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "Unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "decimal commas": "sep=;\n" + PLAIN.replace(",", ";").replace("1.5", "1,500"),
    "title and empty rows": "Drives, May; 2024\n,,\n" + PLAIN.replace("\n", "\n,,,,\n\n"),
    "header": PLAIN.replace("path,performer,action,start_s,end_s", ' Path ,"PERFORMER", Action,Start (s),End S'),
    "extra columns": "".join(f"x{n},{line},\n" for n, line in enumerate(PLAIN.splitlines())),
    "clock times": PLAIN.replace("1.5,90", "0:01.5,0:01:30"),
    "decomposed": unicodedata.normalize("NFD", PLAIN),
    "joined files": PLAIN + PLAIN,
    "dots in paths": PLAIN.replace("v/a", "./v/../v//a"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_gives_the_same_clips(read, form):
    assert summary(read(SAVED_FORMS[form])) == CLIPS


def test_a_workbook_is_read_as_it_is_shown(read):
    rows = [["Drives"], [], ["path", "performer", "action", "start_s", "end_s"], ["v/a.mp4", 7, "NA", 1.5, time(1, 30)]]
    rows += [["v/zoë.MP4", "Zoë", "eat"], ["v/b.mp4", 12.0, 3, time(0, 1, 30), timedelta(hours=1)]]
    content = workbook([["about"]], rows, formats={"B4": "000", "E4": "h:mm"})
    assert summary(read(content, "Manifest.XLSX")) == [*CLIPS, ("b.mp4", "12", "3", 90.0, 3600.0)]


def test_two_sheets_of_clips_are_refused(read):
    rows = [["path", "performer", "action"], ["v/a.mp4", "p", "eat"]]
    with pytest.raises(InputError, match="each list clips"):
        read(workbook(rows, rows), "manifest.xlsx")


def test_every_problem_is_listed_by_its_row(read):
    dataset = read(
        'Title\n\npath,performer,action,start_s,end_s\nv/A.mp4,p,"two\nlines",,\nv/b.mp4,,eat,5,2\n'
        'v/zoe.mp4,p,#N/A,1:75,\nv/a.mp4,p,eat,1,5,2,5\nv/a.mp4,p,eat,"1,500",2000\nv,p,eat\nv/b.mp4,p,eat\n'
        "v/b.mp4,q,eat\nhttps://example.org/a.mp4,p,eat\n"
    )
    assert 'drives/manifest.csv, row 4: "v/A.mp4" not found in drives/. Did you mean "v/a.mp4"?' in dataset.problems
    expected = [(5, "performer is empty"), (5, "not after"), (6, 'mean "v/zoë.MP4"'), (6, "#N/A"), (6, "more than 59")]
    expected += [(7, "7 cells"), (8, "thousands"), (9, "holds no numbered"), (11, "same footage"), (12, "neither")]
    for row, words in expected:
        assert any(f"row {row}:" in problem and words in problem for problem in dataset.problems), words
    assert len(dataset.problems) == len(expected) + 1
    assert [entry.name for entry in dataset.entries] == ["v/b.mp4"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("path,performer,action\n", "no rows"),
        ("path,performer,acton\nv/a.mp4,p,eat\n", 'lacks "action".*Did you mean "action"'),
        ("path,performer,action,Action\n", "two columns"),
        ('path,performer,action,note\nv/a.mp4,p,eat,"open\nv/b.mp4,p,eat,\n', "row 2: its double quotes"),
        (b"PK\3\4\0\0", "not a text file"),
        ("," * 200_000, "a line of more than"),
    ],
)
def test_an_unreadable_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_limits(read, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="limit of 1 rows"):
        read(PLAIN)
    with open(tmp_path / "drives/manifest.csv", "wb") as file:
        file.truncate(2**31)
    with pytest.raises(InputError, match="limit is 64 MiB"):
        read_dataset("drives", SETTINGS)
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w") as archive:
        archive.writestr("sheet", b"")
        archive.filelist[0].file_size = 2**30
    with pytest.raises(InputError, match="unpacks to more"):
        read_dataset(tmp_path / "large.xlsx", SETTINGS)


@pytest.mark.parametrize(
    "headings",
    ["Start,End time", "From,To", "onset,offset", "first_frame,last_frame", "x,End Time - ss.msec", "start_s,duration"],
)
def test_spans_under_other_headings_are_not_dropped(read, headings):
    (problem,) = read(f"path,performer,action,{headings}\nv/a.mp4,p,eat,1,2\n").problems
    assert f'"{headings.split(",")[1]}"' in problem


def test_a_whole_clips_length_is_no_span(read):
    assert read("path,performer,action,duration,frames,time\nv/a.mp4,p,eat,1,30,8:15\n").problems == ()


def test_typography_makes_no_second_performer(read):
    rows = "v/a.mp4,Jo-Ann O'Neil,eat\nv/b.mp4,Jo\u2013Ann O\u2019Neil,eat\nv/zoë.MP4,\u200bJo-Ann O'Neil,eat\n"
    assert len(read("path,performer,action\n" + rows).performers) == 1


def test_spellings_of_a_name_are_one_name(read):
    dataset = read("path,performer,action\nv/a.mp4,ANNA ,Phone  left\nv/b.mp4,Anna,phone left\nv/zoë.MP4, Anna,eat\n")
    assert (dataset.performers, dataset.actions) == (["Anna"], ["eat", "phone left"])
    assert '"ANNA"' in dataset.notes[0]
    assert read("path,performer,action\nv/a.mp4,p1,eat\nv/b.mp4,p1,eat\nv/zoë.MP4,\uff50\uff11,eat\n").performers == [
        "p1"
    ]


def test_names_hold_the_span_and_paths_may_be_absolute(read, tmp_path):
    dataset = read(
        f"path,start_s,end_s\nv/a.mp4,0,1.25\nv/a.mp4,2,\n{tmp_path}/drives/v/b.mp4,,3\n", reader=read_inputs
    )
    names = ["v/a.mp4 [0-1.25 s]", "v/a.mp4 [2-end]", f"{tmp_path}/drives/v/b.mp4 [0-3 s]"]
    assert [entry.name for entry in dataset.entries] == names
    assert len(dataset.sources) == 2
    assert "row 3: a span with only one time" in dataset.notes[0]


def test_folds(read):
    text = "path,performer,action,fold\nv/a.mp4,p,eat,Train\nv/b.mp4,q,eat,test\nv/zoë.MP4,r,eat,\n"
    assert [entry.fold for entry in read(text).entries] == [None, "test", None]
    assert [entry.fold for entry in read(text, own_folds=False).entries] == [None] * 3


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1:30", 90), ("01:01:30,5", 3690.5), ("75:00", 4500), (".5 s", 0.5), ("1.250", 1.25)]
    + [(text, 1250.5) for text in ("1,250.5", "1.250,5", "1\xa0250,5")],
)
def test_times(read, text, seconds):
    assert read(f'path,end_s\nv/a.mp4,"{text}"\n', reader=read_inputs).entries[0].end_s == seconds


def test_a_point_among_decimal_commas_is_not_guessed(read):
    assert "decimals or thousands" in read("path;start_s;end_s\nv/a.mp4;0,5;1.250\n", reader=read_inputs).problems[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-02T08:15:00Z", datetime(2024, 3, 2, 8, 15, tzinfo=UTC)),
        ("2024/3/2 8:15 UTC+02:00", datetime(2024, 3, 2, 8, 15, tzinfo=timezone(timedelta(hours=2)))),
        ("3/25/2024 12:15:30 am", datetime(2024, 3, 25, 0, 15, 30)),
        ("25.03.2024 20:15", datetime(2024, 3, 25, 20, 15)),
        ("20240302_081500", datetime(2024, 3, 2, 8, 15)),
    ],
)
def test_clock_times(read, text, expected):
    (entry,) = read(f"path,performer,started_at\nv/a.mp4,p,{text}\n", reader=read_inputs).entries
    assert (entry.started_at.isoformat(), entry.performer, entry.action) == (expected.isoformat(), "p", None)


@pytest.mark.parametrize(
    "text", ["02/03/2024 08:15", "2024-03-02", "2024-03-02 08:15 CST", "24-03-02 08:15", "45407.3"]
)
def test_unclear_clock_times_are_refused(read, text):
    assert text in read(f"path,started_at\nv/a.mp4,{text}\n", reader=read_inputs).problems[0]


def test_time_zones_are_in_every_row_or_none(read):
    dataset = read("path,started_at\nv/a.mp4,2024-03-02 08:15Z\nv/b.mp4,2024-03-02 08:15\n", reader=read_inputs)
    assert "row 3: started_at has no time zone" in dataset.problems[0]


def test_a_marker_file_makes_it_synthetic(read, tmp_path):
    assert not read(PLAIN).synthetic
    touch(tmp_path, "drives/SYNTHETIC")
    assert read_dataset("drives/manifest.csv", SETTINGS).synthetic


@pytest.mark.parametrize("name", ["manifest.csv", "manifest.xlsx"])
def test_damaged_tables_give_only_messages(read, name):
    rng = random.Random(0)
    whole = PLAIN.encode() if name.endswith("csv") else workbook([line.split(",") for line in PLAIN.splitlines()])
    refused = 0
    for _ in range(150 if name.endswith("csv") else 25):
        content = bytearray(whole)
        for _ in range(3):
            content[rng.randrange(len(content))] = rng.choice(b'",;\n\t/\\.:~ 0\xff')
        try:
            refused += bool(read(bytes(content), name).problems)
        except InputError:
            refused += 1
    assert refused


def test_spans_that_nobody_labelled_are_left_out(tmp_path):
    touch(tmp_path, "a.mp4")
    header = "path,performer,action,start_s,end_s\n"
    manifest = write(tmp_path / "manifest.csv", header + "a.mp4,ann,,0,2\na.mp4,ann,eat,2,4\na.mp4,,,4,6\n")
    dataset = read_dataset(manifest, SETTINGS)
    assert summary(dataset) == [("a.mp4", "ann", "eat", 2, 4)]
    assert "row 2: a span whose action is empty has no label, and is left out. Rows like this: 2" in dataset.notes[0]
    assert len(read_inputs(manifest, SETTINGS).entries) == 3
    assert "the action is empty" in read_dataset(write(manifest, header + "a.mp4,ann,,,\n"), SETTINGS).problems[0]
    with pytest.raises(InputError, match="no row has an action"):
        read_dataset(write(manifest, header + "a.mp4,ann,,0,2\n"), SETTINGS)


def test_an_assumed_frame_rate_is_noted(tmp_path):
    touch(tmp_path, "clip/1.jpg", "clip/2.jpg")
    assert "30 frames per second are assumed" in read_inputs(tmp_path, SETTINGS).notes[0]
    assert read_inputs(tmp_path, DatasetSettings(frame_rate=30)).notes == ()
