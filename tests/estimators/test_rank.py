"""Ranking, against published hierarchical examples, brute force and simulation."""

import numpy as np
import pytest
from scipy import special, stats

from estimators import Estimator, Unanswerable, rank
from estimators.fits.interpolation import LogInterpolation
from estimators.queries import rank as ranking

# Tarone's 71 groups of rats, in Gelman et al., Bayesian Data Analysis, table 5.1.
RATS = (
    "0/20 0/20 0/20 0/20 0/20 0/20 0/20 0/19 0/19 0/19 0/19 0/18 0/18 0/17 1/20 1/20 1/20 1/20 1/19 1/19 1/18 1/18 "
    "2/25 2/24 2/23 2/20 2/20 2/20 2/20 2/20 2/20 1/10 5/49 2/19 5/46 3/27 2/17 7/49 7/47 3/20 3/20 2/13 9/48 10/50 "
    "4/20 4/20 4/20 4/20 4/20 4/20 4/20 10/48 4/19 4/19 4/19 5/22 11/46 12/49 5/20 5/20 6/23 5/19 6/22 6/20 6/20 6/20 "
    "16/52 15/46 15/47 9/24 4/14"
)


def by_name(ranked, *fields):
    items = sorted(ranked["items"], key=lambda item: int(item["name"]))
    return np.array([[item[field] for item in items] for field in fields or ("value", "lower", "upper")], float)


def ranked_from(kind, sizes, sums, scatters=0, **options):
    evidence = np.column_stack(np.broadcast_arrays(list(ranking.QUANTITIES).index(kind), 1, sizes, sums, scatters))
    return ranking.rank(list(map(str, range(len(evidence)))), evidence.astype(float), **options)


def test_the_rat_tumours():
    tumours, rats = np.array([group.split("/") for group in RATS.split()], int).T
    ranked = rank({str(k): Estimator("bernoulli").update(tumours[k], trials=rats[k]) for k in range(71)})
    # Section 5.3 gives the posterior means 2.4 and 14.3. One prior as wide as that whole posterior is a little weaker.
    prior = ranked["prior"]
    assert prior["alpha"] / (prior["alpha"] + prior["beta"]) == pytest.approx(2.4 / 16.7, rel=0.02)
    assert 0.85 * 2.4 < prior["alpha"] < 2.4

    # The book's own grid, and its hyperprior, which is close to ours.
    odds, size = (
        np.exp(each).reshape(-1, 1) for each in np.meshgrid(np.linspace(-2.3, -1.3, 40), np.linspace(1, 5, 40))
    )
    alpha, beta = size * odds / (1 + odds), size / (1 + odds)
    log_weights = stats.betabinom.logpmf(tumours, rats, alpha, beta).sum(1) + np.log(alpha * beta * size**-2.5)[:, 0]
    weights, posterior = special.softmax(log_weights), stats.beta(alpha + tumours, beta + rats - tumours)
    value, lower, upper, above = by_name(ranked, "value", "lower", "upper", "probability_above_typical")
    assert value == pytest.approx(weights @ posterior.mean(), abs=0.003)
    assert weights @ posterior.cdf(lower) == pytest.approx(0.025, abs=0.003)
    assert weights @ posterior.cdf(upper) == pytest.approx(0.975, abs=0.003)
    assert above == pytest.approx(weights @ posterior.sf(ranked["typical"]), abs=0.005)


def test_the_eight_schools():
    effects, errors = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    rows = 10_000
    value, lower, upper = by_name(ranked_from("gaussian", rows, effects, errors**2 * rows * (rows - 1.0)))
    # Section 5.4, with a flat prior on the spread.
    spread = np.linspace(0.025, 200, 4000)[:, None]
    precisions = 1 / (errors**2 + spread**2)
    doubt = 1 / precisions.sum(1, keepdims=True)
    centre = doubt * precisions @ effects[:, None]
    log_weights = np.log(doubt[:, 0]) / 2 + stats.norm.logpdf(effects, centre, precisions**-0.5).sum(1)
    weights, shrinkage = special.softmax(log_weights), errors**2 * precisions
    sd = np.sqrt(shrinkage * spread**2 + shrinkage**2 * doubt)
    posterior = stats.norm(effects + shrinkage * (centre - effects), sd)
    assert value == pytest.approx(weights @ posterior.mean(), abs=0.02)
    assert weights @ posterior.cdf(lower) == pytest.approx(0.025, abs=0.002)
    assert weights @ posterior.cdf(upper) == pytest.approx(0.975, abs=0.002)
    # Table 5.3 has school A between −2 and 31, from 200 draws.
    assert (lower[0], upper[0]) == pytest.approx((-2, 31), abs=1.5)


def simulated(kind, count, spread, rng):
    """True values that follow none of the fitted families exactly, and the evidence."""
    truth, rows = 0.05 * rng.lognormal(0, spread, count), np.ceil(rng.lognormal(1.5, 1.2, count))
    if kind == "bernoulli":
        return truth, (10 * rows, rng.binomial(10 * rows.astype(int), truth))
    if kind == "poisson":
        exposures = rng.lognormal(4, 1.5, count)
        return truth, (exposures, rng.poisson(truth * exposures))
    if kind == "exponential":
        return truth, (rng.gamma(rows, 1 / truth), rows)
    noise = 0.05 * rng.lognormal(0, 0.5, count)
    return truth, (rows, rng.normal(truth, noise / np.sqrt(rows)), noise**2 * rng.gamma((rows - 1) / 2, 2))


@pytest.mark.parametrize("kind", ["bernoulli", "poisson", "exponential", "gaussian"])
@pytest.mark.parametrize(("count", "groups", "spread"), [(2000, 1, 0.4), (8, 40, 0.4), (30, 6, 0.0)])
def test_intervals_cover_and_estimates_beat_the_raw_ones(kind, count, groups, spread):
    rng, found = np.random.default_rng(11), []
    for _ in range(groups):
        truth, evidence = simulated(kind, count, spread, rng)
        found.append(by_name(ranked_from(kind, *evidence), "raw", "value", "lower", "upper") - truth)
    raw, value, lower, upper = np.hstack(found)
    assert 0.92 < np.mean((lower < 0) & (upper > 0)) <= (0.98 if spread else 1)
    assert np.mean(value**2) < 0.7 * np.mean(raw**2)


@pytest.mark.parametrize("kind", ["bernoulli", "poisson"])
@pytest.mark.parametrize("events", [0, 5])
@pytest.mark.parametrize("count", [2, 50, 10_000])
def test_a_group_that_looks_alike_does_not_become_certain(kind, events, count):
    [item] = ranked_from(kind, np.full(count, 100), events, limit=1)["items"]
    together = stats.gamma(count * events + 0.5, scale=1 / (100 * count))
    assert item["lower"] < together.ppf(0.03) and item["upper"] > together.ppf(0.9)
    assert item["lower"] < item["value"] < item["upper"]


def test_bursts_are_not_taken_for_differences():
    rng = np.random.default_rng(5)
    truth, rows = 10 * rng.lognormal(0, 0.2, 400), np.resize([3, 60], 400)
    bursts = (rng.negative_binomial(rate / 9, 0.1, count) for rate, count in zip(truth, rows, strict=True))
    _, lower, upper = by_name(rank({str(k): Estimator("poisson").update_many(each) for k, each in enumerate(bursts)}))
    assert np.mean((lower < truth) & (truth < upper)) > 0.92


def test_two_rows_that_agree_are_not_exact():
    rng = np.random.default_rng(0)
    shops = {str(k): Estimator("mean").update_many(rng.integers(1, 5, 100) + (k < 3)) for k in range(20)}
    ranked = rank(shops | {"20": Estimator("mean").update_many([5, 5])})
    assert {item["name"] for item in ranked["items"][:3]} == {"0", "1", "2"}
    assert np.ptp(by_name(ranked)[1:, 20]) > 1


@pytest.mark.parametrize(("scale", "shift"), [(1e-60, 0), (1e60, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    rng = np.random.default_rng(2)
    rows, means, scatters = simulated("gaussian", 40, 0.5, rng)[1]
    moved = by_name(ranked_from("gaussian", rows, means * scale + shift, scatters * scale**2))
    assert (moved - shift) / scale == pytest.approx(by_name(ranked_from("gaussian", rows, means, scatters)), abs=1e-4)
    exposures, events = simulated("poisson", 40, 0.5, rng)[1]
    rates = by_name(ranked_from("poisson", exposures * scale, events)) * scale
    assert rates == pytest.approx(by_name(ranked_from("poisson", exposures, events)), rel=1e-3)


@pytest.mark.parametrize("kind", ranking.QUANTITIES)
def test_odd_groups_give_ordered_numbers_and_a_prior_that_a_kind_takes(kind):
    rng = np.random.default_rng(3)
    for _ in range(25):
        group = {"empty": Estimator(kind)}
        for name in range(rng.integers(1, 5)):
            values = rng.choice([0, 1], rng.integers(1, 4))
            group[str(name)] = Estimator(kind).update_many(values, weight=rng.choice([1e-200, 1e-3, 1, 1, 1e6, 1e13]))
        ranked = rank(group, best="lowest")
        if ranked["prior"] is None:
            assert ranked["notes"]
            continue
        Estimator("gaussian" if kind == "mean" else kind, prior=ranked["prior"])
        values = [item["value"] for item in ranked["items"]]
        assert values == sorted(values)
        assert all(
            item["lower"] <= item["upper"] and item["probability_above_typical"] <= 1 for item in ranked["items"]
        )


def test_what_cannot_be_ranked_is_named():
    for other, message in (
        (Estimator("poisson"), "'a' is mean, and 'b' is poisson"),
        (Estimator("quantiles"), "'b', a quantiles"),
        (Estimator("mean").update([1, 2]), "'b': its values are vectors"),
    ):
        with pytest.raises(Unanswerable, match=message):
            rank({"a": Estimator("mean"), "b": other})
    assert rank({})["items"] == []


def test_interpolation_keeps_the_digits():
    points = np.random.default_rng(0).lognormal(0, 4, 5000)
    interpolation = LogInterpolation(points)
    at_nodes = 1 / (3 + interpolation.nodes)
    assert len(at_nodes) < 500
    np.testing.assert_allclose(interpolation.at_points(at_nodes), 1 / (3 + points), rtol=1e-12)
    assert interpolation.weights(points) @ at_nodes == pytest.approx(np.sum(points / (3 + points)), rel=1e-12)
