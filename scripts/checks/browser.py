"""Drives the Chromium on PATH. A check that is given a folder saves its screenshots there."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from processes import expect

DESKTOP, PHONE = (1200, 860), (375, 760)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
WIDEST = "Math.max(...Array.from(document.querySelectorAll('html, #scroller'), (box) => box.scrollWidth))"


@contextmanager
def chromium() -> Iterator[Page]:
    """A page, in whose browser no script may fail and nothing may be blocked."""
    program = shutil.which("chromium")
    if program is None:
        raise SystemExit("FAILED there is no chromium on PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=program, args=OFFLINE).new_context()
        complaints: list[str] = []
        context.on("weberror", lambda failure: complaints.append(failure.error.message))
        context.on("console", lambda message: complaints.append(message.text))
        yield context.new_page()
        expect("no script error or blocked resource", complaints, [])


def look(page: Page, name: str) -> None:
    for label, (width, height) in [("phone", PHONE), ("desktop", DESKTOP)]:
        page.set_viewport_size({"width": width, "height": height})
        expect(f"{name} fits a {label}", page.evaluate(WIDEST) <= width, True)
        if len(sys.argv) > 1:
            page.screenshot(path=Path(sys.argv[1]) / f"{name}-{label}.png")


def press(page: Page, *keys: str) -> None:
    """The last key submits a form or follows a link."""
    with page.expect_navigation(timeout=120_000):
        for key in keys:
            page.keyboard.press(key)
