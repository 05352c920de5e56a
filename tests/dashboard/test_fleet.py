"""The pages about the whole service: what needs attention, rules, templates and rejects."""

import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import Visitor
from tests.support import CSV, Remote, fresh, ok

MARKUP = "<img src=x><b>"


@pytest.fixture
def alone(browser, own_service):
    with Visitor(browser, own_service.url) as visitor:
        yield visitor


def test_the_first_page_lists_what_needs_attention_worst_first(alone, own_service):
    noise = np.random.default_rng(0).normal(20, 1, 200)
    times = time.time() - np.arange(201.0)[::-1]
    Remote(own_service, "gaussian", "healthy").feed(noise)
    page = alone.open()
    concerns = page.locator(".attention li")
    expect(concerns).to_have_text(re.compile("^Nothing: no alert is firing"))

    Remote(own_service, "gaussian", "a.jump").feed([*noise, 32])
    for name, last in (("b.mild", 40), ("c.wild", 400)):
        Remote(own_service, "time_series", name).feed([*noise, last], time=times)
    Remote(own_service, "gaussian", f"d.{MARKUP}").feed(noise + 50)
    ok(own_service.http.put("/v1/rules/hot", json={"match": "d.*", "when": {"above": 60}}))
    expect(concerns.locator("a")).to_have_text([f"d.{MARKUP}", "c.wild", "b.mild", "a.jump"])
    expect(concerns.locator(".chip")).to_have_text(["alert", "incident", "incident", "extreme"])
    expect(page.locator(".troubled .name")).to_have_text(["a.jump", "b.mild", "c.wild", f"d.{MARKUP}"])
    concerns.locator("a").first.click()
    expect(page.locator(".firing")).to_contain_text("(rule hot)")
    expect(page.locator("main :is(b, img)")).to_have_count(0)


def test_silent_streams_are_listed_and_a_failed_check_is_not_good_news(visitor, sqlite_service):
    remote = Remote(sqlite_service, "poisson").feed([1])

    def sooner(route):
        route.continue_(url=route.request.url.replace("silent_for=3600", f"silent_for=0.001&match={remote.name}"))

    visitor.page.route(re.compile("silent_for=3600"), sooner)
    concerns = visitor.open().locator(".attention")
    expect(concerns.locator("li", has_text=remote.name)).to_contain_text("No row for")
    visitor.forgive("net::ERR_")
    visitor.page.route("**/v1/alerts?*", lambda route: route.abort())
    expect(concerns).to_contain_text("This could not be checked just now")


def test_a_rule_shows_what_it_would_fire_on_before_it_is_made(visitor, sqlite_service):
    prefix = fresh()
    for name, hits in (("bad", 30), ("good", 1)):
        Remote(sqlite_service, "bernoulli", f"{prefix}.{name}").feed([hits], trials=[100])
    page = visitor.open("alerts")
    form, path = visitor.card("New rule"), f"/v1/rules/{prefix}"
    form.get_by_label("Name", exact=True).fill(prefix)
    form.get_by_label("Names that match").fill(f"{prefix}.*")
    form.get_by_label("Fires while").select_option("past")
    form.get_by_label("Bound").fill("0.1")
    expect(form).to_contain_text("It matches 2 estimators, and would fire on 1 now.")
    expect(form.get_by_role("link")).to_have_text(f"{prefix}.bad")
    assert sqlite_service.http.get(path).status_code == 404
    form.get_by_role("button", name="Create rule").click()
    expect(page.locator(".alerts li", has_text=f"{prefix}.bad").locator(".chip")).to_have_text("firing")
    assert ok(sqlite_service.http.get(path))["when"]["above"] == 0.1
    page.get_by_label(f"Try {prefix} now").click()
    expect(visitor.card("Rules")).to_contain_text("would fire on 1 now")
    page.get_by_label(f"Delete the rule {prefix}").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(visitor.card("Rules")).not_to_contain_text(prefix)
    assert sqlite_service.http.get(path).status_code == 404


def test_a_template_is_made_listed_and_used(visitor, sqlite_service):
    prefix = fresh()
    page = visitor.open("templates")
    page.get_by_role("link", name="New template").click()
    page.locator("[name=kind][value=poisson]").check()
    page.get_by_label("Name", exact=True).fill(prefix)
    page.get_by_label("Tags").fill(f"site:{MARKUP}")
    visitor.submit("Names that match", f"{prefix}.*")
    expect(page.locator("main li", has_text=prefix)).to_contain_text(f"{prefix}.* becomes a poisson")
    expect(page.locator("main li", has_text=prefix)).to_contain_text(MARKUP)
    assert Remote(sqlite_service, name=f"{prefix}.a").feed([1]).get()["tags"] == {"site": MARKUP}


def test_rejects_say_how_many_there_are_and_where_in_the_file(alone, own_service):
    remote = Remote(own_service, "gaussian")
    for _ in range(6):
        ok(remote.post(content="value\n1\n" + f"{MARKUP}\n" * 500, headers=CSV, on_error="skip"))
    own_service.http.post("/write", content='door state="open"')
    page = alone.open("rejects")
    refused = alone.card("Refused rows")
    expect(refused).to_contain_text("The newest 100 of 120 entries")
    expect(refused.locator(".warning").first).to_have_text("This request had 500 bad rows, of which 20 are kept:")
    refused.get_by_role("button", name="Show all").click()
    expect(refused.get_by_role("cell", name="line 3", exact=True)).to_have_count(6)
    expect(refused.get_by_role("cell", name=MARKUP)).to_have_count(120)
    expect(alone.card("Series left out")).to_contain_text("door.state")
    expect(page.locator("main :is(b, img)")).to_have_count(0)
