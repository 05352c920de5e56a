"""The pages about several estimators: a comparison and a group."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import integrate, stats

from tests.support import Remote, fresh, ok


def test_comparing_arms_ticked_in_the_list(visitor, sqlite_service):
    prefix = fresh()
    a = Remote(sqlite_service, "bernoulli", f"{prefix}.a").feed([20], trials=[200])
    Remote(sqlite_service, "bernoulli", f"{prefix}.b").feed([28], trials=[200])
    page = visitor.open(q=prefix)
    for arm in "ab":
        page.get_by_label(f"Compare {prefix}.{arm}").check()
    page.get_by_role("link", name="Compare 2").click()
    visitor.arrive("Compare")
    expect(page.locator(".verdict")).to_have_text("No winner yet")
    chance = integrate.quad(lambda p: stats.beta(29, 173).pdf(p) * stats.beta(21, 181).cdf(p), 0, 1)[0]
    expect(page.locator(".chance")).to_have_text([f"{1 - chance:.1%}", f"{chance:.1%}"])
    expect(page.locator("[data-heading=Difference] div").first).to_have_text(f"{8 / 202:+.1%}")
    curve = visitor.traces("Posteriors")[-1]
    assert curve["y"] == pytest.approx(stats.beta(29, 173).pdf(curve["x"]))
    ratios = stats.beta(29, 173).rvs(400_000, 1) / stats.beta(21, 181).rvs(400_000, 2)
    assert visitor.traces("Lift")[1]["x"] == pytest.approx(stats.quantile(ratios, [0.025, 0.975]) - 1, abs=0.01)

    page.get_by_label("Best is").select_option("lowest")
    expect(page.locator(".chance")).to_have_text([f"{chance:.1%}", f"{1 - chance:.1%}"])
    a.feed([1] * 30)
    expect(page.locator("[data-heading=n]").first).to_have_text("31")


def test_a_broken_split_holds_back_the_winner(visitor, sqlite_service):
    arms = [Remote(sqlite_service, "bernoulli").feed([100], trials=[trials]).name for trials in (1000, 9000)]
    page = visitor.open("compare", names=",".join(arms))
    expect(page.locator(".decision .warning")).to_contain_text("The split is broken")
    expect(page.locator(".verdict")).to_contain_text("No winner")
    page.get_by_label("Planned split").select_option("shares")
    page.get_by_label("Shares", exact=True).fill("1, 9")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_have_text(f"{arms[0]} wins")
    expect(page.locator(".reason")).to_contain_text(f"beats {arms[1]}")
    expect(page.locator(".decision .warning")).to_have_count(0)


def test_comparing_one_entry_of_arms_found_by_pattern(visitor, sqlite_service):
    prefix = fresh()
    for arm, scale in (("a", 1), ("b", 2)):
        Remote(sqlite_service, "quantiles", f"{prefix}.{arm}").feed([scale * k for k in range(100, 400)])
    visitor.show(f"{prefix}.a").get_by_role("link", name="Compare with").click()
    page = visitor.arrive("Compare")
    page.get_by_role("button", name="Add").click()
    expect(page.locator(".verdict")).to_have_text(f"{prefix}.b wins")
    page.get_by_label("Quantity").select_option(label="p90")
    expect(page.locator(".arms td div").first).to_have_text(re.compile("^(369|370)$"))


def test_the_quantity_is_what_the_figures_are_and_does_not_outlive_its_arms(visitor, sqlite_service):
    prefix, x = fresh(), np.arange(40.0)
    for arm, slope in (("a", 2), ("b", 3)):
        Remote(sqlite_service, "linear_regression", f"{prefix}.line.{arm}").feed(slope * x + (-1) ** x, x=x)
        Remote(sqlite_service, "poisson", f"{prefix}.count.{arm}").feed([slope, 1, 4, 0, 2])
    page = visitor.open("compare", names=f"{prefix}.line.a,{prefix}.line.b", x=100)
    quantity, first = page.get_by_label("Quantity"), page.locator(".arms td div").first
    expect(first).to_have_text(re.compile(r"^(199|200)\b"))
    expect(quantity).to_have_value("response")
    for arm in "ab":
        page.get_by_label(f"Remove {prefix}.line.{arm}").click()
    visitor.submit("Add arms", f"{prefix}.count.*")
    expect(quantity).to_have_value("rate")
    expect(page.locator("[data-heading=n]:visible")).to_have_text(["5", "5"])


def test_a_label_that_one_arm_has_not_seen_and_long_names(visitor, sqlite_service):
    end = fresh()
    names = [f"{'long.' * 12}{arm}.{'tail.' * 8}{end}" for arm in ("old", "new", "odd")]
    for name, labels in zip(names, (["ok", "failed"], ["ok", "ok"], ["failed", "ok"]), strict=True):
        Remote(sqlite_service, "categorical", name).feed(labels * 20)
    page = visitor.open("compare", names=",".join(names), of="probabilities[failed]")
    expect(page.locator("[data-heading=n]")).to_have_text(["40"] * 3)
    expect(visitor.card("Posteriors").get_by_role("listitem").first).to_contain_text("old")
    expect(visitor.card("Lift").locator(".ytick").last).to_contain_text("odd")
    expect(page.get_by_label("Baseline", exact=True).locator("option")).to_contain_text(["old", "new", "odd"])


def test_arms_that_cannot_be_compared_say_why(visitor, sqlite_service):
    arms = [Remote(sqlite_service, kind).feed([1, 0, 1]).name for kind in ("bernoulli", "mean")]
    visitor.forgive("422")
    page = visitor.open("compare", names=",".join(arms))
    expect(page.get_by_text("use arms of one kind")).to_be_visible()


def test_a_group_shows_its_pools_and_its_ranking(visitor, sqlite_service):
    prefix = fresh()
    members = {"a": (1, 4, "north"), "b": (150, 1000, "north"), "c": (50, 1000, "south"), "d": (70, 1000, "south")}
    for name, (hits, trials, region) in members.items():
        Remote(sqlite_service, "bernoulli", f"{prefix}.{name}", tags={"region": region}).feed([hits], trials=[trials])
    page = visitor.open(q=f"{prefix}.*")
    page.get_by_role("link", name="Pool and rank").click()
    ranked = ok(sqlite_service.http.get("/v1/rank", params={"match": f"{prefix}.*"}))["items"]
    expect(page.locator(".ranks a")).to_have_text([each["name"] for each in ranked])
    page.get_by_label("Pool by").fill("region")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="region:north")).to_contain_text(f"{152 / 1006:.1%}")
    expect(page.get_by_role("row", name="region:south")).to_contain_text(f"{121 / 2002:.1%}")
