"""Pages that follow changes without getting in the user's way."""

import re
import signal

import numpy as np
from playwright.sync_api import expect

from tests.dashboard.visitor import Visitor
from tests.servers import Bayesd, RedisServer
from tests.support import Remote


def test_updates_keep_the_zoom_the_focus_and_what_was_typed(visitor, sqlite_service):
    rng = np.random.default_rng(0)
    remote = Remote(sqlite_service, "gaussian").feed(rng.normal(size=100))
    page = visitor.show(remote.name)
    history = visitor.card("History")
    plot = history.locator(".plot")
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 150, steps=3)
    page.mouse.up()
    expect(history.get_by_role("button", name="Reset zoom")).to_be_visible()
    ranges = "plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]"
    zoomed = plot.evaluate(ranges)
    page.get_by_label("Value", exact=True).fill("1.2")

    remote.feed(rng.normal(5, 1, 100))
    expect(plot).to_have_accessible_name("History: mean. Mean over 200 observations.")
    visitor.expect_n(200)
    expect(visitor.card("Posterior")).to_contain_text("At n = 100")
    assert plot.evaluate(ranges) == zoomed
    page.keyboard.type("5")
    expect(page.get_by_label("Value", exact=True)).to_have_value("1.25")
    history.get_by_role("button", name="Reset zoom").click()
    assert plot.evaluate(ranges)[0][1] >= 200


def test_a_row_keeps_the_focus_while_the_list_changes(visitor, sqlite_service):
    remote = Remote(sqlite_service, "mean")
    page = visitor.open(q=remote.name)
    link = page.get_by_role("link", name=remote.name, exact=True)
    link.focus()
    Remote(sqlite_service, "mean", f"a.{remote.name}")
    remote.feed([1, 2])
    expect(page.locator("td.count")).to_have_text(["0", "2"])
    page.keyboard.press("Enter")
    visitor.arrive(remote.name)
    visitor.expect_n(2)


def test_a_hidden_tab_holds_no_stream(visitor, sqlite_service):
    remote = Remote(sqlite_service, "poisson")
    page = visitor.show(remote.name)
    visitor.expect_state("Live")
    with page.expect_event("requestfailed", lambda request: "/v1/events" in request.url):
        visitor.hide()
    remote.feed([4])
    visitor.hide(False)
    visitor.expect_n(1)


def test_a_restart_and_a_deletion(browser, own_service):
    remote = Remote(own_service, "poisson")
    with Visitor(browser, own_service.url) as visitor:
        page = visitor.show(remote.name)
        own_service.kill()
        visitor.expect_state("Reconnecting")
        own_service.start()
        remote.feed([1, 2])
        visitor.expect_n(2)
        own_service.http.delete(remote.url)
        expect(page.get_by_text("has been deleted")).to_be_visible()
        page.reload()
        visitor.arrive("Not found")
        visitor.forgive("net::ERR_", "404")


def test_the_shading_fits_the_curve_while_events_lag(browser, sqlite_service):
    remote = Remote(sqlite_service, "gaussian").feed([1, 2, 4, 3])
    with Visitor(browser, sqlite_service.url) as visitor:
        visitor.page.route("**/v1/events?*", lambda route: route.fulfill(body=""))
        page = visitor.show(remote.name)
        mean = remote.feed([50, 51] * 50).get()["estimates"]["mean"]
        page.get_by_label("Dark theme").click()
        visitor.settle()
        shaded = next(trace["x"] for trace in visitor.traces("Posterior") if trace["line"]["width"] == 0)
        assert (shaded[0], shaded[-1]) == (mean["lower"], mean["upper"])
        page.unroute_all(behavior="ignoreErrors")


def test_a_deletion_while_the_tab_is_hidden(visitor, sqlite_service):
    remote = Remote(sqlite_service, "poisson").feed([1, 2])
    page = visitor.show(remote.name)
    visitor.expect_state("Live")
    visitor.hide()
    visitor.forgive("404")
    sqlite_service.http.delete(remote.url)
    visitor.hide(False)
    expect(page.get_by_text("has been deleted")).to_be_visible()
    expect(page.locator(".figures")).to_be_hidden()


def test_a_remade_estimator_loses_the_old_curve(visitor, sqlite_service):
    remote = Remote(sqlite_service, "gaussian").feed([1, 2, 4, 3])
    visitor.show(remote.name)
    remote.feed([2])
    expect(visitor.card("Posterior")).to_contain_text("At n = 4")
    visitor.hide()
    visitor.forgive("404")
    sqlite_service.http.delete(remote.url)
    Remote(sqlite_service, "gaussian", remote.name).feed([50, 51, 52] * 3)
    visitor.hide(False)
    expect(visitor.card("Posterior").locator(".plot")).to_have_accessible_name(re.compile("Mean is 51"))
    expect(visitor.card("Posterior")).not_to_contain_text("At n =")


def test_no_page_is_live_while_the_store_or_the_service_is_paused(browser):
    with RedisServer() as redis, Bayesd(redis.url) as service, Visitor(browser, service.url) as visitor:
        visitor.forgive("503", "net::ERR_")
        stale = visitor.page.locator("#stale")
        name = Remote(service, "poisson").name
        for place in ({"page": "rejects"}, {"page": "estimator", "name": name}):
            visitor.open(**place)
            visitor.expect_state("Live")
            redis.pause()
            expect(stale).to_contain_text("This page has not been updated since")
            visitor.expect_state(re.compile("Reconnecting|Not answering"))
            redis.resume()
            visitor.expect_state("Live")
        service.process.send_signal(signal.SIGSTOP)
        visitor.expect_state("Not answering")
        service.process.send_signal(signal.SIGCONT)
        visitor.expect_state("Live")
        expect(stale).to_be_empty()
