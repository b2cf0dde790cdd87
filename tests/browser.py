"""Pages in a real, headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from tests.needs import missing

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]


@dataclass
class Visit:
    page: object
    """Playwright's page."""
    errors: list = field(default_factory=list)
    """Console errors, uncaught exceptions and dialogs."""
    requests: list = field(default_factory=list)
    """Every address asked for, other than the page's own."""


@contextmanager
def open_page(target, width=1200, height=900):
    """Open a file's path, or an address on loopback, and yield the `Visit`."""
    from playwright import sync_api as playwright

    found = shutil.which(os.environ.get("DDRAY_TEST_BROWSER", "chromium")) or shutil.which("chromium-browser")
    if found is None:
        missing("chromium is not on PATH, and DDRAY_TEST_BROWSER names no other")
    address = target.resolve().as_uri() if isinstance(target, Path) else target
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=found, args=_QUIET) as browser:
        page = browser.new_page(viewport={"width": width, "height": height})
        visit = Visit(page)

        def on_request(request):
            if request.url != address and urlsplit(request.url).scheme not in ("data", "blob"):
                visit.requests.append(request.url)

        def on_dialog(dialog):
            visit.errors.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        page.on("request", on_request)
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: visit.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and visit.errors.append(message.text))
        page.goto(address, timeout=120_000)
        yield visit
