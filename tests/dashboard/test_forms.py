"""The forms that create, change, feed and question an estimator, also with bad input."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import Remote


def test_creating_with_a_prior_and_settings(visitor, sqlite_service):
    remote = Remote(sqlite_service)
    page = visitor.open("new", kind="categorical")
    page.get_by_label("Name", exact=True).fill(remote.name)
    page.get_by_label("categories").fill("200, 404")
    page.get_by_text("Prior (optional)").click()
    page.get_by_label("alpha").fill("-1")
    page.get_by_label("Half-life", exact=True).fill("500")
    page.get_by_label("Tags").fill("site:a\nurl: http://x")
    page.get_by_role("button", name="Create").click()
    expect(page.locator(".outcome.error")).to_contain_text("alpha")
    visitor.forgive("422")
    page.get_by_label("alpha").fill("2")
    page.get_by_label("alpha").press("Enter")
    visitor.arrive(remote.name)
    summary = remote.get()
    assert summary["params"]["categories"] == ["200", "404"]
    assert (summary["prior"], summary["half_life"]) == ({"alpha": 2}, {"observations": 500})
    assert summary["tags"] == {"site": "a", "url": "http://x"}


def test_a_name_that_is_taken_changes_nothing(visitor, sqlite_service):
    remote = Remote(sqlite_service, "gaussian", tags={"site": "a"}, half_life={"seconds": 60}).feed([1, 2])
    before = remote.get()
    visitor.forgive("412")
    page = visitor.open("new", kind="gaussian")
    page.get_by_label("Name", exact=True).fill(remote.name)
    page.get_by_label("Start with this kind's example").check()
    page.get_by_label("Tags").fill("site:b")
    page.get_by_role("button", name="Create").click()
    expect(page.locator(".outcome.error")).to_contain_text("that name is taken")
    assert remote.get() == before


def test_a_bad_value_is_explained_and_listed_among_the_rejects(visitor, sqlite_service):
    remote = Remote(sqlite_service, "gaussian")
    page = visitor.show(remote.name)
    page.get_by_label("Value", exact=True).fill("warm")
    page.keyboard.press("Enter")
    expect(page.locator("form .outcome.error")).to_contain_text("'warm' is not a number")
    visitor.forgive("422")
    page.get_by_role("link", name="Rejects").click()
    expect(page.get_by_role("row", name=remote.name)).to_contain_text("'warm' is not a number")


def test_a_prediction_judges_a_value(visitor, sqlite_service):
    params = {"noise_variance": 3}
    page = visitor.show(Remote(sqlite_service, "gaussian_mean", params=params).feed([9, 10, 11]).name)
    page.get_by_label("Value to judge").fill("16")
    page.keyboard.press("Enter")
    # The prediction is N(10, 3 + 1), and 16 is three standard deviations out.
    expect(visitor.card("Ask for a prediction").locator(".outcome p")).to_have_text(
        ["Expect 10.0; 95% fall from 6.1 to 13.9.", "That value is odd: 0.3% of readings are at least as extreme."]
    )


def test_a_rare_outcome_is_predicted_by_its_chance(visitor, sqlite_service):
    page = visitor.show(Remote(sqlite_service, "bernoulli").feed([59], trials=[9998]).name)
    page.get_by_role("button", name="Predict").click()
    expect(visitor.card("Ask for a prediction").locator(".outcome")).to_have_text("The chance of a 1 is 0.60%.")
    expect(page.locator(".last .large")).to_have_text("59 of 9,998 trials")


def test_a_rare_count_is_not_said_to_fall_from_0_to_0(visitor, sqlite_service):
    page = visitor.show(Remote(sqlite_service, "poisson").feed([60], exposure=[10_000]).name)
    page.get_by_role("button", name="Predict").click()
    expect(visitor.card("Ask for a prediction")).to_contain_text("on average; at least 95% are exactly 0.")
    expect(page.locator(".next")).to_contain_text("at least 95% of the time")
    expect(page.locator(".last .large")).to_have_text("60 in exposure 10,000")


def test_a_value_counts_once_despite_a_double_click_or_a_lost_reply(visitor, sqlite_service):
    remote = Remote(sqlite_service, "poisson")
    page = visitor.show(remote.name)
    page.get_by_label("Value", exact=True).fill("3")
    page.get_by_role("button", name="Send").dblclick()
    visitor.expect_n(1)

    def lose_reply(route):
        route.fetch()
        route.abort()

    visitor.forgive("net::ERR_")
    page.route("**/observations", lose_reply, times=1)
    outcome = visitor.submit("Value", "3")
    expect(outcome).to_contain_text("Send it again")
    page.get_by_role("button", name="Send").click()
    expect(outcome).to_contain_text("1 counted before. Now n = 2.")
    expect(visitor.submit("Value", "3")).to_contain_text("Counted 1 row. Now n = 3.")


@pytest.mark.parametrize("text", ["20,5", "1,250", "1.250,5"])
def test_a_comma_does_not_make_a_mean_a_vector(visitor, sqlite_service, text):
    remote = Remote(sqlite_service, "mean")
    visitor.show(remote.name)
    expect(visitor.submit("Value", text)).to_contain_text("could be one number or several")
    expect(visitor.submit("Value", "20.5")).to_contain_text("Counted 1 row. Now n = 1.")
    assert remote["mean"] == 20.5


def test_settings_are_edited_and_errors_name_the_controls(visitor, sqlite_service):
    remote = Remote(sqlite_service, "gaussian", tags={"site": "a"}, valid={"min": 0}).feed([1, 2])
    visitor.show(remote.name)
    visitor.forgive("422")
    expect(visitor.submit("Half-life", "-5")).to_have_text(re.compile("^Half-life: [^_]*$"))
    expect(visitor.submit("Half-life", "50")).to_contain_text("Saved.")
    summary = remote.get()
    assert (summary["half_life"], summary["tags"], summary["n"]) == ({"observations": 50}, {"site": "a"}, 2)
    assert summary["valid"]["min"] == 0


def test_reset_and_delete_ask_first(visitor, sqlite_service):
    remote = Remote(sqlite_service, "poisson").feed([1, 2])
    page = visitor.show(remote.name)
    settings, dialog = visitor.card("Settings"), page.get_by_role("dialog")
    for verb in ("Reset", "Delete"):
        settings.get_by_role("button", name=verb).click()
        expect(dialog).to_contain_text("2 rows")
        page.keyboard.press("Enter")
        expect(dialog).to_be_hidden()
    assert remote.n == 2
    settings.get_by_role("button", name="Reset").click()
    dialog.get_by_role("button", name="Reset").click()
    visitor.expect_n(0)
    visitor.forgive("404")
    settings.get_by_role("button", name="Delete").click()
    dialog.get_by_role("button", name="Delete").click()
    expect(page.locator("h1")).not_to_have_text(remote.name)
    assert sqlite_service.http.get(remote.url).status_code == 404
