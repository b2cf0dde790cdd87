from datetime import datetime, timedelta

from ddray.detection.events import Event
from ddray.detection.folder import Detection, News
from ddray.detection.saved_clips import clips_by_event, with_clips
from ddray.report.detection_tables import MOST_ROWS, closing_lines
from ddray.report.timeline_page import MOST_TIMELINES, timeline_page
from ddray.report.trip_timeline import RESOLUTION
from tests.browser import open_page
from tests.detection.histories import history_of, trip_of

MARKUP = '"><img src=x onerror=alert(1)>'
MONDAY = datetime(2024, 3, 4, 8)


def page_of(trips):
    fields = dict.fromkeys(("key", "model", "experiment", "input"), MARKUP)
    history = history_of(trips, **fields, failures=[{"input": MARKUP, "reason": MARKUP}], notes=[MARKUP])
    return timeline_page(Detection.of("", history))


def alternating(video, count, performer=MARKUP, days=0):
    events = [Event(2 * n, 2 * n + 2, MARKUP if n % 2 else "safe", 0.9) for n in range(count)]
    return trip_of(video, events, performer=performer, vehicle=performer, started_at=MONDAY + timedelta(days=days))


def hour_with(action, performer, days, length_s=10):
    events = [
        Event(0, 1795, "safe", 1),
        Event(1795, 1795 + length_s, action, 0.9),
        Event(1795 + length_s, 3600, "safe"),
    ]
    return trip_of(f"{performer}-{days}", events, 2, performer, "van", MONDAY + timedelta(days=days))


def fleet():
    """Ann texts in the first and the third week, Bob chats, and Cy's one call fills half of a short trip."""
    short = trip_of("cy", [Event(0, 5, "phone", 0.9), Event(5, 10, "safe")], performer="Cy", started_at=MONDAY)
    return [hour_with("texting", "Ann", 6), hour_with("texting", "Ann", 14, 20), hour_with("talking", "Bob", 15), short]


def test_the_page_leads_from_the_fleet_to_a_driver_to_a_trip_and_fits_a_phone(tmp_path):
    (tmp_path / "page.html").write_text(timeline_page(Detection.of("", history_of(fleet()))))
    (tmp_path / "markup.html").write_text(page_of([alternating("calm", 1, days=7), alternating(MARKUP, 4)]))
    with open_page(tmp_path / "page.html", width=375) as visit:

        def seen(selector):
            assert visit.page.evaluate("document.documentElement.scrollWidth") == 375
            return [" ".join(text.split()) for text in visit.page.locator(f"{selector}:visible").all_inner_texts()]

        def click(name):
            visit.page.get_by_role("link", name=name).first.click()

        assert seen(".ranking tbody tr")[:3] == ["1 Ann 3.0 2 2.0 h", "2 Bob 0.0 0 60.0 min", "3 Cy 720.0 1 10.0 s"]
        assert seen(".trend li") == ["5.0 4 Mar 60.2 min", "- 11 Mar", "1.5 18 Mar 2.0 h"]
        assert seen(".events tbody tr") == ["2024-03-18 08:29:55 Ann, van texting 20.0 s"]
        click("Ann")
        assert (seen("h2"), seen(".trend b")) == (["Driver Ann"], ["3.0", "-", "3.0"])
        click("2024-03-10 08:29:55")
        assert (seen(".timeline h3"), len(seen(".distracted span"))) == (["Ann-6"], 1)
        click("Fleet"), click("Bob"), click("2024-03-19 08:00:00")
        assert (seen(".action"), seen(".distracted"), seen(".events")) == (["safe", "talking"], [], [])
        assert visit.errors == visit.requests == []

        visit.page.goto(f"{(tmp_path / 'markup.html').as_uri()}#trip-1")
        assert seen(".timeline h3") == [MARKUP]
        lane = visit.page.locator(".lane.distracted:visible")
        whole, mark = lane.bounding_box(), lane.locator("span").first.bounding_box()
        assert round((mark["x"] - whole["x"]) / whole["width"], 2) == round(mark["width"] / whole["width"], 2) == 0.25
        assert (visit.page.locator("img").count(), visit.errors) == (0, [])


def test_the_page_does_not_grow_with_the_footage_and_shows_a_lone_clip_at_once():
    trips = [alternating(str(n), 2, f"driver {n % 70}", days=n) for n in range(400)]
    page = page_of([alternating("long", 20_000), *trips])
    assert page.count('class="timeline"') == MOST_TIMELINES
    assert page.count('class="view"') == MOST_TIMELINES + 2 * MOST_ROWS
    assert len(page) < 1_000_000
    lone = page_of([alternating("long", 20_000)])
    assert ('class="timeline"' in lone, 'class="view"' in lone) == (True, False)
    assert lone.count("<span") < 3 * RESOLUTION
    assert "0 videos" in page_of([])


def test_the_terminal_ends_with_what_was_new_and_who_is_worst():
    history = history_of(fleet())
    history = with_clips(history, {history.events["action"].to_pylist().index("texting"): "a.mp4"})
    # Ann's second event began in the file before the new one.
    assert list(closing_lines(Detection.of("", history, News(added=["Ann-14+1", "Bob-15"], redone=["cy"]))))[2:] == [
        "This run: 2 videos added, 1 video scored again; 2 distraction events.",
        "The worst new events:",
        "  2024-03-18 08:29:55, Ann, texting for 20.0 s, Ann-14 at 29:55, clips/a.mp4",
        "  2024-03-04 08:00:00, Cy, phone for 5.0 s, cy at 0:00",
        "Drivers with the most weighted events per judged hour:",
        "  1. Ann: 3.0 (2 events in 2.0 h)",
        "  3. Cy: 720.0 (1 event in 10.0 s, which is little)",
    ]
    assert "This run: nothing new." in closing_lines(Detection.of("", history))


def test_a_clip_stays_with_an_event_that_has_shifted_and_not_with_another_action():
    history = with_clips(history_of([hour_with("texting", "Ann", 0), hour_with("texting", "Bob", 0)]), {1: "a.mp4"})
    assert clips_by_event(history.with_trips([hour_with("texting", "Ann", 0, 4)])) == {1: "a.mp4"}
    assert clips_by_event(history.with_trips([hour_with("phone", "Ann", 0)])) == {}
    assert clips_by_event(history.with_trips(without=["Ann-0"])) == {}
