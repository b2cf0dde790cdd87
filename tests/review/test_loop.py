"""The tutorial's four commands, with a browser. Drawn drivers show that the parts fit, and nothing of accuracy."""

import signal

import pytest
from playwright.sync_api import expect

from ddray.demo import write_recording
from tests.browser import open_page
from tests.commands import run_ddray
from tests.review.reviews import reviewing, rows, wait_until_playing

DRIVE = [("safe_driving", 8), ("phone", 4)]
"""Short, since SigLIP takes most of the time, for the footage and again for each label."""
VANS = ("van-6", "van-7")
WAIT_MS = 120_000


@pytest.mark.slow
def test_detect_review_train_and_detect_again(cluster, tmp_path):
    vans, events, model = (tmp_path / name for name in ("vans", "events", "model"))
    for driver, van in enumerate(VANS, start=6):
        write_recording(f"{vans}/{van}/20270104_080000.mp4", driver, DRIVE)
    run_ddray("detect", "pretrained", vans, "--out", events)

    with reviewing(events) as (server, address), open_page(address) as visit:
        page, tiles = visit.page, visit.page.locator("#grid li")
        page.set_default_timeout(WAIT_MS)

        def expect_saved(words):
            expect(page.locator("#status")).to_contain_text(f"Saved as {words}", timeout=WAIT_MS)

        wait_until_playing(page)
        page.keyboard.press("s")
        page.wait_for_function("() => document.querySelector('canvas').height > 500")
        page.keyboard.press("/")
        page.keyboard.type("holding a phone\n")
        tiles.first.wait_for()
        page.keyboard.press("Escape")

        page.keyboard.press("l")
        tiles.first.get_by_role("checkbox").check()
        page.get_by_role("button", name="Accept 1 moment").click()
        expect_saved("phone")
        page.keyboard.press("u")
        expect(page.locator("#status")).to_contain_text("Undone", timeout=WAIT_MS)

        for van in VANS:
            page.locator("#queue li", has_text=van).click()
            page.locator("#trip-strip .found").wait_for()
            page.locator("#trip-strip").click(position={"x": 10, "y": 8})
            page.keyboard.press("n")
            expect_saved(f"normal driving: {van}")
            page.locator("#trip-strip .found").click()
            page.keyboard.press("a")
            page.keyboard.type("calling\n")
            expect_saved(f"calling: {van}")

        page.get_by_role("button", name="Worth labelling").click()
        wait_until_playing(page)
        assert not visit.errors
        server.send_signal(signal.SIGINT)
        assert server.wait(120) == 0

    labelled = {(row["performer"], row["action"]) for row in rows(events)}
    assert labelled == {(van, action) for van in VANS for action in ("calling", "safe_driving")}
    assert "too few labels to tell" in run_ddray("train", events / "labels.csv", "--out", model).stdout
    run_ddray("detect", model, vans, "--out", events)
    found = [row for row in rows(events, "events") if row["action"] == "calling"]
    assert [row["reviewed_action"] for row in found] == ["calling", "calling"]
    assert len(rows(events)) == 4
