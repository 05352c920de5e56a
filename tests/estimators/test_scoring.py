"""The short cuts that make scoring quick give what the long way gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from estimators import Estimator
from estimators.distributions.kernels import Kernels, VectorKernels
from estimators.fits.cache import Cache
from estimators.kinds.densities import gaussian_mixture


@pytest.mark.parametrize(("alpha", "beta", "trials"), [(3, 7, 40), (0.01, 2, 40), (900, 100, 5000)])
def test_tails_of_trials_against_scipy(alpha, beta, trials):
    coin, counts = Estimator("bernoulli", prior={"alpha": alpha, "beta": beta}), np.arange(trials + 1)
    masses = stats.betabinom(trials, alpha, beta).pmf(counts)
    expected = np.minimum(1, 2 * np.minimum(masses.cumsum(), masses[::-1].cumsum()[::-1]))
    asked = counts[expected > 1e-8][:: trials // 400 + 1]
    scores = coin.score_and_update(asked, trials=trials, weight=0)
    assert_allclose([score["tail"] for score in scores], expected[asked], 1e-6)


@pytest.mark.parametrize("params", [{}, {"kernel": "box", "bandwidth": 0.2}])
def test_shared_ranks_of_kernels_are_close_to_their_own(params):
    points = np.random.default_rng(0).normal(size=(1039 if params.get("kernel") == "box" else 1151, 2))
    estimator = Estimator("kernel_density", params=params).update_many(points)
    shared = estimator.model.kind.predictive(estimator.state.statistic, None)
    assert len(shared.ranked_as.weights) == 1024
    own = VectorKernels(shared.weights, shared.centres, shared.bandwidths, shared.shape)
    with np.errstate(all="ignore"):
        assert_allclose(shared.tail(points), own.tail(points), atol=0.03)
    tail = estimator.predict([1, 1])["tail"]
    assert estimator.score_and_update([[1, 1]])[0]["tail"] == tail


def test_shared_ranks_of_numbers_keep_small_tails():
    values = np.random.default_rng(0).standard_t(5, 1151)
    estimator, places = Estimator("kernel_density").update_many(values), np.linspace(-4, 4, 41)
    shared = estimator.model.kind.predictive(estimator.state.statistic, None)
    assert len(shared.ranked_as.weights) == 1024
    own = Kernels(shared.weights, shared.centres, shared.scales).tail(places)
    assert_allclose(shared.tail(places), own, rtol=0.4)


def test_a_mixture_scores_a_batch_as_a_fresh_process_predicts_each_row(monkeypatch):
    values = np.random.default_rng(0).normal(size=300)
    scores = Estimator("gaussian_mixture", params={"components": 3}).score_and_update(values)
    for row in range(20, 300, 13):
        monkeypatch.setattr(gaussian_mixture, "FITS", Cache(10**6))
        found = Estimator("gaussian_mixture", params={"components": 3}).update_many(values[:row]).predict(values[row])
        assert scores[row] == pytest.approx({field: found[field] for field in scores[row]})


@pytest.mark.parametrize(
    ("kind", "params", "width"),
    [
        ("quantiles", {}, 0),
        *[(kind, {}, width) for kind in ("student_t", "kernel_density") for width in (0, 2)],
        *[("gaussian_mixture", {"components": 2}, width) for width in (0, 2)],
        ("gaussian_mixture", {"components": 2, "capacity": 100}, 0),
        ("student_t", {"capacity": 100}, 0),
        ("kernel_density", {"bandwidth": 0.3}, 0),
    ],
)
@pytest.mark.parametrize("flaw", ["none", "ties", "weight"])
def test_rows_scored_in_runs_are_scored_as_each_is_predicted(kind, params, width, flaw):
    values = np.random.default_rng(0).standard_t(4, (170, width) if width else 170)
    weights = np.where((np.arange(170) == 140) & (flaw == "weight"), 3.0, 1.0)
    if flaw == "ties":
        values[:70], values[70:] = 1.0, values[70:].round()
    together, alone = Estimator(kind, params=params), Estimator(kind, params=params)
    scores = [
        each
        for part in (slice(67), slice(67, None))
        for each in together.score_and_update(values[part], weight=weights[part])
    ]
    for row in [*range(60, 80), *range(95, 170, 3)]:
        found = alone.update_many(values[alone.n : row], weight=weights[alone.n : row]).predict(values[row])
        assert scores[row] == pytest.approx({field: found[field] for field in scores[row]})
