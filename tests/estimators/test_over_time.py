"""Windows, running totals, and times that must not move the clock."""

import json
import time

import numpy as np
import pytest
from scipy import stats

from estimators import BadRow, BadSpecification, Estimator
from estimators.inputs.rows import Rows
from estimators.kinds.base import HEADROOM
from estimators.last_row import to_stored
from estimators.packing import footprint, pack
from tests.estimators.support import assert_alike, one_by_one

START = 1_600_000_000.0
both_ways = pytest.mark.parametrize("feed", [lambda estimator, columns: estimator.update_many(**columns), one_by_one])


def stored(estimator):
    """The bytes of the head, and the pages by key."""
    pages = {}
    return len(pack(to_stored(estimator.model, estimator.state), pages)), pages


def counts(coin):
    posterior = coin.summary(at="newest")["posterior"]
    return posterior["alpha"] - 1, posterior["alpha"] + posterior["beta"] - 2


def test_an_outlier_is_judged_without_itself():
    usual = np.array([19.5, 20.5] * 5)
    expected = 2 * stats.t.sf((85 - 20) / (usual.std(ddof=1) * 1.1**0.5), 9)
    assert Estimator("gaussian").update_many([*usual, 85]).summary()["last"]["tail"] == pytest.approx(expected)


@pytest.mark.parametrize("late", [False, True])
def test_the_last_tail_does_not_double_a_large_state(late):
    rows = np.random.default_rng(0).normal(size=(300, 64))
    found = Estimator("multivariate_gaussian").update_many(rows, time=[*range(299), 0 if late else 299])
    assert stored(found)[0] < 1.1 * len(pack(found.state.statistic, {}))


@both_ways
def test_a_window_holds_its_seconds_within_a_twentieth_in_any_order(feed):
    times = START + np.random.default_rng(0).uniform(0, 1000, 600)
    coin = feed(Estimator("bernoulli", window={"seconds": 300}), {"values": [1] * 600, "time": times.tolist()})
    for moment in times.max() + np.arange(0, 330, 7):
        weight = coin.model.as_of(coin.state, moment).weight
        assert (times > moment - 285).sum() <= weight <= (times > moment - 315).sum()
        until = coin.model.holds_until(coin.state, moment)
        assert coin.model.as_of(coin.state, min(until - 1e-3, 2e9)).weight == weight
        assert not weight or coin.model.as_of(coin.state, until).weight < weight


def test_a_huge_row_leaves_a_window_without_a_trace():
    found = Estimator("mean", window={"seconds": 10}).update_many([1e140, 1.1, 1.3], time=[0, 9, 12])
    assert found.summary(at="newest")["estimates"]["variance"]["value"] == pytest.approx(0.02)
    assert "at=newest" in found.summary()["notes"][0]


def test_a_write_stores_only_its_own_pane():
    values = np.random.default_rng(0).lognormal(size=50_000)
    latency = Estimator("quantiles", window={"seconds": 100})
    latency.update_many(values, time=START + np.linspace(0, 95, len(values)))
    before = stored(latency)[1]
    head, pages = stored(latency.update_many(values[:200], time=START + 96))
    assert head < 3000
    assert sum(footprint(page) for key, page in pages.items() if key not in before) < 0.12 * sum(
        map(footprint, pages.values())
    )


def test_a_correction_reaches_its_own_pane():
    visits = Estimator("bernoulli", window={"seconds": 100}).update_many([0] * 20, time=np.arange(0, 200, 10))
    assert counts(visits.update(1, replaces=0, time=120).update(1, replaces=0, time=20)) == (1, 11)
    assert counts(visits.update(None, replaces=0, time=150).update(0, time=235)) == (0, 6)
    with pytest.raises(BadRow, match="cannot have counted"):
        visits.update(0, replaces=1, time=160)


def test_a_window_with_too_many_classes_says_that_it_is_short():
    found = Estimator("gaussian_classifier", params={"covariance": "diagonal"}, window={"seconds": 100})
    found.update_many(list(map(str, range(400))), x=np.arange(400.0), time=np.arange(400) / 5)
    summary = found.summary(at="newest")
    assert summary["total_weight"] == 250
    assert "left out" in summary["notes"][0]


def test_a_window_has_no_headroom_while_a_late_row_could_overfill_a_pane():
    found = Estimator("gaussian_classifier", window={"seconds": 100})
    found.update_many(list(map(str, range(250))), x=np.arange(250.0), time=0).update("a", x=1, time=50)
    assert not found.model.headroom(found.state)
    assert found.model.headroom(found.update("a", x=1, time=200).state)


@pytest.mark.parametrize(
    ("settings", "weight"), [({"window": {"seconds": 50}}, 50), ({"window": {"seconds": 1000}}, 111), ({}, 101)]
)
def test_a_window_can_be_changed(settings, weight):
    old = Estimator("mean", window={"seconds": 100}).update_many(range(200), time=range(200))
    new = Estimator("mean", **settings)
    new.state = new.model.adopt(old.state, old.model)
    assert new.summary()["last"] == old.summary()["last"]
    assert new.update(1, time=199).summary(at="newest")["total_weight"] == pytest.approx(weight, abs=5)


def test_rows_from_before_a_window_was_set_leave_it_together():
    old, new = Estimator("mean").update_many(range(200), time=range(200)), Estimator("mean", window={"seconds": 50})
    new.state = new.model.adopt(old.state, old.model)
    assert [new.update(1, time=time).summary(at="newest")["total_weight"] for time in (230, 260)] == [201, 2]


def test_a_half_life_fades_to_now_if_asked():
    coin = Estimator("bernoulli", half_life={"seconds": 1000}).update(8, trials=8, time=time.time() - 2000)
    assert coin.summary()["total_weight"] == 1
    assert coin.summary(at="now")["total_weight"] == pytest.approx(0.25, rel=0.01)
    assert coin.summary(at="now")["last"] == coin.summary()["last"]


@both_ways
def test_running_totals_with_restarts_repeats_and_late_ones(feed):
    rows = [(7, 1000, 10), (9, 1100, 20), (9, 1100, 20), (12, 1200, 40), (10, 1150, 30), (1, 50, 50), (4, 150, 60)]
    rows += [(5, 20, 70), (3, 400, 80)]
    columns = dict(zip(("values", "trials", "time"), map(list, zip(*rows, strict=True)), strict=True))
    errors = feed(Estimator("bernoulli", cumulative=True), columns)
    assert (errors.n, counts(errors)) == (6, (2 + 3 + 1 + 3 + 5 + 3, 100 + 100 + 50 + 100 + 20 + 400))


@both_ways
@pytest.mark.parametrize("kind", ["poisson", "gaussian", "quantiles", "time_series"])
def test_totals_count_as_their_rises(feed, kind):
    rng = np.random.default_rng(0)
    seconds, rises = rng.integers(5, 20, 50), rng.poisson(30, 50)
    times, totals = START + seconds.cumsum(), np.concatenate([rises[:30].cumsum(), rises[30:].cumsum()])
    found = feed(Estimator(kind, cumulative=True), {"values": totals.tolist(), "time": times.tolist()})
    given = {"values": rises[1:], "exposure": seconds[1:]} if kind == "poisson" else {"values": (rises / seconds)[1:]}
    found = Estimator.restore(json.loads(json.dumps(found.export())))
    assert_alike(found.summary(), Estimator(kind).update_many(**given, time=times[1:]).summary(), but=["cumulative"])
    assert found.model.headroom(found.state)
    found.update_many(rng.integers(10**15, size=HEADROOM), time=times[-1] + 1e-6 * np.arange(1, HEADROOM + 1))
    assert found.n == 49 + HEADROOM


def test_old_totals_are_told_apart_and_a_bad_rise_loses_nothing():
    errors = Estimator("bernoulli", cumulative=True)
    rows = Rows([0, 1, 1, 9, 9, 9, 9], trials=[10, 20, 20, 21, 40, 30, 50], time=[1, 2, 2, 3, 5, 4, 6])
    reading, rejected, duplicates = errors.model.reader.read(errors.state.layout, rows, START, True), [], []
    errors.state = errors.model.absorb(errors.state, reading.layout, reading.observations, rejected, duplicates)
    assert ([bad.row for bad in rejected], duplicates, counts(errors)) == ([3], [2, 5], (9, 40))
    assert not errors.model.headroom(errors.state)


def test_undated_totals_of_trials_count_in_order():
    assert counts(Estimator("bernoulli", cumulative=True).update_many([7, 9, 12], trials=[10, 20, 30])) == (5, 20)


def test_totals_from_a_fast_clock():
    now, errors = time.time(), Estimator("bernoulli", cumulative=True)
    for total, ahead in ((1, 200), (3, 220), (2, 210), (3, 220)):
        errors.update(total, trials=10 * total, time=now + ahead)
    assert (errors.n, counts(errors)) == (1, (2, 20))
    assert counts(errors.update(4, trials=40)) == (3, 30)


@pytest.mark.parametrize(
    ("kind", "row", "reason"),
    [
        ("bernoulli", {"value": 1}, "trials"),
        ("gaussian", {"value": -1}, "running total"),
        ("mean", {"value": [1, 2]}, "vector"),
        ("mean", {"value": 1, "replaces": 2}, "taken back"),
    ],
)
@pytest.mark.parametrize("count", [1, 9])
def test_what_is_no_running_total_is_refused(kind, row, reason, count):
    columns = {field: [cell] * count for field, cell in row.items()}
    with pytest.raises(BadRow, match=reason):
        Estimator(kind, cumulative=True).update_many(columns.pop("value"), **columns)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("categorical", {"cumulative": True}), ("mean", {"window": {"seconds": 9}, "half_life": {"seconds": 9}})],
)
def test_senseless_settings_are_refused(kind, settings):
    with pytest.raises(BadSpecification, match=next(iter(settings))):
        Estimator(kind, **settings)


@pytest.mark.parametrize("repeats", [1, 10])
def test_a_clipped_value_counts_as_its_bound(repeats):
    valid = {"min": 0, "max": 10, "clip": True}
    found = Estimator("mean", valid=valid).update_many([-5, 1e200, None, 2] * repeats)
    assert (found.n, found["mean"]) == (3 * repeats, pytest.approx(4))
    assert found.update(7, replaces=1e200)["mean"] == pytest.approx(4 - 1 / repeats)
    assert Estimator("mean", valid=valid).update_many([[1, 20], [-1, 2]] * repeats)["mean"] == pytest.approx([0.5, 6])


@pytest.mark.parametrize("settings", [{}, {"half_life": {"seconds": 10}}, {"window": {"seconds": 100}}], ids=str)
@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("blank", [0, 1, -1])
def test_a_blank_time_is_that_of_its_neighbour(settings, count, blank):
    times = [START + row for row in range(count)]
    times[blank] = times[blank - 1 if blank else 1]
    expected = Estimator("mean", **settings).update_many(range(count), time=times).summary(at="newest")
    times[blank] = None
    assert Estimator("mean", **settings).update_many(range(count), time=times).summary(at="newest") == expected


@both_ways
@pytest.mark.parametrize("settings", [{}, {"half_life": {"seconds": 60}}, {"window": {"seconds": 60}}], ids=str)
def test_a_fast_clock_does_not_move_the_estimators(feed, settings):
    now = time.time()
    found = feed(Estimator("mean", **settings), {"values": [1] * 20, "time": [now - 1] * 19 + [now + 240]}).update(2)
    assert found.summary()["total_weight"] > 20
    assert found.summary()["last"]["value"] == 2
