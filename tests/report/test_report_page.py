import base64
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from ddray.report.figures import label
from ddray.report.formats import render
from ddray.report.model_plots import grid_heat_map
from ddray.video.write import write_video
from ddray.wording import printable
from tests.browser import open_page
from tests.report.made_up_runs import HOSTILE, answer, hostile_run, illustrated, random_run, run_of

AB = ["a", "b"]


def texts_of(data_uri):
    root = ElementTree.fromstring(base64.b64decode(data_uri.partition(",")[2]))
    return [element.text for element in root.iter("{http://www.w3.org/2000/svg}text")]


def saved(html, folder):
    (folder / "report.html").write_text(html, "ascii")
    return folder / "report.html"


def test_the_page_is_whole_without_a_network(tmp_path):
    html = render(illustrated(random_run(AB, synthetic=True)), "html")
    with open_page(saved(html, tmp_path), width=400) as visit:
        page = visit.page
        page.get_by_text("The other confusion matrices").click()
        assert page.get_by_alt_text("Confusion matrix of phog-rf, kfold (same people on both sides)").is_visible()
        assert page.get_by_text("The data is synthetic").is_visible()
        for alt in ("with 95% intervals", "spread over unseen", "Feature importance", "each keyframe", "MHI and PHOG"):
            assert page.get_by_alt_text(alt).first.is_visible()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert (visit.errors, visit.requests) == ([], [])


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_page_and_its_plots(tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        html = render(hostile_run(), "html")
    with open_page(saved(html, tmp_path)) as visit:
        page = visit.page
        assert {printable(name) for name in HOSTILE} <= set(page.locator("td").all_text_contents())
        assert page.title() == f"Evaluation of {HOSTILE[1]}"
        assert page.locator("script, [onerror]").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
        matrix = page.get_by_alt_text("Confusion matrix of phog-rf").get_attribute("src")
        assert {label(name) for name in HOSTILE} <= set(texts_of(matrix))
        assert (visit.errors, visit.requests) == ([], [])


def test_video_frames_appear_only_when_asked_for_and_still_there(tmp_path):
    video = tmp_path / "clip.mp4"
    with write_video(video.as_posix(), 10) as writer:
        for index in range(30):
            writer.write(np.full((24, 32, 3), 128, np.uint8), index / 10)
    clips = [{"clip": "1", "video": video.as_posix(), "performer": "x", "action": "a", "start_s": 0.0}]
    run = illustrated(run_of([answer("1", "x", "a", "a", AB)], AB, clips=clips))

    assert render(run, "html", frames=True).count("image/jpeg") == 2
    without = render(run, "html")
    video.unlink()
    assert render(run, "html") == without
    gone = render(run, "html", frames=True)
    assert "clip.mp4: it is no longer there" in gone
    assert re.findall('<img src="([^"]*)', gone) == re.findall('<img src="([^"]*)', without)


def test_the_heat_map_averages_folds_and_sorts_settings_by_size():
    trials = [
        {"settings": f'{{"pca": {pca}, "k": {k}}}', "inner_accuracy": accuracy + fold / 50, "chosen": False}
        for fold in (0, 1)
        for pca, k, accuracy in [("null", 1, 0.1), (100, 1, 0.2), (20, 1, 0.3), (20, 5, 0.4)]
    ]
    texts = texts_of(grid_heat_map(trials).data_uri)
    assert texts == ["20", "100", "none", "pca", "1", "5", "31.0", "21.0", "11.0", "41.0", "k"]
