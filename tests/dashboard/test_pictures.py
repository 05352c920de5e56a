"""That each shape of data gets its picture, and that what is drawn is what the mathematics says."""

from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import stats

from tests.support import Remote


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_posterior_prior_and_predictive_of_a_rate(visitor, sqlite_service):
    remote = Remote(sqlite_service, "bernoulli", prior={"alpha": 2, "beta": 5}).feed([1] * 7 + [0] * 13)
    page = visitor.show(remote.name)
    shaded, posterior, prior, _ = visitor.traces("Posterior")
    assert posterior["y"] == pytest.approx(stats.beta(9, 18).pdf(posterior["x"]))
    assert prior["y"] == pytest.approx(stats.beta(2, 5).pdf(prior["x"]))
    assert [shaded["x"][0], shaded["x"][-1]] == pytest.approx(stats.beta(9, 18).interval(0.95))
    [bars] = visitor.traces("Successes in the next 100 trials")
    assert bars["y"] == pytest.approx(stats.betabinom(100, 9, 18).pmf(bars["x"]))
    expect(page.locator(".belief")).to_have_text("Probability33%95%: 17% to 52%")


def test_history_tells_the_two_bands_apart(visitor, sqlite_service, rng):
    values = rng.normal(20, 2, 200)
    visitor.show(Remote(sqlite_service, "gaussian").feed(values).name)
    next_lower, next_upper, lower, upper, _ = visitor.traces("History")
    centre, sd = values.mean(), values.std(ddof=1)
    assert [lower["y"][-1], upper["y"][-1]] == pytest.approx(stats.t(199, centre, sd / 200**0.5).interval(0.95))
    expected = stats.t(199, centre, sd * (1 + 1 / 200) ** 0.5).interval(0.95)
    assert [next_lower["y"][-1], next_upper["y"][-1]] == pytest.approx(expected)
    assert upper["fillcolor"] != next_upper["fillcolor"]
    expect(visitor.card("History").get_by_role("listitem")).to_have_text(
        ["Where the mean lies, 95%", "Where the next reading falls, 95%"]
    )


def test_history_goes_by_n_unless_times_differ(visitor, sqlite_service, rng):
    visitor.show(Remote(sqlite_service, "gaussian").feed(rng.normal(size=100)).name)
    assert visitor.traces("History")[-1]["x"][-1] == 100
    timed = Remote(sqlite_service, "gaussian").feed(rng.normal(size=100), time=1.6e9 + 60.0 * np.arange(100))
    page = visitor.show(timed.name)
    assert visitor.traces("History")[-1]["x"][-1].startswith("2020-09-1")
    page.get_by_label("Horizontal axis").select_option("n")
    visitor.settle()
    assert visitor.traces("History")[-1]["x"][-1] == 100
    assert page.url.endswith("along=n")


def test_labels_that_look_like_numbers_get_bars(visitor, sqlite_service):
    remote = Remote(sqlite_service, "categorical", params={"categories": ["404", "200"]}).feed(["200"] * 7 + ["404"])
    visitor.show(remote.name)
    assert visitor.traces("Next label")[0]["x"] == pytest.approx([0.8, 0.2])
    expect(visitor.card("Next label").locator(".ytick")).to_have_text(["200", "404"])


def test_angles_get_a_rose_and_a_history_that_does_not_jump_at_north(visitor, sqlite_service, rng):
    remote = Remote(sqlite_service, "von_mises", params={"period": 24}).feed(rng.vonmises(0, 4, 300) * 12 / np.pi % 24)
    visitor.show(remote.name)
    petals = visitor.traces("Next angle")[0]
    fitted = stats.vonmises(remote["concentration"], remote["direction"] * np.pi / 12)
    assert np.square(petals["r"]) == pytest.approx(np.diff(fitted.cdf(np.linspace(0, 2 * np.pi, 37))), abs=1e-6)
    assert np.ptp(visitor.traces("History")[-1]["y"]) < 3


@pytest.mark.parametrize("length", [2, 3])
def test_contours_hold_the_stated_shares(visitor, sqlite_service, rng, length):
    values = rng.multivariate_normal([5, 100, 0], [[1, 6, 0], [6, 100, 0], [0, 0, 1]], 2000)[:, :length]
    visitor.show(Remote(sqlite_service, "multivariate_gaussian").feed(values.tolist()).name)
    contour = visitor.traces("Next reading")[0]
    x, y = contour["x"], contour["y"]
    masses = stats.multivariate_normal([5, 100], [[1, 6], [6, 100]]).pdf(np.dstack(np.meshgrid(x, y)))
    held = [masses[np.array(contour["z"]) >= level].sum() * (x[1] - x[0]) * (y[1] - y[0]) for level in range(4)]
    assert held == pytest.approx([0.95, 0.8, 0.5, 0.2], abs=0.04)


@pytest.mark.parametrize("kind", ["mean", "student_t", "kernel_density", "knn_density"])
@pytest.mark.parametrize("length", [0, 1, 3])
def test_kinds_that_take_numbers_or_vectors(visitor, sqlite_service, rng, kind, length):
    values = rng.normal(size=(60, length) if length else 60)
    page = visitor.show(Remote(sqlite_service, kind).feed(values.tolist()).name)
    expect(page.locator(".panel .nothing:visible")).to_have_count(0)
    assert visitor.traces("Next reading")[0]["type"] == ("contour" if length > 1 else "scatter")


def test_a_regression_gets_its_line_and_both_bands(visitor, sqlite_service, rng):
    x = rng.uniform(0, 10, 50)
    y = 3 + 2 * x + rng.normal(size=50)
    visitor.show(Remote(sqlite_service, "linear_regression").feed(y, x=x).name)
    next_lower, _, lower, _, line, _ = visitor.traces("Fit")
    fit, at = stats.linregress(x, y), np.array(line["x"])
    fitted, sd = fit.intercept + fit.slope * at, fit.stderr * x.std() * 50**0.5
    leverage = (1 + (at - x.mean()) ** 2 / x.var()) / 50
    assert line["y"] == pytest.approx(fitted)
    assert lower["y"] == pytest.approx(stats.t(48, fitted, sd * leverage**0.5).ppf(0.025))
    assert next_lower["y"] == pytest.approx(stats.t(48, fitted, sd * (1 + leverage) ** 0.5).ppf(0.025))


def test_a_root_finder_gets_its_path(visitor, sqlite_service):
    remote = Remote(sqlite_service, "robbins_monro", params={"start": 20, "target": 0.5, "gain": 12}).feed([0, 0, 1])
    visitor.show(remote.name)
    assert visitor.traces("Path to the root")[0]["y"] == pytest.approx([20, 26, 29, 27])


def test_small_matrices_have_a_history(sqlite_service, rng):
    for length, entries in ((3, 9), (4, 0)):
        values = rng.normal(size=(40, length))
        history = Remote(sqlite_service, "mean").feed(values.tolist()).get("/history")
        now = [row["value"] for row in history if row["n"] == 40 and row["quantity"].startswith("covariance[")]
        assert now == pytest.approx(np.cov(values.T).ravel()[:entries])


def test_a_histogram_tells_of_values_outside_its_edges(visitor, sqlite_service):
    remote = Remote(sqlite_service, "histogram", params={"edges": [0, 1, 2]}).feed([0.5, 1.5, -1, 7, 9])
    page = visitor.show(remote.name)
    expect(page.locator(".outside .large")).to_have_text("20% below 0, 40% above 2")
    expect(visitor.card("Next reading")).to_contain_text("Not drawn: 20% below 0, 40% above 2")


def test_a_series_shows_its_readings_incident_forecast_and_usual_day(visitor, sqlite_service, rng):
    def usual(times):
        return 100 + 30 * np.sin(2 * np.pi * times / 86400)

    times = 1_704_067_200 + 1800.0 * np.arange(16 * 48)
    values = rng.normal(usual(times), 1)
    values[-40] += 60
    remote = Remote(sqlite_service, "time_series").feed(values, time=times)
    page = visitor.show(remote.name)
    lower, upper, _, _, forecast, readings, marks = visitor.traces("Recent readings")
    assert readings["y"] == pytest.approx(values[-256:], rel=1e-5)
    assert readings["x"][-1].startswith("2024-01-17 00:30")  # In Berlin.
    assert np.mean((lower["y"] < values[-256:]) & (values[-256:] < upper["y"])) > 0.9
    ahead = np.array([datetime.fromisoformat(f"{time}+01:00").timestamp() for time in forecast["x"]])
    assert ahead[0] > times[-1]
    assert forecast["y"] == pytest.approx(usual(ahead), abs=5)
    assert readings["x"][-40] in marks["x"]
    expect(visitor.card("Incidents")).to_contain_text(remote.get()["incidents"][-1]["reason"])
    [day] = visitor.traces("The usual day")
    assert day["y"] == pytest.approx(usual(np.array(day["x"])), abs=6)
    expect(visitor.card("The usual week").locator(".xtick").first).to_have_text("Mon")
    expect(page.locator(".belief dt")).to_have_text("Level, without seasons")
    visitor.card("Send a value").get_by_label("Time").fill("2024-01-17T01:00")
    expect(visitor.submit("Value", "100")).to_contain_text("Counted 1 row.")
    assert remote.get()["last"]["time"] == "2024-01-17T00:00:00Z"


def test_a_counter_shows_its_rise_and_an_empty_window_says_so(visitor, sqlite_service):
    remote = Remote(sqlite_service, "gaussian", cumulative=True, window={"seconds": 60})
    page = visitor.show(remote.feed([10, 70, 160], time=1e9 + 30.0 * np.arange(3)).name)
    expect(page.locator(".last .large")).to_have_text("3 a second")
    expect(visitor.card("Next reading")).to_contain_text("No row lies in its window, the last 1 min.")
