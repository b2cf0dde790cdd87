"""The review page in a real browser."""

import pytest
from playwright.sync_api import expect

import ddray
from ddray.detection.decisions import read_decisions
from tests.browser import open_page
from tests.review.reviews import MARKUP, rows, wait_until_playing, write_detection

expect.set_options(timeout=30_000)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, folder):
    expect(page.locator("#status")).to_contain_text("Saved")
    latest = read_decisions(folder)[-1]
    return latest.video, latest.start_s, latest.end_s, latest.action


def test_a_review_by_keyboard_alone(tmp_path):
    folder = write_detection(tmp_path)
    (tmp_path / "vans" / "d.mp4").unlink()
    with ddray.open_review(folder, browser=False) as review, open_page(review.address) as visit:
        page = visit.page
        wait_until_playing(page)
        press(page, "q", "r", "r", "y")
        assert saved(page, folder) == ("a.mp4", 17.5, 23, "texting")
        press(page, "n")
        assert saved(page, folder) == ("c.mp4", 6, 12, "safe")
        expect(page.locator("#precision div", has_text="phone")).to_contain_text("0 of 1 right")
        press(page, "u")
        expect(page.locator("#heading p")).to_contain_text("van-2")
        assert [row["action"] for row in rows(folder)] == ["texting"]

        press(page, "a", *"=smoking", "Enter")
        assert saved(page, folder) == ("c.mp4", 6, 12, "=smoking")
        expect(page.locator("#others button").nth(3)).to_contain_text("=smoking")
        expect(page.locator("#trip-strip .found")).to_have_count(2)
        press(page, ".", "4")
        assert saved(page, folder) == ("a.mp4", 9, 13, "=smoking")

        press(page, "j")
        expect(page.locator("#curtain")).to_contain_text("has expired")
        expect(page.locator("#heading")).to_contain_text(f"{MARKUP}80% sure{MARKUP} · van-3")
        press(page, "f", "A")
        expect(page.locator("#count")).to_have_text("1 event that matches, worst first")
        press(page, "Escape", "t", "t")
        expect(page.locator("#queue li")).to_have_count(3)
        press(page, "Delete")
        expect(page.locator("#status")).to_contain_text("Undone")
        assert [row["action"] for row in rows(folder)] == ["texting", "'=smoking"]

        assert [error for error in visit.errors if "410" not in error] == []
        assert all(each.startswith(review.address.partition("?")[0]) for each in visit.requests)
        review.close()
        press(page, "j", "n")
        expect(page.locator("#status")).to_have_text("Not saved.")


@pytest.mark.slow
def test_a_review_by_pointer_at_the_width_of_a_phone(tmp_path):
    folder = write_detection(tmp_path)
    with ddray.open_review(folder, browser=False) as review, open_page(review.address, 360, 800) as visit:
        page = visit.page

        def drag(strip, first, last):
            page.locator(strip).scroll_into_view_if_needed()
            box = page.locator(strip).bounding_box()
            page.mouse.move(box["x"] + first * box["width"], box["y"] + 5)
            page.mouse.down()
            page.mouse.move(box["x"] + last * box["width"], box["y"] + 5, steps=3)
            page.mouse.up()

        wait_until_playing(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        drag("#clip-strip", 0.7, 0.8)
        page.get_by_role("button", name="Confirm texting").click()
        assert saved(page, folder) == ("a.mp4", 18, 23, "texting")
        page.locator("#queue li", has_text="texting").click()
        expect(page.locator("#trip-strip .decided")).to_have_count(1)
        drag("#trip-strip", 0.75, 0.875)
        page.locator("#others button", has_text="phone").click()
        assert saved(page, folder) == ("b.avi", 10, 15, "phone")
        assert not visit.errors
