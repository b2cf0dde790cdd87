from datetime import datetime

from ddray.detection.events import Event
from ddray.detection.folder import Detection
from ddray.report.timeline_page import MOST_TIMELINES, RESOLUTION, timeline_page
from tests.browser import open_page
from tests.detection.histories import history_of, trip_of

MARKUP = '"><img src=x onerror=alert(1)>'


def page_of(trips):
    fields = dict.fromkeys(("key", "model", "experiment", "input"), MARKUP)
    history = history_of(trips, **fields, failures=[{"input": MARKUP, "reason": MARKUP}], notes=[MARKUP])
    return timeline_page(Detection.of("", history))


def alternating(video, count):
    events = [Event(2 * n, 2 * n + 2, MARKUP if n % 2 else "safe", 0.9) for n in range(count)]
    return trip_of(video, events, performer=MARKUP, started_at=datetime(2024, 3, 1))


def test_marks_lie_at_their_times_and_names_stay_text(tmp_path):
    (tmp_path / "page.html").write_text(page_of([alternating("calm", 1), alternating(MARKUP, 4)]))
    with open_page(tmp_path / "page.html") as visit:
        assert visit.page.locator(".timeline h3").all_inner_texts() == [MARKUP, "calm"]
        lane = visit.page.locator(".lane.distracted")
        whole, mark = lane.bounding_box(), lane.locator("span").first.bounding_box()
        assert round((mark["x"] - whole["x"]) / whole["width"], 2) == round(mark["width"] / whole["width"], 2) == 0.25
        assert visit.page.locator("img").count() == 0
        assert visit.errors == visit.requests == []


def test_the_page_does_not_grow_with_the_footage():
    page = page_of([alternating("long", 20_000), *(alternating(str(n), 2) for n in range(100))])
    assert page.count('class="timeline"') == MOST_TIMELINES
    assert page.count("<span") < 3 * RESOLUTION
    assert "0 videos" in page_of([])
