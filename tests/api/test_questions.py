"""Predictions, probabilities, curves, draws and decisions over HTTP."""

import time

import numpy as np
import pytest
from scipy import stats

from tests.support import Remote, fresh, ok, refused


@pytest.fixture
def gaussian(service):
    return Remote(service, "gaussian", prior={"mean": 0, "strength": 1, "shape": 1, "rate": 1}).feed([2, 4, 6])


def arm(service, successes, trials, name=None):
    return Remote(service, "bernoulli", name).feed([successes], trials=[trials])


def test_predicting_by_body_by_query_and_in_arrays(service, gaussian):
    expected = stats.t(5, 3, 5.5**0.5)
    found = ok(service.http.post(f"{gaussian.url}/predict", json={"value": 7, "quantiles": [0.9, 0.1], "level": 0.8}))
    assert [found[key] for key in ("lower", "upper", "density", "cdf")] == pytest.approx(
        [*expected.interval(0.8), expected.pdf(7), expected.cdf(7)]
    )
    assert found["quantiles"] == pytest.approx(expected.ppf([0.9, 0.1]))
    assert gaussian.get("/predict", value=7, quantiles="0.9,0.1", level=0.8) == found
    assert gaussian.get("/predict", value=7, quantiles=[0.9, 0.1], level=0.8) == found
    several = ok(service.http.post(f"{gaussian.url}/predict", json=[{}, {"value": 1}]))
    assert several == [ok(service.http.post(f"{gaussian.url}/predict")), gaussian.get("/predict", value=1)]


def test_vectors_labels_and_features_in_a_query(service):
    pair = Remote(service, "mean").feed([[0, 0], [1, 2], [2, 4.5], [3, 5.5]])
    assert pair.get("/predict", value="1.5,")["mean"] == pair.get("/predict", value="[1.5, null]")["mean"] == [1.5, 3]
    assert Remote(service, "categorical").feed(["a,b"]).get("/predict", value="a,b")["density"] == 0.5
    line = Remote(service, "linear_regression").feed(
        [1, 3, 0, 2, -1, 1], x=[{"a": a, "b": b} for b in (0, 1, 2) for a in (0, 1)]
    )
    for x in ("10,1", '{"b": 1, "a": 10}'):
        assert line.get("/predict", x=x)["mean"] == pytest.approx(20)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"valeu": 1}, "valeu"),
        ({"value": "warm"}, "value"),
        ({"x": [1]}, "x"),
        ({"level": 95}, "level"),
        ([{}, 3], "question 1"),
    ],
)
def test_a_bad_question_is_explained(service, gaussian, question, cause):
    assert cause in refused(service.http.post(f"{gaussian.url}/predict", json=question))


def test_probability_curve_and_sample(service):
    coin = arm(service, 0, 1)
    assert coin.get("/probability", above=0.4)["probability"] == pytest.approx(0.36)
    assert coin.get("/probability", above=0.4, prior=True)["probability"] == pytest.approx(0.6)
    curve = coin.get("/curve")
    assert [point["density"] for point in curve] == pytest.approx([2 - 2 * point["x"] for point in curve])
    assert coin.get("/sample", count=5, seed=1) == coin.get("/sample", count=5, seed=1) != coin.get("/sample", count=5)
    assert "probability" in refused(service.http.get(f"{coin.url}/curve", params={"of": "mean"}))
    refused(service.http.get(f"{coin.url}/sample", params={"count": 10**12}), 413)


def test_compare_by_names_and_by_pattern(service):
    prefix = fresh()
    arms = [arm(service, 0, 10, f"{prefix}.a").name, arm(service, 3, 10, f"{prefix}.b").name]
    found = ok(service.http.get("/v1/compare", params={"names": ",".join(arms), "best": "lowest"}))
    assert found["arms"][0]["probability_best"] == pytest.approx(127 / 133, abs=1e-4)
    assert ok(service.http.get("/v1/compare", params={"match": f"{prefix}.*", "best": "lowest"})) == found
    refused(service.http.get("/v1/compare"))
    refused(service.http.get("/v1/compare", params={"names": f"{arms[0]},{arms[0]}"}))
    assert "nobody" in refused(service.http.get("/v1/compare", params={"names": f"{arms[0]},nobody"}), 404)


def test_choosing_by_context(service):
    x = np.linspace(-1, 1, 40)
    noise = np.random.default_rng(0).normal(0, 0.1, 40)
    rising, falling = (
        Remote(service, "linear_regression").feed((sign * x + noise).tolist(), x=x.tolist()) for sign in (1, -1)
    )
    for context, best in ((1, rising), (-1, falling)):
        asked = {"names": [rising.name, falling.name], "x": [context], "count": 20}
        assert ok(service.http.post("/v1/choose", json=asked))["choices"] == [best.name] * 20


def test_a_bandit_has_the_regret_of_textbook_thompson_sampling(redis_service):
    """The service's draws are fresh, so its mean regret over several runs is held to five standard errors."""
    rates, rounds, runs = np.array([0.1, 0.2, 0.3, 0.4, 0.7]), 250, 8
    rng = np.random.default_rng(0)

    wins, pulls, textbook = np.zeros((2000, 5)), np.zeros((2000, 5)), np.arange(2000)
    for _ in range(rounds):
        picks = rng.beta(1 + wins, 1 + pulls - wins).argmax(axis=1)
        wins[textbook, picks] += rng.random(2000) < rates[picks]
        pulls[textbook, picks] += 1
    expected = pulls @ (rates.max() - rates)

    regret = 0.0
    for _ in range(runs):
        arms = {remote.name: (remote, rate) for rate in rates for remote in [Remote(redis_service, "bernoulli")]}
        for _ in range(rounds):
            remote, rate = arms[ok(redis_service.http.post("/v1/choose", json={"names": list(arms)}))["choices"][0]]
            ok(remote.post({"value": bool(rng.random() < rate)}))
            regret += rates.max() - rate
    assert regret / runs == pytest.approx(expected.mean(), abs=5 * expected.std() / runs**0.5)


def test_a_polled_comparison_follows_its_arms_and_its_question(service):
    old, new = arm(service, 1000, 10_000), arm(service, 800, 8000)

    def poll(**question):
        return service.http.get("/v1/compare", params={"names": f"{old.name},{new.name}", **question})

    assert ok(poll()) == ok(poll())
    assert ok(poll())["decision"]["winner"] is None and "split" not in ok(poll())
    assert [ok(poll(split=split))["split"]["ok"] for split in ("1,1", "5,4")] == [False, True]
    assert ok(poll(margin=0.02))["arms"][1]["probability_better"] < 0.001
    new.feed([1000], trials=[2000])
    assert ok(poll(margin=0.02))["arms"][1]["probability_better"] > 0.9
    for question in ({"split": "1;1"}, {"split": "1,1,1"}, {"split": "1,inf"}, {"margin": "nan"}, {"margn": 1}):
        assert next(iter(question)) in refused(poll(**question))


def test_a_comparison_of_windows_changes_as_time_passes(service):
    tag = fresh()
    for hits in (1, 9):
        Remote(service, "bernoulli", window={"seconds": 1}, tags={"test": tag, "on": "1"}).feed([hits], trials=[10])
    query = {"tag": [f"test:{tag}", "on:1"]}
    assert max(each["probability_best"] for each in ok(service.http.get("/v1/compare", params=query))["arms"]) > 0.99
    time.sleep(1.3)
    assert ok(service.http.get("/v1/compare", params=query))["arms"][0]["probability_best"] == pytest.approx(0.5)
