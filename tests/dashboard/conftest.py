import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.visitor import CHROMIUM, Visitor, launch
from tests.servers import Bayesd


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running on this thread, so it must be gone before other packages' tests."""
    if CHROMIUM is None:
        pytest.skip("there is no Chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield launch(playwright)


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
