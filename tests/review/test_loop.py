"""The tutorial's four commands, with a browser. Drawn drivers show that the parts fit, and nothing of accuracy."""

import signal

import pytest
from playwright.sync_api import expect

from ddray.demo import write_recording
from tests.browser import open_page
from tests.commands import run_ddray
from tests.review.reviews import reviewing, rows, wait_until_playing

DRIVE = [("safe_driving", 9), ("phone", 5), ("safe_driving", 7)]


@pytest.mark.slow
def test_detect_review_train_and_detect_again(cluster, tmp_path):
    vans, events, model = (tmp_path / name for name in ("vans", "events", "model"))
    for van in (6, 7):
        write_recording(f"{vans}/van-{van}/20270104_080000.mp4", van, DRIVE)
    run_ddray("detect", "pretrained", vans, "--out", events)

    with reviewing(events) as (server, address), open_page(address) as visit:
        page = visit.page

        def decide(key):
            wait_until_playing(page)
            page.keyboard.press(key)
            expect(page.locator("#status")).to_contain_text("Saved", timeout=60_000)

        wait_until_playing(page)
        page.keyboard.press("s")
        page.wait_for_function("() => document.querySelector('canvas').height > 500")
        page.keyboard.press("/")
        page.keyboard.type("sitting still with both hands on the wheel\n")
        tiles = page.locator("#grid li")
        tiles.first.wait_for(timeout=300_000)
        page.keyboard.press("Escape")
        for _ in range(2):
            page.keyboard.press("a")
            page.keyboard.type("calling")
            decide("Enter")

        page.get_by_role("button", name="Decided").click()
        expect(page.locator("#trip-strip .decided")).to_have_count(1, timeout=60_000)
        page.locator("#trip-strip").click(position={"x": 20, "y": 8})
        decide("n")
        page.keyboard.press("l")
        for van in (6, 7):
            tiles.filter(has_text=f"van-{van}").filter(has_not_text="✓").first.get_by_role("checkbox").check()
        page.get_by_role("button", name="Accept 2 moments").click()
        expect(page.locator("#status")).to_have_text("Saved as normal driving: 2 moments.", timeout=60_000)

        page.get_by_role("button", name="Worth labelling").click()
        wait_until_playing(page)
        assert not visit.errors
        server.send_signal(signal.SIGINT)
        assert server.wait(120) == 0

    labelled = {(row["performer"], row["action"]) for row in rows(events)}
    assert labelled == {(f"van-{van}", action) for van in (6, 7) for action in ("calling", "safe_driving")}
    assert "too few labels to tell" in run_ddray("train", events / "labels.csv", "--out", model).stdout
    run_ddray("detect", model, vans, "--out", events)
    found = [row for row in rows(events, "events") if row["action"] == "calling"]
    assert [row["reviewed_action"] for row in found] == ["calling", "calling"]
    assert len(rows(events)) == 5
