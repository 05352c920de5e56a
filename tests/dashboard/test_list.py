"""The list and the empty state."""

import re
import shlex

import httpx
from playwright.sync_api import expect

from tests.dashboard.visitor import Visitor
from tests.support import Remote, fresh, ok


def test_an_empty_service_shows_commands_that_work(browser, own_service):
    with Visitor(browser, own_service.url) as visitor:
        visitor.open()
        page = visitor.arrive("No estimators yet")
        for command in page.locator("pre").first.inner_text().splitlines():
            *start, url, _, body = shlex.split(command)
            ok(httpx.request("PUT" if "PUT" in start else "POST", url, content=body, trust_env=False))
        expect(page.get_by_role("row", name="signup")).to_contain_text("60%19% to 93%")


def test_the_list_needs_no_chart_library(browser, sqlite_service):
    remote = Remote(sqlite_service, "poisson")
    with Visitor(browser, sqlite_service.url) as visitor:
        visitor.page.route("**/plotly.min.js", lambda route: route.abort())
        count = visitor.open(q=remote.name).locator("td.count")
        expect(count).to_have_text("0")
        remote.feed([1, 2, 3])
        expect(count).to_have_text("3")
        visitor.forgive("plotly.min.js")


def test_search_tags_odd_and_silent(visitor, sqlite_service):
    prefix = fresh()
    calm, wild = f"{prefix}.hall", f"{prefix}.roof"
    Remote(sqlite_service, "gaussian", calm, tags={"site": "a"}).feed([1, 2, 3] * 20)
    Remote(sqlite_service, "gaussian", wild, tags={"site": "b"}).feed([1, 2, 3] * 20 + [50])
    page = visitor.open()
    names = page.locator("a.name")
    page.get_by_label("Search names").fill(prefix[3:])
    expect(names).to_have_text([calm, wild])
    page.get_by_role("button", name="site:a").click()
    expect(names).to_have_text([calm])
    page.get_by_label("Remove site:a").click()
    page.get_by_role("button", name="Odd").click()
    expect(names).to_have_text([wild])
    expect(page.locator(".listing .chip.odd")).to_have_count(1)
    with page.expect_request(re.compile("silent_for=3600")):
        page.get_by_role("button", name="Silent").click()
    expect(page.get_by_text("No estimator matches.")).to_be_visible()
    page.get_by_role("button", name="All").click()
    expect(names).to_have_count(2)
    page.get_by_label("Search names").fill("no/name")
    expect(names).to_have_count(0)


def test_pages_of_a_long_list(visitor, sqlite_service):
    prefix = fresh()
    ok(sqlite_service.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}.*", "kind": "mean"}))
    everyone = [f"{prefix}.{number:03}" for number in range(120)]
    ok(sqlite_service.http.post("/v1/observations", json=[{"name": name, "value": 1} for name in everyone]))
    page = visitor.open(q=f"{prefix}.*")
    expect(page.locator("a.name")).to_have_text(everyone[:50])
    expect(page.locator(".total")).to_have_text(re.compile("^120"))
    for button, start in (("Next", 50), ("Next", 100), ("Previous", 50)):
        page.get_by_role("button", name=button).click()
        expect(page.locator("a.name")).to_have_text(everyone[start : start + 50])


def test_the_list_sorts_counts_and_searches_in_any_case(visitor, sqlite_service):
    prefix = fresh()
    for name, values in (("Hall", [5, 7]), ("hall2", [1, 2, 30]), ("roof", [9])):
        Remote(sqlite_service, "mean", f"{prefix}.{name}").feed(values)
    page = visitor.open(q=prefix)
    readings = page.locator("td.reading")
    expect(readings).to_have_text(["7", "30", "9"])
    for order in (["30", "9", "7"], ["7", "9", "30"]):
        page.get_by_role("button", name="Last reading").click()
        expect(readings).to_have_text(order)
    page.get_by_label("Search names").fill(f"{prefix}.HALL".upper())
    expect(readings).to_have_text(["7", "30"])
    expect(page.locator(".total")).to_have_text(re.compile(r"^2 of \d"))
