"""The rows of many states, worked out together, are those of each one's summary."""

import numpy as np
import pytest
from scipy import stats

from estimators import Estimator
from estimators.distributions.counting import NegativeBinomial
from estimators.kinds import KINDS
from estimators.queries.flat import flatten
from estimators.queries.vectorised import rows_of_each


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.is_vectorised])
def test_a_stream_that_is_constant_and_then_bursty(kind):
    estimator, states, expected = Estimator(kind, **KINDS[kind].example.get("spec", {})), [], []
    for value in [3] * 8 + np.random.default_rng(0).integers(1, 90, 30).tolist():
        estimator.update(value, **({"trials": 100} if kind == "bernoulli" else {}))
        states.append((estimator.model, estimator.state))
        expected.append(flatten(estimator.summary(), 12))
    for rows, wanted in zip(rows_of_each(states, 0.95, 12), expected, strict=True):
        assert [row[0] for row in rows] == [row[0] for row in wanted]
        np.testing.assert_allclose(*(np.array([row[1:] for row in each], float) for each in (rows, wanted)), rtol=1e-12)


@pytest.mark.parametrize("probability", [1e-6, 0.025, 0.5, 0.975, 1 - 1e-6])
def test_the_quantiles_of_many_counts_against_scipy(probability):
    shape, rate = np.exp(np.random.default_rng(0).uniform([-3, -6], [9, 4], (200, 2))).T
    found = NegativeBinomial(shape, rate, 1.0).quantile(probability)
    np.testing.assert_array_equal(found, stats.nbinom(shape, rate / (rate + 1)).ppf(probability))
