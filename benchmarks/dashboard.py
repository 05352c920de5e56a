"""How long the dashboard's first page takes to open in Chromium, beside the same page of a small store."""

from time import perf_counter

from playwright.sync_api import expect, sync_playwright

from benchmarks.load import cpu_seconds, create, pinned_bayesd, print_table
from tests.dashboard.visitor import Visitor, launch
from tests.servers import RedisServer

SMALL, LARGE = 100, 100_000
SERIES_SHARE = 10


def _open(browser, service):
    """Seconds, and the service's CPU seconds, until the list shows and until all that needs attention does."""
    with Visitor(browser, service.url) as visitor:
        started, spent, marks = perf_counter(), cpu_seconds(service.process.pid), []
        page = visitor.open()
        for shown in (page.locator("a.name").nth(49), page.locator(".attention:not([aria-busy=true])")):
            expect(shown).to_be_visible(timeout=600_000)
            marks += [perf_counter() - started, cpu_seconds(service.process.pid) - spent]
        return marks


def run():
    rows = []
    with RedisServer() as redis, pinned_bayesd(redis.url) as service, sync_playwright() as playwright:
        browser, stored = launch(playwright), 0
        service.http.get("/")
        for size in (SMALL, LARGE):
            series = (size - stored) // SERIES_SHARE
            create(service, f"gauge{size}", size - stored - series)
            create(service, f"series{size}", series, kind="time_series")
            stored = size
            rows += [[f"{size:,} estimators, {when}", *_open(browser, service)] for when in ("all new", "unchanged")]
    header = ["A tenth are time series", "The list, s", "Its CPU, s", "Needs attention, s", "Its CPU, s"]
    print_table("Opening the dashboard with an empty browser cache", header, rows)
