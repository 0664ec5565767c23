"""A real browser for tests: Playwright, driving the Chromium that is on PATH.

    from support.browser import browser, page  # noqa: F401

`page` fails its test if a script throws, or if anything beyond this machine is requested.
"""

import shutil
from urllib.parse import urlsplit

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
# Without these, Chromium emulates a GPU and calls home at every start.
QUIET = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]
LOCAL = (None, "localhost", "127.0.0.1")


# Not per session: while Playwright runs, its thread has an event loop that other tests would meet.
@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, NAMES)), None)
    if executable is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=executable, args=QUIET)
        yield started
        started.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    opened, faults = context.new_page(), []

    def block(route):
        faults.append(f"requested {route.request.url}")
        route.abort()

    context.route(lambda url: urlsplit(url).hostname not in LOCAL, block)
    opened.on("pageerror", lambda error: faults.append(error.stack or error.message))
    yield opened
    context.close()
    assert not faults
