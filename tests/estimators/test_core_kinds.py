"""The core kinds against independent references, and their calibration in simulation."""

from fractions import Fraction
from statistics import mean, variance

import numpy as np
import pytest
from scipy import integrate, stats
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from estimators import BadSpecification, Estimator

VALUES = np.random.default_rng(0).normal(3, 2, 12)


def near(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def fields(estimator, name, *which):
    estimate = estimator.summary()["estimates"][name]
    return [estimate[field] for field in which or estimate]


def of(reference):
    return near([reference.mean(), reference.std(), *reference.interval(0.95)])


def assert_predicts(estimator, reference, value, **given):
    found = estimator.predict(value, quantiles=[0.9], **given)
    discrete = hasattr(reference, "pmf")
    tail = min(1, 2 * min(reference.cdf(value), reference.sf(value - discrete)))
    assert [found[field] for field in ("mean", "sd", "lower", "upper")] == of(reference)
    assert found["density"] == near(reference.pmf(value) if discrete else reference.pdf(value))
    assert [found["cdf"], found["tail"], *found["quantiles"]] == near([reference.cdf(value), tail, reference.ppf(0.9)])


def test_mean_with_weights():
    weights = np.arange(1, 13) / 2
    found, expected = Estimator("mean").update_many(VALUES, weight=weights), DescrStatsW(VALUES, weights, ddof=1)
    assert fields(found, "mean") == near([expected.mean, expected.std_mean, *expected.tconfint_mean()])
    bounds = expected.sumsquares / stats.chi2(38).ppf([0.975, 0.025])
    assert fields(found, "variance", "value", "lower", "upper") == near([expected.var, *bounds])
    assert found["variance_ml"] == near(expected.var_ddof(0))
    assert_predicts(found, stats.t(38, expected.mean, expected.std * (1 + 1 / 39) ** 0.5), 9)


def test_mean_of_vectors():
    rows = VALUES.reshape(6, 2)
    found = Estimator("mean").update_many(rows)
    assert np.array(found["covariance"]) == near(np.cov(rows.T))
    assert np.array(found["covariance_ml"]) == near(np.cov(rows.T, ddof=0))
    gap = [7, 1] - rows.mean(axis=0)
    hotelling = gap @ np.linalg.solve(np.cov(rows.T), gap) * 6 / 7
    assert found.predict([7, 1])["tail"] == near(stats.f(2, 4).sf(hotelling * 4 / (2 * 5)))


@pytest.mark.parametrize("kind", ["mean", "gaussian"])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 0.1), (1e15, 1), (0, 1e-140), (-1e149, 1e140)])
def test_any_offset_and_scale_keeps_its_digits(kind, offset, scale):
    values = (offset + scale * np.random.default_rng(0).normal(size=500)).tolist()
    exact, singly = list(map(Fraction, values)), Estimator(kind)
    for value in values:
        singly.update(value)
    for found in (singly, Estimator(kind).update_many(values[:90]).update_many(values[90:])):
        assert found["mean"] == near(float(mean(exact)), 1e-14)
        assert found["variance"] == near(float(variance(exact)) * (499 / 497 if kind == "gaussian" else 1), 1e-13)


@pytest.mark.parametrize(("hits", "trials"), [(0, 5), (7, 20), (2e9, 5e9)])
def test_bernoulli(hits, trials):
    found = Estimator("bernoulli", prior={"alpha": 2, "beta": 3}).update(hits, trials=trials)
    assert fields(found, "probability") == of(stats.beta(hits + 2, trials - hits + 3))
    wilson = proportion_confint(hits, trials, method="wilson")
    assert fields(found, "probability_ml", "value", "lower", "upper") == pytest.approx([hits / trials, *wilson])
    reference = stats.betabinom(30, hits + 2, trials - hits + 3) if trials < 100 else stats.binom(30, 0.4)
    assert found.predict(4, trials=30)["cdf"] == near(reference.cdf(4), 1e-6)


def test_closed_categories():
    found = Estimator("categorical", prior={"alpha": {"a": 0.5, "b": 2, "c": 1}}).update_many(["a", {"a": 2, "b": 1}])
    assert [entry["a"] for entry in fields(found, "probabilities")] == of(stats.beta(3.5, 4))
    assert found["probabilities_ml"] == {"a": 0.75, "b": 0.25, "c": 0}
    assert found.predict({"a": 2, "c": 3})["density"] == near(
        stats.dirichlet_multinomial([3.5, 3, 1], 5).pmf([2, 0, 3])
    )
    assert found.predict("b")["tail"] == near(4 / 7.5)


def test_open_categories():
    found = Estimator("categorical", prior={"alpha": 2}).update_many(list("aaab"))
    assert found["probabilities"] == near({"a": 3 / 6, "b": 1 / 6})
    assert fields(found, "unseen") == of(stats.beta(2, 4))
    assert found.predict({"a": 1, "z": 2})["density"] == near(3 * (3 / 6) * (2 / 7) * (1 / 8))


def test_gaussian_mean():
    found = Estimator("gaussian_mean", prior={"mean": -1, "variance": 0.5}, params={"noise_variance": 4})
    precision = 2 + 12 / 4
    centre = (-2 + VALUES.sum() / 4) / precision
    assert fields(found.update_many(VALUES), "mean") == of(stats.norm(centre, precision**-0.5))
    assert_predicts(found, stats.norm(centre, (4 + 1 / precision) ** 0.5), 60)


def test_gaussian_precision():
    found = Estimator("gaussian_precision", prior={"shape": 2, "rate": 3}, params={"known_mean": 1}).update_many(VALUES)
    rate = 3 + ((VALUES - 1) ** 2).sum() / 2
    assert fields(found, "precision") == of(stats.gamma(8, scale=1 / rate))
    assert fields(found, "variance") == of(stats.invgamma(8, scale=rate))
    assert_predicts(found, stats.t(16, 1, (rate / 8) ** 0.5), -1e6)


def test_gaussian_by_default_is_classical():
    found = Estimator("gaussian").update_many(VALUES)
    assert fields(found, "mean") == of(stats.t(11, VALUES.mean(), stats.sem(VALUES)))
    assert fields(found, "variance") == of(stats.invgamma(5.5, scale=6 * VALUES.var()))
    assert_predicts(found, stats.t(11, VALUES.mean(), VALUES.std(ddof=1) * (13 / 12) ** 0.5), 40)


def test_gaussian_against_prior_times_likelihood_on_a_grid():
    found = Estimator("gaussian", prior={"mean": -1, "strength": 2, "shape": 3, "rate": 4}).update_many(VALUES)
    means, precisions = np.linspace(-15, 20, 401)[:, None], np.linspace(1e-3, 2, 401)
    sds = precisions**-0.5
    joint = stats.gamma(3, scale=1 / 4).pdf(precisions) * stats.norm(-1, sds / 2**0.5).pdf(means)
    joint *= stats.norm(means, sds).pdf(VALUES[:, None, None]).prod(axis=0)
    expected = [(joint * each).sum() / joint.sum() for each in (means, precisions, stats.norm(means, sds).pdf(5))]
    assert [found["mean"], found["precision"], found.predict(5)["density"]] == near(expected, 1e-7)


def test_poisson():
    found = Estimator("poisson").update_many([3, 0, 7], exposure=[1, 0.5, 2.5])
    assert fields(found, "rate") == of(stats.gamma(10.5, scale=1 / 4))
    assert_predicts(found, stats.nbinom(10.5, 4 / 10), 200, exposure=6)


def test_exponential():
    found = Estimator("exponential", prior={"shape": 1, "rate": 2}).update_many([1, 0, 4.5])
    assert fields(found, "rate") == of(stats.gamma(4, scale=1 / 7.5))
    assert fields(found, "mean") == of(stats.invgamma(4, scale=7.5))
    mixed = integrate.quad(lambda rate: stats.gamma.pdf(rate, 4, scale=1 / 7.5) * np.exp(-3 * rate), 0, np.inf)[0]
    assert found.predict(3)["cdf"] == near(1 - mixed, 1e-7)
    assert_predicts(found, stats.lomax(4, scale=7.5), 1e9)


def test_robbins_monro_by_hand():
    params = {"start": 10, "target": 1, "gain": 4, "offset": 1, "increasing": False, "max": 20}
    search = Estimator("robbins_monro", params=params)
    assert search.update(2)["next_x"] == 10 + 4 / 2
    assert search.update(1, x=15)["next_x"] == near(12 + 3 / 3)
    assert search.update(100)["next_x"] == 20
    with pytest.raises(BadSpecification, match="decay"):
        Estimator("robbins_monro", params=params | {"decay": 0.5})


def averaged_search(rng, steps):
    search, levels = Estimator("robbins_monro", params={"start": 1, "target": 0, "gain": 1, "average": True}), [1]
    for noise in rng.normal(size=steps).tolist():
        levels.append(search.update(levels[-1] - 2 + noise).state.statistic.level)
    return search, np.array(levels[1:])


def test_random_scaling_is_the_published_statistic():
    search, levels = averaged_search(np.random.default_rng(0), 100)
    half_width = 6.747 * np.sqrt((np.cumsum(levels - levels.mean()) ** 2).sum() / 100**3)
    value, lower, upper = fields(search, "root", "value", "lower", "upper")
    assert value == near(levels.mean())
    assert [value - lower, upper - value] == near([half_width] * 2, 1e-4)


def test_random_scaling_covers_the_root():
    rng = np.random.default_rng(0)
    bounds = [fields(averaged_search(rng, 600)[0], "root", "lower", "upper") for _ in range(300)]
    assert 0.9 <= np.mean([lower < 2 < upper for lower, upper in bounds]) <= 0.98


@pytest.mark.parametrize(
    ("family", "values", "reference"),
    [
        ("gaussian", VALUES, stats.norm(VALUES.mean(), VALUES.std())),
        ("bernoulli", [1, 0, 0, 0], stats.bernoulli(0.25)),
        ("poisson", [2, 9, 4], stats.poisson(5)),
        ("exponential", [2, 9, 4], stats.expon(scale=5)),
    ],
)
def test_robbins_monro_ml_is_the_fitted_family(family, values, reference):
    assert_predicts(Estimator("robbins_monro_ml", params={"family": family}).update_many([*values] * 9), reference, 1)


CONTINUOUS = [
    ("mean", {}, stats.norm(1e6, 3), {"mean": 1e6, "variance": 9}),
    ("gaussian", {}, stats.norm(1e6, 3), {"mean": 1e6, "variance": 9, "precision": 1 / 9}),
    ("gaussian_mean", {"noise_variance": 9}, stats.norm(1e6, 3), {"mean": 1e6}),
    ("gaussian_precision", {"known_mean": 1e6}, stats.norm(1e6, 3), {"variance": 9}),
    ("exponential", {}, stats.expon(scale=1e-6), {"mean": 1e-6, "rate": 1e6}),
]
DISCRETE = [
    ("bernoulli", {}, stats.bernoulli(0.3), {"probability": 0.3}),
    ("poisson", {}, stats.poisson(4), {"rate": 4}),
]


@pytest.mark.parametrize(("kind", "params", "source", "truth"), CONTINUOUS + DISCRETE)
def test_intervals_cover_the_truth(kind, params, source, truth):
    samples = source.rvs((1000, 100 if hasattr(source, "pmf") else 4), random_state=0)
    found = [Estimator(kind, params=params).update_many(sample).summary()["estimates"] for sample in samples]
    for name, value in truth.items():
        covered = np.mean([each[name]["lower"] < value < each[name]["upper"] for each in found])
        assert covered == pytest.approx(0.95, abs=0.022), name


@pytest.mark.parametrize(("kind", "params", "source", "truth"), CONTINUOUS)
@pytest.mark.parametrize(
    ("runs", "rows", "half_life"), [(600, 5, None), (1, 5000, None), (1, 5000, {"observations": 30})]
)
def test_tails_are_uniform(kind, params, source, truth, runs, rows, half_life):
    samples = source.rvs((runs, rows), random_state=1)
    scores = [Estimator(kind, params=params, half_life=half_life).score_and_update(sample) for sample in samples]
    tails = [score["tail"] for run in scores for score in run[2:]]
    assert stats.kstest(tails, "uniform").pvalue > 0.01
