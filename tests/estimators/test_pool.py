import numpy as np
import pytest

from estimators import KINDS, BadState, Estimator, pool
from estimators.kinds.base import Capability
from estimators.queries.flat import flatten
from tests.estimators.support import stream

EXACT = [name for name, kind in KINDS.items() if {Capability.MERGE, Capability.RETRACT} <= kind.capabilities]


@pytest.mark.parametrize("kind", EXACT)
@pytest.mark.parametrize("forgetting", [{}, {"half_life": {"seconds": 20}}, {"window": {"seconds": 40}}], ids=str)
def test_a_pool_equals_its_rows_together(kind, forgetting):
    def fed(rows):
        given = {field: [cells[row] for row in rows] for field, cells in columns.items()}
        estimator = Estimator(kind, **forgetting, **KINDS[kind].example.get("spec", {}))
        return estimator.update_many(given.pop("values"), **given) if rows else estimator

    columns = stream(kind, 70, seed=1) | {"time": range(70)}
    members = {str(k): fed(range(10 * k, min(10 * k + 10, 70))) for k in (3, 7, 0, 6, 1, 5, 2, 4)}
    pooled, whole = (
        np.array([row[1:] for row in flatten(each.summary(at="newest"), 20)], float)
        for each in (pool(members), fed(range(70)))
    )
    np.testing.assert_allclose(pooled, whole, rtol=1e-6, atol=1e-9)
    assert members["3"].n == 10 and pool(members).merge(members["0"]).n == 70


def test_many_digests_keep_their_tails():
    values = np.random.default_rng(0).lognormal(size=(100, 5000))
    pooled = pool({str(k): Estimator("quantiles").update_many(part) for k, part in enumerate(values)})
    assert [np.mean(values > each) for each in pooled["quantiles"]] == pytest.approx([0.5, 0.1, 0.05, 0.01], rel=0.01)


def test_models_that_differ_are_named():
    plain = Estimator("bernoulli")
    for members, message in (
        ({"a": plain, "b": plain, "c": Estimator("bernoulli", prior={"alpha": 2})}, "'a' with 'c'.*`prior`"),
        ({"a": Estimator("mean").update([1, 2]), "b": Estimator("mean").update(1)}, "'a' with 'b'.*lengths"),
        (
            {"a": Estimator("robbins_monro", **KINDS["robbins_monro"].example["spec"])},
            "'a': robbins_monro cannot merge",
        ),
        (dict.fromkeys("ab", Estimator("mean").update(1)), "'a' with 'b'.*same rows"),
        ({}, "at least one"),
    ):
        with pytest.raises(BadState, match=message):
            pool(members)
