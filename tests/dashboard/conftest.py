import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.visitor import Visitor
from tests.servers import Bayesd

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running on this thread, so it must be gone before other packages' tests."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        pytest.skip("there is no Chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


@pytest.fixture(scope="package")
def regular(browser, sqlite_service):
    """Shared, since loading the chart library is the slowest part of a visit."""
    with Visitor(browser, sqlite_service.url, timezone_id="Europe/Berlin") as visitor:
        yield visitor


@pytest.fixture
def visitor(regular):
    yield regular
    regular.leave()
    regular.page.unroute_all(behavior="ignoreErrors")
    regular.check()


@pytest.fixture
def own_service():
    with Bayesd() as service:
        yield service
