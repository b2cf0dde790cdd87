import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from ddray.errors import InputError
from ddray.evaluation.runs import save_run
from ddray.report.formats import render
from ddray.wording import printable
from tests.needs import need_programs
from tests.report.made_up_runs import HOSTILE, LABELS, answer, hostile_run, random_run, run_of

TEXT_FORMATS = ["table", "json", "csv", "markdown", "latex"]


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def run():
    return random_run()


@pytest.fixture(scope="module")
def wide_run():
    experiments = {f"inception-{number:02}-lstm": 0.4 + number / 25 for number in range(11)} | {"phog-rf": 0.5}
    return random_run([f"swipe_right_arm_{number:02}" for number in range(27)], 8, experiments, takes=1)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_has_the_documented_keys_and_values(run):
    report = strict_json(render(run, "json"))
    assert " ".join(report) == (
        "report_version run dataset synthetic created_at clips performers labels test_performers results training "
        "differences chosen_settings papers pose forests stage_seconds failures skipped notes settings versions"
    )
    assert " ".join(report["results"][0]) == (
        "experiment protocol accuracy accuracy_low accuracy_high accuracy_std mean_class_accuracy macro_f1 "
        "calibration_error clips repeats no_driver repeat_accuracies per_performer per_action confusion"
    )
    assert [result["protocol"] for result in report["results"]] == ["performer"] * 3 + ["holdout", "kfold"]
    assert report["pose"] == pytest.approx(
        {"frames": 48 * 30, "driver_share": 47 * 27 / (48 * 30), "filled_share": 0.25, "clips_without_driver": 1}
    )
    assert report["forests"]["phog-rf"]["out_of_bag_error"] == pytest.approx(0.2)
    chosen = [row for row in run.search.to_pylist() if row["chosen"] and row["experiment"] == "phog-rf"]
    assert [each["settings"] for each in report["chosen_settings"]["phog-rf"]] == [
        json.loads(row["settings"]) for row in chosen
    ]


def test_every_format_gives_the_same_accuracy(run):
    results = strict_json(render(run, "json"))["results"]
    rows = list(csv.DictReader(io.StringIO(render(run, "csv"))))
    assert [float(row["accuracy"]) for row in rows] == [result["accuracy"] for result in results]
    assert json.loads(rows[0]["confusion"])["drinking"]["no_driver"] == 1
    first = [100 * results[0][key] for key in ("accuracy", "accuracy_low", "accuracy_high")]
    line = r"adf-key-lstm\W+{:.1f}\\?%\W+{:.1f} to {:.1f}".format(*first)
    for format in ("table", "markdown", "latex"):
        assert re.search(line, render(run, format))


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_figures_that_could_mislead_are_labelled(run, format):
    text = " ".join(render(run, format).split())
    assert text.index("Accuracy on unseen performers") < text.index("same people on both sides") < text.index("holdout")
    assert "measured on other, private data" in text
    assert "92.13" in text
    assert "only 6 test performers" in text
    assert "synthetic" not in text
    assert "The data is synthetic" in render(replace(run, info=run.info.model_copy(update={"synthetic": True})), format)


@pytest.mark.parametrize("format", [*TEXT_FORMATS, "html"])
def test_a_run_with_next_to_nothing_in_it(format):
    text = render(run_of([answer("1", "x", "eating", "no_driver", LABELS, experiment="fusion")], LABELS), format)
    assert "fusion" in text
    assert not re.search(r"\b(nan|NaN|None)\b", re.sub(r"base64,[^\"]*", "", text))


def test_a_random_split_that_scores_lower_is_explained(run):
    always_right = random_run(experiments={"phog-rf": 1.0})
    assert "can be the lower figure" in render(always_right, "markdown")
    assert "can be the lower figure" not in render(run, "markdown")


def test_an_interval_of_no_width_is_explained(run):
    perfect = run_of([answer(name, name, "eating", "eating", LABELS) for name in "xy"], LABELS)
    assert "no certainty" in render(perfect, "markdown")
    assert "no certainty" not in render(run, "markdown")


def test_twelve_experiments_and_27_actions_fit_80_columns(wide_run):
    text = render(wide_run, "table")
    assert max(map(cell_len, text.splitlines())) <= 80
    assert len(text.splitlines()) < 250
    assert all(name in text for name in [*wide_run.info.labels, *wide_run.info.experiments])
    assert "…" not in text


def test_long_names_wrap_and_wide_matrices_continue_below():
    labels = [f"{letter}_" + "very_long_label_" * 6 + "END" for letter in "abcdefghijkl"]
    run = random_run(labels, 2, {"adf-key-svm": 0.5}, takes=250)
    matrix = render(run, "table").partition("Confusion matrix")[2].partition("Clips by true action")[0]
    assert max(map(cell_len, matrix.splitlines())) <= 80
    cells = [
        cell for line in matrix.splitlines() if "True" not in line for cell in re.findall(r"  +(\d+)(?= |$)", line)
    ]
    assert matrix.count("True action") > 1
    assert sum(map(int, cells)) == len(run.predictions)


def test_colour_only_on_a_terminal(run, monkeypatch):
    assert "\x1b" not in render(run, "table")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[1m" in render(run, "table")


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_no_control_character_gets_out(format):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", render(hostile_run(), format).replace("\r\n", ""))


def test_names_stay_text_in_the_terminal():
    text = render(hostile_run(), "table")
    assert all(printable(name) in text for name in HOSTILE)


def test_names_come_back_whole_from_json_and_csv():
    assert strict_json(render(hostile_run(), "json"))["labels"] == HOSTILE
    row = next(csv.DictReader(io.StringIO(render(hostile_run(), "csv"))))
    assert list(json.loads(row["confusion"])) == HOSTILE
    assert [failure["input"] for failure in json.loads(row["failures"])] == HOSTILE
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in row.values())


def test_names_stay_text_in_markdown():
    run = hostile_run()
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(render(run, "markdown"))
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inlines for child in children} == {"text", "strong_open", "strong_close"}
    texts = [children[0].content for children in inlines if len(children) == 1]
    assert texts[-len(run.info.notes) :] == [printable(note) for note in run.info.notes]
    assert all(texts.count(printable(name)) >= 4 for name in HOSTILE)  # an action, a failure, its reason and a note


def test_latex_compiles_and_names_stay_text(wide_run, tmp_path):
    need_programs("pdflatex", "pdftotext")
    (tmp_path / "hostile.tex").write_text(render(hostile_run(), "latex").replace(HOSTILE[-1], "no font"), "utf-8")
    (tmp_path / "wide.tex").write_text(render(wide_run, "latex"), "utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,graphicx}"
        r"\begin{document}\input{hostile}\input{wide}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert log.returncode == 0, log.stdout
    assert "Float too large" not in log.stdout
    shown = subprocess.check_output(["pdftotext", "-raw", "paper.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    for name in HOSTILE[:-1]:
        assert printable(name).replace(" ", "") in "".join(shown.split())


def test_plain_formats_import_no_slow_library(run, tmp_path):
    save_run(replace(run, path=str(tmp_path)), str(tmp_path))
    script = (
        "import sys; from ddray.evaluation.runs import read_run; from ddray.report.formats import render\n"
        f"for format in {TEXT_FORMATS}: render(read_run(sys.argv[1]), format)\n"
        "print(*sys.modules)"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split())
    assert "rich" in imported
    assert not imported & {"pandas", "scipy", "sklearn", "matplotlib", "cv2", "av", "ray", "tensorflow", "jinja2"}


def test_unusable_arguments_are_explained(run):
    with pytest.raises(InputError, match='Did you mean "markdown"'):
        render(run, "markdwn")
    with pytest.raises(InputError, match="Ask for html"):
        render(run, "latex", frames=True)
