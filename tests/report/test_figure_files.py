import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ddray
from ddray.errors import InputError
from ddray.report.figure_files import figure_files
from tests.needs import need_programs
from tests.report.made_up_runs import answer, illustrated, run_of


def small_run(actions):
    answers = [answer(f"{who}{action}", who, action, action, actions) for who in "xy" for action in actions]
    return run_of(answers, actions)


def test_every_figure_of_the_page_becomes_a_file():
    run = illustrated(small_run(["eat", "a/../b"]))
    files = figure_files(run, "svg", frames=False)
    assert len(files) == ddray.render_report(run, "html").count("<img ")
    assert {"accuracy-performer.svg", "spread-performer.svg", "keyframes-a-b.svg", "motion-eat.svg"} <= files.keys()
    assert all(re.fullmatch(r"[a-z0-9_-]+\.svg", name) and ElementTree.fromstring(files[name]).tag for name in files)


def test_pdf_files_hold_text_and_replace_nothing_unasked(tmp_path, caplog):
    need_programs("pdftotext")
    paths = ddray.write_figures(small_run(["eat", "drink"]), tmp_path)
    (matrix,) = (Path(path) for path in paths if "confusion" in Path(path).name)
    assert "drink" in subprocess.check_output(["pdftotext", matrix, "-"], text=True)
    assert b"/Type3" not in (content := matrix.read_bytes())
    assert ddray.write_figures(small_run(["eat", "drink"]), tmp_path) == paths
    with pytest.raises(InputError, match="names a folder"):
        ddray.write_figures(small_run(["eat", "drink"]), tmp_path / "one.svg", "svg")
    with pytest.raises(InputError, match="other figures"):
        ddray.write_figures(small_run(["eat", "電話"]), tmp_path)
    assert matrix.read_bytes() == content
    assert "SVG files keep them" in caplog.text
