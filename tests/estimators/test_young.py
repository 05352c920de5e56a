"""A prediction from few rows either holds its level or has no interval."""

import numpy as np
import pytest

from estimators import Estimator
from estimators.queries.flat import flatten
from estimators.queries.vectorised import rows_of_each

_KINDS = {
    "quantiles": ({}, 39),
    "knn_density": ({}, 39),
    "kernel_density": ({}, 20),
    "gaussian_mixture": ({"components": 1}, 20),
    "von_mises": ({"period": 200}, 20),
    "robbins_monro_ml": ({"family": "gaussian"}, 25),
}


@pytest.mark.parametrize("kind", _KINDS)
def test_the_first_interval_holds_its_level(kind):
    (params, needed), rng, covered = _KINDS[kind], np.random.default_rng(0), []
    for count in (1, 3, needed - 1):
        young = Estimator(kind, params=params).update_many(rng.normal(100, 1, count))
        summary, prediction = young.summary(), young.predict()
        assert summary["predictive"]["lower"] is prediction["upper"] is None
        assert prediction["notes"] and any(note.startswith("predictive") for note in summary["notes"])
        assert rows_of_each([(young.model, young.state)], 0.95, 12)[0][-1] == flatten(summary, 12)[-1]
    for _ in range(150):
        band = Estimator(kind, params=params).update_many(rng.normal(100, 1, needed)).predict()
        fresh = rng.normal(100, 1, 200)
        covered.append(np.mean((fresh >= band["lower"]) & (fresh <= band["upper"])))
    assert np.mean(covered) > 0.915


def test_the_tails_of_quantiles_are_p_values_from_the_first_row_on():
    rng = np.random.default_rng(0)
    scores = [Estimator("quantiles").score_and_update(rng.lognormal(size=25))[1:] for _ in range(60)]
    tails = np.array([[score["tail"] for score in each] for each in scores])
    assert all(np.mean(tails <= level) <= level + 0.01 for level in (0.01, 0.1, 0.3))
    assert Estimator("quantiles").update_many([1, 2, 3]).predict(99)["tail"] == 0.5


def test_a_table_of_many_labels_has_the_likeliest():
    labels = Estimator("categorical").update({f"label {count}": count % 37 for count in range(500)})
    assert rows_of_each([(labels.model, labels.state)], 0.95, 12)[0] == flatten(labels.summary(), 12)
