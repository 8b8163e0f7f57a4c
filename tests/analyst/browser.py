"""The report in real Chromium."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "Chromium is not installed: run `make chromium`"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def opened(browser, url, **options):
    """Fails if the page raises, complains, opens a dialog or asks for anything but itself."""
    page = browser.new_page(**{"viewport": {"width": 1440, "height": 900}} | options)
    page.set_default_timeout(120_000)
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    try:
        page.goto(url)
        yield page
        assert faults == []
    finally:
        page.close()
