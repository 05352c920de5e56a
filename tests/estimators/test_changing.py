"""Forgetting, correcting, bounding and moving a state."""

import json
from collections import Counter

import numpy as np
import pytest

from estimators import BadRow, BadSpecification, BadState, Estimator
from tests.estimators.support import assert_alike

TEN_SECONDS = {"seconds": 10}


def posterior(estimator):
    return list(estimator.summary()["posterior"].values())[1:]


def assert_refused(estimator, reason, value, **fields):
    before = estimator.export()
    with pytest.raises(BadRow, match=reason):
        estimator.update(value, **fields)
    assert estimator.export() == before


def test_a_late_row_is_faded_by_its_age_and_is_not_the_last():
    found = (
        Estimator("mean", half_life=TEN_SECONDS).update(20, time=20).update(40, time=10).update(10, time=0).summary()
    )
    assert [found["estimates"]["mean"]["value"], found["total_weight"]] == pytest.approx([170 / 7, 1.75])
    assert (found["last"]["value"], found["last"]["time"]) == (20, "1970-01-01T00:00:20Z")


@pytest.mark.parametrize("count", [3, 30])
def test_equal_times_do_not_fade_each_other(count):
    found = Estimator("mean", half_life=TEN_SECONDS).update_many(range(count), time=[5] * count).summary()
    assert (found["total_weight"], found["last"]["value"]) == (count, count - 1)


def test_the_prior_does_not_fade():
    coin = Estimator("bernoulli", prior={"alpha": 5, "beta": 7}, half_life=TEN_SECONDS).update(8, trials=12, time=0)
    assert posterior(coin.update(1, time=20)) == [5 + 2 + 1, 7 + 1]
    assert posterior(coin.update(0, time=1e9)) == [5, 8]


def test_a_half_life_in_rows_ignores_time_and_gaps():
    counts = Estimator("poisson", half_life={"observations": 1}).update_many([8, None, 4, 2], time=[9, 8, 7, 6])
    assert posterior(counts) == [0.5 + 2 + 2 + 2, 1.75]


@pytest.mark.parametrize(
    ("kind", "values", "fields"),
    [
        ("bernoulli", [0, 0], {"value": None, "replaces": 1}),
        ("bernoulli", [0, 0, 0], {"value": 3, "replaces": 2, "trials": 3}),
        ("poisson", [1, 2], {"value": 9, "replaces": 4}),
        ("poisson", [1, 2], {"value": None, "replaces": 0, "exposure": 2}),
        ("poisson", [5], {"value": None, "replaces": 2}),
        ("exponential", [5], {"value": 3, "replaces": 2}),
        ("categorical", ["a", "a"], {"value": {"b": 2}, "replaces": "b"}),
        ("categorical", [{"a": 1, "b": 1}], {"value": None, "replaces": "b"}),
        ("gaussian", [1, 2, 3], {"value": None, "replaces": 50}),
        ("gaussian", [1, 2, 3], {"value": 51, "replaces": 50}),
        ("gaussian", [1], {"value": None, "replaces": 1, "weight": 0.5}),
        ("gaussian", [1, 2], {"value": None, "replaces": 1, "weight": 3}),
        ("gaussian", [], {"value": 1, "replaces": 1}),
        ("mean", [[1, 1], [2, 2], [3, 3], [4, 4]], {"value": None, "replaces": [2, 3]}),
    ],
)
def test_what_was_never_counted_cannot_be_replaced(kind, values, fields):
    assert_refused(Estimator(kind).update_many(values), "cannot have counted", **fields)


@pytest.mark.parametrize("kind", ["mean", "exponential"])
def test_a_retraction_that_rounding_would_ruin_is_refused(kind):
    assert_refused(Estimator(kind).update_many([1.1, 1e17, 1.3, 1.2]), "rounding", None, replaces=1e17)


def test_corrections_that_leave_little_behind():
    assert Estimator("mean").update_many([20, -9999, 22, 24]).update(None, replaces=-9999)["variance"] == pytest.approx(
        4
    )
    assert Estimator("mean").update_many([0, 3]).update(5, replaces=3)["variance"] == pytest.approx(12.5)
    assert Estimator("mean").update_many([7.1, 9, 7.1]).update(None, replaces=9)["variance"] == 0
    assert Estimator("exponential").update(5).update(3, replaces=5)["rate"] == pytest.approx(1 / 3)


def test_every_visit_can_convert_late_under_a_half_life():
    times = np.random.default_rng(0).uniform(1.6e9, 1.6e9 + 400, 500)
    visits = Estimator("bernoulli", half_life=TEN_SECONDS).update_many(np.zeros(500), time=times)
    for time in np.sort(times)[::-1]:
        visits.update(1, replaces=0, time=time)
    assert posterior(visits) == pytest.approx([1 + np.exp2((times - times.max()) / 10).sum(), 1])


def test_a_correction_needs_the_age_of_its_row():
    assert_refused(Estimator("bernoulli", half_life=TEN_SECONDS).update(0, time=5), "time", 1, replaces=0)
    assert_refused(Estimator("bernoulli", half_life={"observations": 5}).update(0), "age", 1, replaces=0)


@pytest.mark.parametrize("repeats", [1, 10])
def test_valid_includes_its_bounds(repeats):
    found = Estimator("mean", valid={"min": 0, "max": 10}).update_many([0, -9999, 10, 1e200, 5] * repeats)
    assert (found.n, found["mean"]) == (3 * repeats, 5)
    assert Estimator("mean", valid={"max": 10}).update_many([[1, 2], [1, 11]] * repeats).n == repeats


@pytest.mark.parametrize(("kind", "valid"), [("mean", {"min": 2, "max": 1}), ("categorical", {"min": 0})])
def test_senseless_bounds_are_refused(kind, valid):
    with pytest.raises(BadSpecification, match="valid"):
        Estimator(kind, valid=valid)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"format": 3}, "upgrade"),
        ({"checksum": "0"}, "damaged"),
        ({"state": []}, "damaged"),
        ({"state": {1, 2}}, "not an exported state"),
        ({"specification": {"kind": "poisson"}}, "damaged"),
    ],
)
def test_a_damaged_export_is_refused(change, reason):
    with pytest.raises(BadState, match=reason):
        Estimator.restore(Estimator("mean").update(1).export() | change)


def test_an_export_survives_tools_that_respell_json():
    def respell(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    original = Estimator("mean").update_many([1.5, 3, -0.0])
    passed_on = json.loads(json.dumps(original.export(), sort_keys=True), parse_float=respell)
    assert Estimator.restore(passed_on).summary() == original.summary()


@pytest.mark.parametrize("size", [512, 513, 16_384, 16_385])
def test_many_labels_across_page_counts(size):
    labels = [f"wört{number}" for number in range(size)]
    rows = labels + labels[::3]
    counted = Estimator("categorical").update_many(labels[:-1]).update(labels[-1])
    counted.merge(Estimator("categorical").update_many(labels[::3]))
    counted = Estimator.restore(json.loads(json.dumps(counted.export()))).update(None, replaces=labels[1])
    assert counted.state.statistic.by_label() == Counter(rows) - Counter([labels[1]])
    assert len(counted.state.statistic) == size - 1


def test_faded_labels_are_dropped_in_the_end():
    labels = list(map(str, range(2000)))
    singly = Estimator("categorical", half_life={"observations": 5})
    for label in labels:
        singly.update(label)
    counts = singly.state.statistic.by_label()
    assert len(counts) <= 128 * 5 + 1
    assert_alike(
        {label: counts[label] for label in labels[-50:]}, {str(1999 - age): 0.5 ** (age / 5) for age in range(50)}
    )
