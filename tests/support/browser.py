"""Real Chromium, driven by Playwright. It is the one on PATH: no browser is downloaded."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.environment import require

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
WINDOW = {"width": 1600, "height": 900}


@contextmanager
def running_chromium():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    require(program, "chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, **options):
    """A tab with no network, whose language and time zone are the same on every machine."""
    defaults = {"viewport": WINDOW, "locale": "en-GB", "timezone_id": "UTC", "offline": True}
    return browser.new_page(**defaults | options)
