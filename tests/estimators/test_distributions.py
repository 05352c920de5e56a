"""Each scalar distribution against SciPy where that is sound, and against mpmath at the extremes."""

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, stats

from estimators.distributions.beta_binomial import BetaBinomial, beta_binomial
from estimators.distributions.counting import Bernoulli, NegativeBinomial, Poisson
from estimators.distributions.positive import Beta, Exponential, Gamma, InverseGamma, Lomax
from estimators.distributions.random_scaling import RandomScaling
from estimators.distributions.real import Gaussian, PointMass, StudentT

PROBABILITIES = np.array([1e-7, 0.001, 0.025, 0.3, 0.5, 0.9, 0.999])
PAIRS = [
    (Gaussian(3.0, 4.0), stats.norm(3, 2)),
    (Gaussian(1e-20, 1e-40), stats.norm(1e-20, 1e-20)),
    (StudentT(4.5, -1.0, 2.0), stats.t(4.5, -1, 2)),
    (StudentT(0.5, 0.0, 1e100), stats.t(0.5, 0, 1e100)),
    (StudentT(1e12, 1e3, 1.0), stats.norm(1e3, 1)),
    (Beta(3.0, 8.0), stats.beta(3, 8)),
    (Beta(0.05, 2.0), stats.beta(0.05, 2)),
    (Gamma(2.5, 4.0), stats.gamma(2.5, scale=0.25)),
    (Gamma(0.05, 1e-30), stats.gamma(0.05, scale=1e30)),
    (Exponential(1.0, 3.0), stats.expon(scale=1 / 3)),
    (InverseGamma(3.5, 2.0), stats.invgamma(3.5, scale=2)),
    (InverseGamma(0.5, 2.0), stats.invgamma(0.5, scale=2)),
    (Lomax(3.0, 5.0), stats.lomax(3, scale=5)),
    (Poisson(4.2), stats.poisson(4.2)),
    (NegativeBinomial(3.5, 2.0, 6.0), stats.nbinom(3.5, 0.25)),
    (NegativeBinomial(0.5, 1.0, 999.0), stats.nbinom(0.5, 0.001)),
    (Bernoulli(0.2, 0.8), stats.bernoulli(0.2)),
    (beta_binomial(2.0, 5.0, 1.0), stats.betabinom(1, 2, 5)),
    (BetaBinomial(2.0, 5.0, 40.0), stats.betabinom(40, 2, 5)),
    (BetaBinomial(30.0, 20.0, 9000.0), stats.betabinom(9000, 30, 20)),
]
each_pair = pytest.mark.parametrize(("ours", "theirs"), PAIRS, ids=[pair[0].family for pair in PAIRS])


@pytest.fixture(autouse=True)
def _precise_and_quiet():
    with np.errstate(all="ignore"), mp.workdps(40):
        yield


def near(expected, rel=1e-7):
    return pytest.approx(np.array(expected, float), rel=rel, abs=0)


@each_pair
def test_agrees_with_scipy(ours, theirs):
    values = theirs.ppf(PROBABILITIES)
    log_density = theirs.logpmf(values) if ours.discrete else theirs.logpdf(values)
    assert ours.quantile(PROBABILITIES) == pytest.approx(values, rel=1e-7, abs=1e-300)
    assert ours.log_density(values) == pytest.approx(log_density, abs=1e-7)
    assert ours.cdf(values) == near(theirs.cdf(values))
    assert ours.survival(values) == near(theirs.sf(values))
    assert [ours.log_density(value) for value in values.tolist()] == pytest.approx(log_density, abs=1e-7)
    expected = [moment if np.isfinite(moment) else np.nan for moment in (theirs.mean(), theirs.std())]
    assert ours.moments() == pytest.approx(expected, rel=1e-9, abs=0, nan_ok=True)


@each_pair
def test_draws_follow_the_distribution(ours, theirs):
    draws, values = ours.sample(np.random.default_rng(0), 20_000), theirs.ppf(PROBABILITIES)
    assert (draws[:, None] <= values).mean(axis=0) == pytest.approx(theirs.cdf(values), abs=0.015)


@each_pair
def test_beyond_the_support(ours, theirs):
    low, high = theirs.support()
    if np.isfinite(low):
        assert (ours.cdf(-1.0), ours.survival(-1.0), ours.log_density(-1.0), ours.tail(-1.0)) == (0, 1, -np.inf, 0)
    if np.isfinite(high):
        assert (ours.cdf(high + 1.0), ours.survival(high + 1.0), ours.log_density(high + 1.0)) == (1, 0, -np.inf)


def smaller_tail(log_density, value, spread, side):
    """By quadrature outward from the value, for a density that is close to Gaussian."""
    value, peak = mp.mpf(value), log_density(mp.mpf(value))
    steps = [value + side * spread * step for step in (0, 0.1, 0.5, 2, 12)]
    return abs(mp.quad(lambda x: mp.exp(log_density(x) - peak), steps, method="gauss-legendre", maxdegree=4)) * mp.exp(
        peak
    )


def check_large(ours, log_density, rel):
    mean, sd = ours.moments()
    for score in (-25, -5, -1e-4, 2, 25):
        value = float(mean + score * sd)
        expected = smaller_tail(log_density, value, sd, np.sign(score))
        assert ours.log_density(value) == pytest.approx(float(log_density(mp.mpf(value))), abs=rel)
        assert (ours.cdf(value) if score < 0 else ours.survival(value)) == near(expected, rel)
    assert ours.cdf(ours.quantile(PROBABILITIES)) == near(PROBABILITIES, 1e-5)


@pytest.mark.parametrize("shape", [9e4, 1.9e5, 2e5, 9e5, 1e9, 1e15])
def test_gamma_of_a_large_shape(shape):
    constant = mp.loggamma(shape)
    check_large(Gamma(shape, 1.0), lambda x: (shape - 1) * mp.log(x) - x - constant, 1e-7)
    check_large(InverseGamma(shape, 1.0), lambda x: -(shape + 1) * mp.log(x) - 1 / x - constant, 1e-6)


@pytest.mark.parametrize(("a", "b"), [(2e3, 1e9), (2e5, 3e6), (3e5, 1e12), (1e9, 1e9), (1e12, 1e12), (1e15, 1e18)])
def test_beta_of_large_counts(a, b):
    a, b = mp.mpf(a), mp.mpf(b)
    constant = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    check_large(Beta(float(a), float(b)), lambda x: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - constant, 1e-6)


@pytest.mark.parametrize("failures", [1e7, 1e9, 1e12])
def test_beta_interval_after_exactly_a_thousand(failures):
    expected = stats.gamma(1000).ppf([0.025, 0.975]) / failures
    assert Beta(1000.0, failures).interval(0.95) == near(expected, 2e-4)
    assert 1 - np.array(Beta(failures, 1000.0).interval(0.95)) == near(expected[::-1], 2e-4)
    assert Beta(np.array([1000.0, 1.0]), np.array([failures, 1.0])).quantile(0.025) == near([expected[0], 0.025], 2e-4)


def test_student_t_far_out_and_beyond_floats():
    assert StudentT(3.0, 0.0, 1.0).survival(1e50) == near(2 * 3**0.5 / mp.pi * mp.mpf(10) ** -150)
    assert StudentT(1.0, 0.0, 1e-100).log_density(1e100) == near(-mp.log(mp.pi) - 300 * mp.log(10))
    assert StudentT(1e-3, 0.0, 1.0).interval(0.95) == (-np.inf, np.inf)


def log_multiset(size, count):
    return mp.loggamma(mp.mpf(size) + count) - mp.loggamma(size) - mp.loggamma(mp.mpf(count) + 1)


@pytest.mark.parametrize(
    ("shape", "rate", "exposure"), [(1e12, 1e11, 1), (1e12, 1e3, 1), (2.5, 1e-12, 1), (0.01, 1, 1e9), (5e5, 1e15, 1)]
)
def test_negative_binomial_at_the_extremes(shape, rate, exposure):
    ours, share = NegativeBinomial(shape, float(rate), float(exposure)), rate / (mp.mpf(rate) + exposure)
    for count in ours.quantile(PROBABILITIES):
        expected = log_multiset(shape, count) + shape * mp.log(share) + count * mp.log1p(-share)
        assert ours.log_density(count) == pytest.approx(float(expected), abs=1e-8)
    if shape < 10:
        count = ours.quantile(0.9)
        assert ours.cdf(count) == near(stats.nbinom(shape, float(share)).cdf(count))


def test_poisson_of_a_large_mean():
    for count in (1e12 - 6e6, 1e12, 1e12 + 6e6):
        expected = count * mp.log(1e12) - 1e12 - mp.loggamma(count + 1)
        assert Poisson(1e12).log_density(count) == pytest.approx(float(expected), abs=1e-9)
        assert Poisson(1e12).cdf(count) == near(stats.norm(1e12, 1e6).cdf(count), 1e-4)


@pytest.mark.parametrize(
    ("a", "b", "trials"),
    [
        *[(1, 1, 10_000), (0.01, 0.01, 6000), (300, 700, 20_000), (1e9, 3e9, 12_000), (5000, 5000, 10_000)],
        *[(1e9, 1, 5000), (1e5, 2, 5000), (3000, 0.01, 5000), (0.5, 40, 30_000), (1e15, 1e15, 100)],
    ],
)
def test_beta_binomial_tails_equal_their_sums(a, b, trials):
    masses = [mp.exp(log_multiset(b, trials) - log_multiset(mp.mpf(a) + b, trials))]
    for k in range(trials):
        masses.append(masses[-1] * (mp.mpf(a) + k) * (trials - k) / ((k + 1) * (mp.mpf(b) + (trials - k - 1))))
    masses = np.array(masses, float)
    at_most, at_least = masses.cumsum(), masses[::-1].cumsum()[::-1]
    ours = BetaBinomial(float(a), float(b), float(trials))
    counts = np.concatenate([np.linspace(0, trials, 41).round(), trials - np.array([1, 2, 3, 5, 9, 30])]).astype(int)
    for found, expected in (
        (ours.cdf, at_most),
        (ours.at_least, at_least),
        (lambda k: np.exp(ours.log_density(k)), masses),
    ):
        assert found(counts * 1.0) == pytest.approx(expected[counts], rel=1e-6, abs=1e-200)


def test_beta_binomial_of_billions_of_trials():
    assert BetaBinomial(3.0, 7.0, 1e12).cdf(1e11) == near(stats.beta(3, 7).cdf(0.1))
    ours = BetaBinomial(1e9, 1e9, 2e9)
    assert ours.interval(0.95) == pytest.approx(stats.norm(1e9, 1e9**0.5).interval(0.95), abs=1)


def test_point_mass():
    point = PointMass(2.0)
    assert [(point.cdf(x), point.less_than(x), point.tail(x)) for x in (1, 2, 3)] == [(0, 0, 0), (1, 0, 1), (1, 1, 0)]
    assert (point.interval(0.95), point.moments()) == ((2, 2), (2, 0))
    assert np.isnan(point.log_density(2.0))


def test_random_scaling_has_the_published_critical_values():
    standard, levels = RandomScaling(0.0, 1.0), [0.9, 0.95, 0.975, 0.99]
    assert [standard.quantile(level) for level in levels] == pytest.approx([3.875, 5.323, 6.747, 8.613], abs=1e-3)
    assert standard.quantile(np.array(levels)) == near([standard.quantile(level) for level in levels], 1e-5)


def test_random_scaling_has_one_density_cdf_and_sd():
    ours, grid = RandomScaling(5.0, 2.0), np.linspace(-195, 205, 8001)
    density = np.exp(ours.log_density(grid))
    assert integrate.cumulative_simpson(density, x=grid, initial=0) == pytest.approx(ours.cdf(grid), abs=1e-6)
    assert integrate.simpson(density * (grid - 5) ** 2, x=grid) ** 0.5 == near(ours.moments()[1], 1e-6)


@pytest.mark.parametrize("level", [0.5, 0.95, 1 - 2e-12])
def test_intervals_that_share_their_quantiles_are_each_their_own(level):
    tail = (1 - level) / 2
    for shapes in (np.array([0.5, 3.0, 40.0, 9e4]), np.array([[0.5, 3.0], [40.0, 9e4]]), np.arange(1, 5)):
        for found, expected in (
            (Gamma(shapes, 4.0), stats.gamma(shapes, scale=0.25)),
            (InverseGamma(shapes, 3.0), stats.invgamma(shapes, scale=3)),
            (StudentT(2 * shapes, 1.0, 2.0), stats.t(2 * shapes, 1, 2)),
            (StudentT(2 * shapes, 0.0, 5.0), stats.t(2 * shapes, 0, 5)),
        ):
            np.testing.assert_allclose(found.interval(level), [expected.ppf(tail), expected.isf(tail)], rtol=1e-9)
