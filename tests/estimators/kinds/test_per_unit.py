"""`per_unit` against totals worked out by NumPy."""

import json

import numpy as np
import pytest
from scipy import stats

from estimators import BadRow, BadSpecification, Estimator, choose, compare
from estimators.packing import footprint, pack
from estimators.statistics import unit_totals


def events(units, count, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.random(count) < 0.2) * rng.lognormal(3, 1, count).round(2), rng.integers(units, size=count)


def assert_exact(model, values, units):
    totals, summary = np.bincount(units, values)[np.unique(units)], model.summary()
    mean, share = summary["estimates"].values()
    assert (summary["units"], summary["n"]) == (len(totals), len(values))
    expected = totals.mean(), stats.sem(totals), *stats.ttest_1samp(totals, 0).confidence_interval()
    assert list(mean.values()) == pytest.approx(expected, rel=1e-10)
    assert share["value"] == pytest.approx((np.sum(totals > 1e-9) + 1) / (len(totals) + 2), rel=1e-12)


def test_events_in_any_order_and_any_cut_through_every_tier(monkeypatch):
    for name, size in (("_NEWEST", 4), ("_RECENT", 20), ("_PAGE", 50)):
        monkeypatch.setattr(unit_totals, name, size)
    (values, units), model = events(1500, 5000), Estimator("per_unit")
    values[::50] *= -1
    cuts = np.unique(np.random.default_rng(1).integers(1, 5000, 1500))
    for part in np.split(np.arange(5000), cuts[(cuts < 2000) | (cuts > 3000)]):
        model.update_many(values[part], unit=units[part])
    assert len(model.state.statistic.settled) > 20
    assert_exact(model, values, units)
    assert_exact(Estimator.restore(json.loads(json.dumps(model.export()))), values, units)


def test_a_merge_adds_the_totals_of_shared_units():
    values, units = events(20_000, 60_000)
    first, second = (
        Estimator("per_unit").update_many(values[part], unit=units[part]) for part in np.split(np.arange(60_000), 2)
    )
    assert_exact(first.merge(second), values, units)


def test_a_huge_order_and_its_refund_leave_no_trace():
    values, units = events(50, 200)
    model = Estimator("per_unit").update_many(values, unit=units).update(1e15, unit=77).update(-1e15, unit=77)
    for amount in (0.1, 0.2, -0.3):
        model.update(amount, unit=78)
    assert_exact(model, np.append(values, [0] * 5), np.append(units, [77, 77, 78, 78, 78]))


def test_an_event_rewrites_a_few_small_pages_of_many_units():
    model, pages = Estimator("per_unit").update_many(np.zeros(200_000), unit=np.arange(200_000)), {}
    assert len(pack(model.state.statistic, pages)) + sum(map(footprint, pages.values())) < 17 * 200_000
    written = []
    for unit in np.random.default_rng(0).integers(400_000, size=6000).tolist():
        before, pages = pages, {}
        head = pack(model.update(1.0, unit=unit).state.statistic, pages)
        written.append(len(head) + sum(footprint(pages[key]) for key in pages.keys() - before.keys()))
    assert max(written) < 400_000
    assert np.mean(written) < 4000


def test_ids_are_not_kept_and_numbers_equal_their_text():
    model = Estimator("per_unit").update_many([1, 2, 3, 4], unit=[7, "7", 7.0, "ann@example.org"])
    assert model.summary()["units"] == 2
    assert "ann@" not in json.dumps([model.export(), model.summary()])
    assert "unit" not in model.summary()["last"]


@pytest.mark.parametrize("unit", [None, "", "NA", float("nan"), 1.5, True, ["a"], "a" * 2000])
@pytest.mark.parametrize("count", [1, 30])
def test_a_row_without_a_usable_id_is_refused(unit, count):
    with pytest.raises(BadRow) as refusal:
        Estimator("per_unit").update_many([0] * count, unit=["a"] * (count - 1) + [unit])
    assert (refusal.value.row, refusal.value.field) == (count - 1, "unit")


def test_limits_and_settings(monkeypatch):
    monkeypatch.setattr(unit_totals, "MAX_UNITS", 10)
    model = Estimator("per_unit").update_many([0] * 10, unit=list(range(10))).update(5, unit=3)
    with pytest.raises(BadRow, match="up to 10 units"):
        model.update(0, unit=10)
    with pytest.raises(BadSpecification, match="cumulative"):
        Estimator("per_unit", cumulative=True)


def test_experiments_count_units_and_not_events():
    values, units = events(3000, 20_000)
    arms = {
        "old": Estimator("per_unit").update_many(values[:10_000], unit=units[:10_000]),
        "new": Estimator("per_unit").update_many(values, unit=units),
    }
    for of in ("mean", "probability"):
        found = compare(arms, of=of, split=[1, 1])
        assert (found["split"]["ok"], found["decision"]["winner"]) == (True, "new")
    assert set(choose(arms, count=20)["choices"]) == {"new"}
