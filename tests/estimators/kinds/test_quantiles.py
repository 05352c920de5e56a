import numpy as np
import pytest
from scipy import stats
from statsmodels.datasets import co2, randhie

from estimators import Estimator
from estimators.numeric import LARGEST
from estimators.statistics.buckets import MAX_BUCKETS
from estimators.statistics.digest import Digest

LEVELS = np.array([0.5, 0.9, 0.95, 0.99])


def fed(values, **params):
    return Estimator("quantiles", params=params).update_many(values)


def test_few_rows_are_exact():
    values, levels = co2.load_pandas().data["co2"].dropna().to_numpy()[:2000], np.linspace(0.005, 0.995, 34)
    found = fed(values)
    assert found["quantiles"] == pytest.approx(np.quantile(values, LEVELS, method="averaged_inverted_cdf"), rel=1e-12)
    answer = found.predict(340.0, quantiles=levels)
    np.testing.assert_allclose(answer["quantiles"], np.quantile(values, levels, method="averaged_inverted_cdf"), 1e-3)
    assert [answer["cdf"], answer["mean"], answer["sd"]] == pytest.approx(
        [np.mean(values <= 340), values.mean(), values.std()]
    )


def test_counts_stay_whole_numbers_with_their_exact_shares():
    visits = randhie.load_pandas().data["mdvis"].to_numpy()
    found = fed(visits)
    assert found["quantiles"] == np.quantile(visits, LEVELS, method="inverted_cdf").tolist()
    assert found.predict(0)["cdf"] == pytest.approx(np.mean(visits == 0))
    assert found.predict(10)["tail"] == pytest.approx(2 * (np.sum(visits >= 10) + 1) / (len(visits) + 1))


@pytest.mark.parametrize("shape", ["lognormal", "gaps"])
@pytest.mark.parametrize("order", ["random", "rising", "falling", "inward", "shards"])
def test_rank_errors_in_any_order(shape, order):
    rng = np.random.default_rng(3)
    values = rng.lognormal(0, 2, 200_000) if shape == "lognormal" else rng.normal(1e6 * rng.binomial(6, 0.4, 200_000))
    ordered = np.sort(values)
    if order == "shards":
        found = Estimator("quantiles")
        for shard in np.split(values, 40):
            found.merge(fed(shard))
    else:
        inward = np.c_[ordered, ordered[::-1]].ravel()[:200_000]
        found = fed({"random": values, "rising": ordered, "falling": ordered[::-1], "inward": inward}[order])
    errors = abs(ordered.searchsorted(found["quantiles"]) / 200_000 - LEVELS)
    np.testing.assert_array_less(errors, [0.003, 0.002, 0.001, 0.0005])


def test_weights_are_repeats():
    values, weights = np.array([1.0, 2, 4, 7, 50]), np.array([30, 10, 40, 19, 1])
    found = Estimator("quantiles").update_many(values, weight=weights).summary()
    assert found["estimates"] == fed(values.repeat(weights)).summary()["estimates"]


def test_intervals_are_within_an_order_statistic_of_scipys():
    values = np.random.default_rng(0).permutation(1000)
    found = fed(values).summary()["estimates"]["quantiles"]
    expected = np.array([stats.quantile_test(values, p=level).confidence_interval() for level in LEVELS])
    np.testing.assert_allclose([found["lower"], found["upper"]], expected.T, atol=1)


@pytest.mark.parametrize("count", [400, 20_000])
def test_intervals_cover(count):
    rng, truth = np.random.default_rng(0), stats.expon.ppf(LEVELS)
    found = [fed(rng.exponential(size=count)).summary()["estimates"]["quantiles"] for _ in range(500)]
    covered = np.mean([(each["lower"] <= truth) & (truth <= each["upper"]) for each in found], axis=0)
    assert ((covered > 0.925) & (covered < 0.99)).all()


def test_a_bound_beyond_the_data_is_null():
    summary = fed(np.arange(100.0)).summary()
    assert [bound is None for bound in summary["estimates"]["quantiles"]["upper"]] == [False, False, False, True]
    assert summary["notes"][0].startswith("quantiles")


def test_the_density_is_near_the_truth():
    found = fed(np.random.default_rng(0).normal(size=200_000))
    for value in (-2, 0.1, 1):
        assert found.predict(value)["density"] == pytest.approx(stats.norm.pdf(value), rel=0.1)


def from_buckets(digest):
    """The estimate's value and its distribution."""
    estimate = Estimator("quantiles").model.kind.estimates(digest)["quantiles"]
    return estimate.value, estimate.distribution


def binned(values, edges, digest=None):
    edges = np.array(edges, float)
    return (digest or Digest()).add_buckets(edges[:-1], edges[1:], np.histogram(values, edges)[0].astype(float))


def test_buckets_are_interpolated_and_their_intervals_span_whole_buckets():
    values, edges = np.random.default_rng(1).gamma(2, 100, 1_000_000), [0, 50, 100, 250, 500, 1000, 5000]
    found, distribution = from_buckets(binned(values, edges))
    assert found == pytest.approx(stats.rv_histogram(np.histogram(values, edges), density=False).ppf(LEVELS))
    assert np.transpose(distribution.interval(0.95)).tolist() == [[100, 250], [250, 500], [250, 500], [500, 1000]]
    assert [distribution.entry((0,)).survival(bound) for bound in (99, 110, 240, 251)] == [1, 0.5, 0.5, 0]


def test_an_open_bucket_has_no_bound():
    found, distribution = from_buckets(binned(np.arange(1000.0), [-LARGEST, 600, 920, LARGEST]))
    lower, upper = distribution.interval(0.95)
    assert np.isnan([lower[0], upper[3]]).all() and (upper[0], lower[3], found[3]) == (600, 920, 920)


def test_buckets_of_many_layouts_merge_with_rows_in_bounded_space_and_still_cover():
    rng, truth, covered = np.random.default_rng(2), stats.lognorm(1), []
    for _ in range(40):
        digest = Digest().add_many(truth.rvs(500, rng), np.ones(500))
        for _ in range(12):
            other = binned(truth.rvs(500, rng), [0, *np.sort(truth.rvs(500, rng)), LARGEST])
            digest = digest.faded(0.99).merged(other)
        assert digest.buckets.floats <= 3 * MAX_BUCKETS
        found, distribution = from_buckets(digest)
        lower, upper = distribution.interval(0.95)
        assert (lower <= found).all() and not (found > upper).any()
        covered.append((lower <= truth.ppf(LEVELS)) & ~(upper < truth.ppf(LEVELS)))
    assert np.mean(covered) >= 0.95
