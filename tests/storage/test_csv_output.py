import csv
import io

import numpy as np

from ddray.datasets.forms import read_inputs
from ddray.settings import DatasetSettings
from ddray.storage.csv_output import csv_bytes
from tests.datasets.listed_files import summary, touch, write


def test_text_is_no_formula_and_numbers_stay_numbers():
    row = ["=1+1", "+A1", "-a", "@a", " =a", "\tx", "a=b", "-1.5", -2, np.float32(-0.1), float("nan"), None, "a\rb"]
    _, cells = csv.reader(io.StringIO(csv_bytes(["h"], [row]).decode("ascii"), newline=""))
    assert cells == ["'=1+1", "'+A1", "'-a", "'@a", "' =a", "'\tx", "a=b", "-1.5", "-2", "-0.1", "", "", "a\rb"]


def test_only_text_beyond_ascii_gets_a_byte_order_mark():
    assert csv_bytes(["a"], [[1]]) == b"a\r\n1\r\n"
    assert csv_bytes(["é"], []) == "é\r\n".encode("utf-8-sig")


def test_a_written_manifest_reads_back(tmp_path):
    names = ["=a.mp4", "'=a.mp4", "'b.mp4", '-c, "d"; é.mp4']
    touch(tmp_path, *names)
    clips = [(name, "@p", None, 1e-05, 1.234) for name in names]
    content = csv_bytes(["path", "performer", "action", "start_s", "end_s", "picture"], [(*c, "1.png") for c in clips])
    dataset = read_inputs(write(tmp_path / "spans.csv", content), DatasetSettings())
    assert (summary(dataset), dataset.notes) == (clips, ())
