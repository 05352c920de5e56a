"""Specifications and values as people naturally write them, and what is said when they will not do."""

import numpy as np
import pytest

from estimators import BadSpecification, Estimator
from estimators.inputs.rows import Rows
from tests.estimators.support import assert_alike


@pytest.mark.parametrize(("categories", "label"), [([200, 404], "200"), ([True, False], "true"), ([1.0, 2.5], "1")])
def test_categories_are_spelt_like_values(categories, label):
    estimator = Estimator("categorical", params={"categories": categories}).update(categories[0])
    assert estimator["probabilities"][label] == pytest.approx(2 / 3)


def test_whole_numbers_may_have_a_point():
    estimator = Estimator("gaussian_mixture", params={"components": 2.0, "capacity": 1e3})
    assert (
        estimator.model.encoded
        == Estimator("gaussian_mixture", params={"components": 2, "capacity": 1000}).model.encoded
    )
    with pytest.raises(BadSpecification, match="integer"):
        Estimator("gaussian_mixture", params={"components": 2.5})


def test_a_precision_of_0_is_flat():
    line = Estimator("linear_regression", prior={"precision": 0}).update_many([1, 3, 5], x=[0, 1, 2])
    assert line["coefficients"] == pytest.approx([1, 2])


@pytest.mark.parametrize("count", [3, 30])
def test_a_number_is_a_vector_of_one_entry(count):
    values = np.random.default_rng(0).normal(size=count)
    plain, wrapped = (
        Estimator("multivariate_gaussian").update_many(each, time=0) for each in (values, values[:, None])
    )
    assert_alike(plain.summary(), wrapped.summary())
    assert plain.predict(0.5) == wrapped.predict([0.5])


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("categorical", {"prior": {"alpha": -1}}, "prior.alpha: Input should be greater than 0"),
        ("categorical", {"prior": {"alpha": {"a": 0}}}, "prior.alpha.a: Input should be greater than 0"),
        (
            "kernel_density",
            {"params": {"bandwidth": 0}},
            "params.bandwidth: Input should be greater than or equal to 1e-150",
        ),
    ],
)
def test_complaints_name_only_the_users_keys(kind, given, message):
    with pytest.raises(BadSpecification) as refusal:
        Estimator(kind, **given)
    assert str(refusal.value) == message


@pytest.mark.parametrize(
    ("kind", "values", "value", "reason"),
    [
        ("gaussian", [3, 3, 3], 3, "constant"),
        ("exponential", [1, 2, 3], -1, "density at this value is 0"),
        ("categorical", ["a", "b"], {"a": 2}, "counts by label"),
        ("gaussian", [1, 2], None, "finite mean or sd"),
    ],
)
def test_a_null_in_a_prediction_has_its_reason(kind, values, value, reason):
    assert reason in Estimator(kind).update_many(values).predict(value)["notes"][0]


@pytest.mark.parametrize(("kind", "shape"), [("mean", 9), ("gaussian", 9), ("multivariate_gaussian", (9, 2))])
def test_a_spread_lost_to_underflow_is_noted(kind, shape):
    values = np.random.default_rng(0).normal(size=shape)
    assert "too small to square" in Estimator(kind).update_many(values * 1e-170).summary()["notes"][0]
    assert not Estimator(kind).update_many(values * 1e-100).summary()["notes"]


def test_a_first_batch_is_reckoned_by_its_width():
    estimator, wide = Estimator("logistic_regression"), Rows([1], x=[[0.0] * 200])
    first = estimator.model.row_effort(estimator.state.layout, wide)
    assert first > 3 * estimator.model.row_effort(estimator.state.layout, Rows([1], x=[[0.0]]))
    assert first == estimator.model.row_effort(estimator.update(1, x=[0.0] * 200).state.layout, wide)
