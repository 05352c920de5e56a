import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from statsmodels.datasets import engel
from statsmodels.nonparametric.kernel_density import KDEMultivariate

from estimators import BadRow, Estimator
from estimators.fits.spread import medians_and_spreads, running_spreads

IRIS = load_iris().data


def fed(values, **params):
    return Estimator("kernel_density", params=params).update_many(values)


def asked(estimator, values, field):
    return np.array([answer[field] for answer in estimator.predict_many([{"value": value} for value in values])])


def test_numbers_match_scipy():
    expected, found, places = stats.gaussian_kde(IRIS[:, 2], "silverman"), fed(IRIS[:, 2]), [-9, 1.5, 3, 5]
    assert found["bandwidth"] == pytest.approx(expected.covariance[0, 0] ** 0.5)
    np.testing.assert_allclose(asked(found, places, "log_density"), expected.logpdf(places))
    assert expected.integrate_box_1d(-np.inf, found.predict()["upper"]) == pytest.approx(0.975)


def test_vectors_match_statsmodels():
    bandwidths = [0.3, 0.2, 0.4, 0.1]
    expected = KDEMultivariate(IRIS, "cccc", bw=bandwidths, rng=np.random.default_rng(0))
    np.testing.assert_allclose(asked(fed(IRIS, bandwidth=bandwidths), IRIS + 0.1, "density"), expected.pdf(IRIS + 0.1))
    with pytest.raises(BadRow, match="length 4"):
        fed(IRIS[:, :2], bandwidth=bandwidths)


def test_a_box_counts_the_points_within_half_its_side():
    assert fed([0, 1, 2, 10], kernel="box", bandwidth=2).predict(1)["density"] == pytest.approx(3 / (4 * 2))
    found = fed([[0, 0], [1, 1], [1, 5]], kernel="box", bandwidth=2)
    assert found.predict([0.5, 0.5])["density"] == pytest.approx(2 / (3 * 4))
    assert (found.predict([9, 9])["density"], found.predict([9, 9])["tail"]) == (0, 0)
    beyond = found.predict([9, None])
    assert (beyond["mean"][1], beyond["density"]) == (None, 0)
    assert beyond["notes"]


def test_an_outlier_does_not_widen_the_bandwidth():
    incomes = engel.load_pandas().data["income"].to_numpy()
    assert fed(np.r_[1e100, incomes])["bandwidth"] == pytest.approx(fed(incomes)["bandwidth"], rel=0.02)


def test_a_missing_entry_is_the_nadaraya_watson_regression():
    closeness = stats.norm.pdf(4.0, IRIS[:, 2], 0.3)
    answer, shares = fed(IRIS[:, 2:], bandwidth=0.3).predict([4.0, None]), closeness / closeness.sum()
    assert answer["mean"] == pytest.approx([4, shares @ IRIS[:, 3]])
    assert answer["density"] == pytest.approx(closeness.mean())
    assert stats.norm.cdf(answer["lower"][1], IRIS[:, 3], 0.3) @ shares == pytest.approx(0.025)


def test_one_kernel_has_a_gaussians_tail():
    distances = np.array([0, 0.5, 2, 4, 6])
    np.testing.assert_allclose(asked(fed([0], bandwidth=1), distances, "tail"), 2 * stats.norm.sf(distances), rtol=0.01)


@pytest.mark.parametrize("kernel", ["gaussian", "box"])
@pytest.mark.parametrize(("values", "slack"), [(IRIS[:144, 2], 0.01), (IRIS[:, 1:3], 0.02)], ids=["numbers", "vectors"])
def test_tail_is_the_mass_of_lower_densities(kernel, values, slack):
    rng, found = np.random.default_rng(0), fed(values, kernel=kernel)
    offsets = (stats.norm if kernel == "gaussian" else stats.uniform(-0.5)).rvs(
        size=(50_000, *values.shape[1:]), random_state=rng
    )
    draws = rng.choice(values, 50_000) + offsets * found["bandwidth"]
    with np.errstate(all="ignore"):
        densities = found.model.kind.predictive(found.state.statistic, None).log_density(draws)
    chosen = densities.argsort()[[100, 500, 5000, 25_000, 45_000]]
    expected = np.array([np.mean(densities <= densities[each] + 1e-9) for each in chosen])
    np.testing.assert_array_less(abs(asked(found, draws[chosen], "tail") - expected), np.minimum(0.4 * expected, slack))


@pytest.mark.parametrize("length", [(), (2,)], ids=str)
def test_predictions_cover(length):
    rng = np.random.default_rng(0)
    found, fresh = fed(rng.normal(size=(20_000, *length))), rng.normal(size=(3000, *length))
    answer = found.predict()
    assert np.mean((answer["lower"] < fresh) & (fresh < answer["upper"])) == pytest.approx(0.955, abs=0.015)
    assert np.mean(asked(found, fresh, "tail") < 0.05) == pytest.approx(0.045, abs=0.015)


def test_a_constant_entry_leaves_a_tail_and_no_density():
    found = fed(np.c_[IRIS[:, 2], np.full(150, 7.0)])
    assert found.predict([5, 7])["density"] is None
    assert found.predict([5, 7])["tail"] > 0.5
    assert found.predict([5, 7.1])["tail"] == 0


@pytest.mark.parametrize("distance", [1e9, 1e100])
def test_a_fault_keeps_its_kernels_mass_however_far_out(distance):
    found, radii = fed([[0, 0], [0, 0], [distance, -distance]], bandwidth=1), np.array([0.5, 2, 3])
    beyond = stats.chi(2).sf(radii)
    expected = 2 / 3 * beyond + np.minimum(2 * beyond, 1) / 3
    np.testing.assert_allclose(asked(found, np.c_[radii, 0 * radii], "tail"), expected, rtol=0.02)


def test_running_spreads_are_those_of_each_run_of_first_rows():
    rng = np.random.default_rng(0)
    values, counts = np.c_[rng.standard_cauchy(90), np.arange(90.0), rng.poisson(9, 90)], np.arange(33, 91)
    expected = [medians_and_spreads(values[:count], np.ones(count))[1] for count in counts]
    np.testing.assert_allclose(running_spreads(values, 1.0 * counts)[1], expected)
