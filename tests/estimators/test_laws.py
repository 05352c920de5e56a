"""What must hold for every registered kind, by the capabilities that it declares."""

import json
import pkgutil
from importlib import import_module

import numpy as np
import pytest

from estimators import KINDS, BadRow, BadSpecification, BadState, Estimator, Unanswerable, kinds
from estimators.catalogue import describe_kind
from estimators.export import state_type
from estimators.kinds.base import HEADROOM, Kind, SeriesKind
from estimators.last_row import from_stored, to_stored
from estimators.packing import pack, pack_page, unpack, unpack_page
from tests.estimators.support import assert_alike, leaves, make, one_by_one, part, question_at, row_at, stream

HALF_LIVES = [{"observations": 40}, {"seconds": 40}]


def kinds_that(*can, cannot=None):
    names = [name for name, kind in KINDS.items() if set(can) <= kind.capabilities and cannot not in kind.capabilities]
    return pytest.mark.parametrize("name", names)


every_kind = kinds_that()


def fed(name, columns, **settings):
    return make(name, **settings).update_many(**columns)


def test_every_kind_is_registered():
    modules = [import_module(found.name) for found in pkgutil.walk_packages(kinds.__path__, "estimators.kinds.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    assert {each for each in classes if issubclass(each, Kind) and hasattr(each, "name")} == set(KINDS.values())


@every_kind
def test_example_works_as_described(name):
    described = describe_kind(KINDS[name])
    observations = described["example"]["observations"]
    summary = Estimator(**described["example"]["spec"]).update_many(**observations).summary()
    assert summary["n"] == len(observations["values"])
    assert set(described["estimates"]) <= set(summary["estimates"])
    assert all(estimate["value"] is not None for estimate in summary["estimates"].values())
    assert described["description"] and described["use"]


@every_kind
@pytest.mark.parametrize("rows", [[], [0], [0, 1], [0, 1, 2], [0] * 30], ids=["none", "one", "two", "three", "same"])
def test_little_data_gives_json_with_a_reason_for_each_null(name, rows):
    columns = stream(name, 4)
    estimator = fed(name, part(columns, rows))
    summary = estimator.summary()
    json.dumps(summary, allow_nan=False)
    for quantity, estimate in summary["estimates"].items():
        assert list(estimate) == ["value", "sd", "lower", "upper"]
        if any(leaf is None for _, leaf in leaves(estimate["value"])):
            assert any(note.startswith(quantity) for note in summary["notes"])
    if "predict" in KINDS[name].capabilities:
        json.dumps(estimator.predict(**question_at(columns, 3)), allow_nan=False)


@every_kind
def test_a_batch_equals_its_rows_in_turn_however_it_is_cut(name):
    columns = stream(name, 300)
    cut = make(name)
    for rows in (slice(0, 3), slice(3, 50), slice(50, 51), slice(51, None)):
        cut.update_many(**part(columns, rows))
    whole = fed(name, columns).summary()
    assert whole["n"] == 300
    assert_alike(one_by_one(make(name), columns).summary(), whole)
    assert_alike(cut.summary(), whole)


@every_kind
def test_resuming_from_json_equals_never_stopping(name):
    columns = stream(name, 200)
    original = fed(name, part(columns, slice(120)))
    resumed = Estimator.restore(json.loads(json.dumps(original.export(), allow_nan=False)))
    for estimator in (original, resumed):
        estimator.update_many(**part(columns, slice(120, None)))
    assert resumed.export() == original.export()
    assert resumed.summary() == original.summary()


@every_kind
@pytest.mark.parametrize("count", [0, 700])
def test_packing_is_exact(name, count):
    estimator, pages = fed(name, stream(name, count)), {}
    exported = estimator.export()
    packed = pack(to_stored(estimator.model, estimator.state), pages)
    stored = {key: unpack_page(key, pack_page(page)) for key, page in pages.items()}
    estimator.state = from_stored(estimator.model, unpack(packed, state_type(estimator.model), stored, {}))
    assert estimator.export() == exported
    assert estimator.update_many(**stream(name, 20)).update(**row_at(stream(name, 1), 0)).n == count + 21


@every_kind
def test_reading_and_updating_leave_earlier_states_alone(name):
    columns = stream(name, 100)
    estimator = fed(name, part(columns, slice(50)))
    earlier, exported, summary = estimator.state, estimator.export(), estimator.summary()
    if "predict" in KINDS[name].capabilities:
        estimator.predict(**question_at(columns, 0))
    estimator.update(**row_at(columns, 50)).update_many(**part(columns, slice(51, None))).summary()
    estimator.state = earlier
    assert (estimator.export(), estimator.summary()) == (exported, summary)


@every_kind
@pytest.mark.parametrize("bad", [float("inf"), [["nested"]], 1e200])
@pytest.mark.parametrize("count", [3, 30])
def test_a_bad_row_is_named_and_changes_nothing(name, bad, count):
    estimator, columns = fed(name, stream(name, 20)), stream(name, count, seed=1)
    before = estimator.export()
    columns["values"][2] = bad
    with pytest.raises(BadRow) as refusal:
        estimator.update_many(**columns)
    assert (refusal.value.row, refusal.value.field) == (2, "value")
    assert estimator.export() == before


@every_kind
@pytest.mark.parametrize("gap", [None, float("nan"), ""])
def test_gaps_are_left_out(name, gap):
    columns = stream(name, 60)
    expected = fed(name, part(columns, [row for row in range(60) if row % 7])).summary()
    columns["values"][::7] = [gap] * 9
    assert_alike(fed(name, columns).summary(), expected)


@every_kind
def test_a_wider_level_gives_a_wider_interval(name):
    estimator = fed(name, stream(name, 100))
    narrow, wide = (dict(leaves(estimator.summary(level)["estimates"])) for level in (0.5, 0.99))
    for path, bound in narrow.items():
        if "/lower" in path and bound is not None:
            other = path.replace("/lower", "/upper")
            wraps = wide[path] > wide[other]
            assert wraps or wide[path] <= bound <= narrow[other] <= wide[other], path


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if not kind.depends_on_order])
def test_order_is_free_unless_the_kind_says_otherwise(name):
    columns = stream(name, 100)
    shuffled = part(columns, np.random.default_rng(0).permutation(100))
    assert_alike(fed(name, shuffled).summary(), fed(name, columns).summary(), but=["last"])


def scaled(cell, factor):
    if isinstance(cell, list):
        return [scaled(entry, factor) for entry in cell]
    return {key: entry * factor for key, entry in cell.items()} if isinstance(cell, dict) else cell * factor


@every_kind
@pytest.mark.parametrize(("size", "weight"), [(1, None), (1e100, None), (1e144, 1e18), (1e147, 1e6)])
def test_with_headroom_every_row_that_passes_the_reader_is_counted(name, size, weight):
    def stretched(columns, factor):
        """Every other row scaled, and with a label of its own."""
        for field in columns.keys() & {"values", "x"}:
            for row in range(0, len(columns[field]), 2):
                cell = columns[field][row]
                columns[field][row] = f"{cell}{row}" if isinstance(cell, str) else scaled(cell, factor)
        return columns

    def counted(columns):
        """The rows that pass the reader, and how many of those are then refused."""
        model, state, rejected = estimator.model, estimator.state, []
        reading = model.reader.read(state.layout, estimator._rows(columns.pop("values"), columns), 2e9, skip_bad=True)
        estimator.state = model.absorb(state, reading.layout, reading.observations, rejected)
        return len(reading.observations), len(rejected)

    estimator = make(name)
    if estimator.model.headroom(estimator.state):
        assert counted(stretched(stream(name, HEADROOM), 1e24)) == (estimator.n, 0)
    estimator = make(name)
    counted(stream(name, 30))
    assert estimator.model.headroom(estimator.state)
    counted(stretched(stream(name, 30), size) | {"weight": weight})
    if estimator.model.headroom(estimator.state):
        n, later = estimator.n, {"time": [1.7e9 + row for row in range(HEADROOM)]}
        passed, refused = counted(stretched(stream(name, HEADROOM), 1e24) | later)
        assert (estimator.n, refused) == (n + passed, 0)


@kinds_that("weights")
def test_rows_of_no_weight_count_in_n_alone(name):
    columns = stream(name, 60)
    weights = [float(row % 3 > 0) for row in range(60)]
    expected = fed(name, part(columns, np.flatnonzero(weights))).summary()
    for found in (fed(name, columns | {"weight": weights}), one_by_one(make(name), columns | {"weight": weights})):
        assert found.n == 60
        assert_alike(found.summary(), expected, but=["n"])


@kinds_that("weights", "retract")
def test_weight_two_is_seeing_it_twice(name):
    columns = stream(name, 50)
    twice = fed(name, part(columns, sorted([*range(50)] * 2))).summary()
    assert_alike(fed(name, columns | {"weight": [2] * 50}).summary(), twice, but=["n", "last"])


@kinds_that(cannot="weights")
def test_weights_are_refused(name):
    with pytest.raises(BadRow, match="weight"):
        make(name).update(**row_at(stream(name, 1), 0), weight=2)


@kinds_that("fade")
@pytest.mark.parametrize("half_life", HALF_LIVES, ids=str)
def test_fading_a_batch_equals_fading_its_rows_in_turn(name, half_life):
    columns = stream(name, 200)
    cut = fed(name, part(columns, slice(70)), half_life=half_life).update_many(**part(columns, slice(70, None)))
    assert_alike(one_by_one(make(name, half_life=half_life), columns).summary(), cut.summary(), rel=1e-6)
    assert cut.summary()["total_weight"] == pytest.approx((0.5 ** (np.arange(200) / 40)).sum())


@kinds_that("fade", "retract")
def test_fading_is_weighting_by_age_in_any_order(name):
    columns = stream(name, 100)
    weighted = fed(name, columns | {"weight": 0.5 ** (np.arange(99, -1, -1) / 40)}).summary()
    shuffled = part(columns, np.random.default_rng(0).permutation(100))
    settings = {"half_life": {"seconds": 40}}
    for found in (fed(name, shuffled, **settings), one_by_one(make(name, **settings), shuffled)):
        assert_alike(found.summary(), weighted, but=["half_life", "last"])


@kinds_that("fade")
@pytest.mark.parametrize("feed", [lambda estimator, columns: estimator.update_many(**columns), one_by_one])
def test_nothing_overflows_after_a_million_half_lives(name, feed):
    columns = stream(name, 120)
    columns["time"] = [1e9] * 20 + [1.1e9] * 20 + [1.2e9] * 20 + [1.3e9] * 60
    estimator = feed(make(name, half_life={"seconds": 100}), columns)
    json.dumps([estimator.export(), estimator.summary()], allow_nan=False)
    assert estimator.summary()["total_weight"] == pytest.approx(60)
    if "retract" in KINDS[name].capabilities:
        fresh = fed(name, part(columns, slice(60, None))).summary()
        assert_alike(estimator.summary()["estimates"], fresh["estimates"])


@kinds_that(cannot="fade")
def test_a_half_life_is_refused(name):
    with pytest.raises(BadSpecification, match="half_life"):
        make(name, half_life={"seconds": 60})


@kinds_that("merge")
@pytest.mark.parametrize("half_life", [None, {"seconds": 40}], ids=str)
def test_merging_two_halves_equals_the_whole(name, half_life):
    if half_life and "fade" not in KINDS[name].capabilities:
        return
    columns = stream(name, 120)
    first, second = (fed(name, part(columns, rows), half_life=half_life) for rows in (slice(50), slice(50, None)))
    merged = make(name, half_life=half_life).merge(first).merge(second).merge(make(name, half_life=half_life))
    exact = not KINDS[name].depends_on_order
    whole = fed(name, columns, half_life=half_life)
    assert_alike(merged.summary(), whole.summary(), rel=1e-7 if exact else 1e-2, but=["last"])
    assert merged.summary()["last"] == second.summary()["last"]


@kinds_that(cannot="merge")
def test_merging_is_refused(name):
    with pytest.raises(BadState, match="cannot merge"):
        make(name).merge(make(name))


@kinds_that("retract")
@pytest.mark.parametrize("half_life", [None, {"seconds": 40}], ids=str)
def test_a_retracted_row_was_never_there(name, half_life):
    columns = stream(name, 60)
    row = row_at(columns, 20)
    found = fed(name, columns, half_life=half_life).update(**row | {"value": None, "replaces": row["value"]})
    without = fed(name, part(columns, [*range(20), *range(21, 60)]), half_life=half_life)
    assert_alike(found.summary(), without.summary(), rel=1e-6, but=["last"])


@kinds_that("retract")
def test_retracting_the_only_row_leaves_the_prior(name):
    row = row_at(stream(name, 1), 0)
    found = make(name).update(**row).update(**row | {"value": None, "replaces": row["value"]})
    assert found.summary() == make(name).summary()


@kinds_that("retract")
def test_a_replaced_row_had_its_new_value_all_along(name):
    columns = stream(name, 60)
    row = row_at(columns, 20)
    other = next(value for value in columns["values"] if value != row["value"])
    found = fed(name, columns).update(**row | {"value": other, "replaces": row["value"]})
    columns["values"][20] = other
    assert_alike(found.summary(), fed(name, columns).summary(), rel=1e-6, but=["last"])


@kinds_that(cannot="retract")
def test_replacing_is_refused(name):
    columns = stream(name, 10)
    with pytest.raises(BadRow, match="replaces"):
        fed(name, columns).update(**row_at(columns, 0), replaces=columns["values"][0])


@kinds_that("predict")
def test_scoring_a_batch_equals_predicting_each_row_before_it_is_added(name):
    columns = stream(name, 60)
    estimator, expected = make(name), []
    for row in range(60):
        answer = estimator.predict(**question_at(columns, row))
        expected.append({"tail": answer["tail"], "log_density": answer["log_density"]})
        if issubclass(KINDS[name], SeriesKind):
            expected[-1] |= {"lower": answer["lower"], "upper": answer["upper"], "incident": False}
        estimator.update(**row_at(columns, row))
    scored = make(name)
    assert_alike({"scores": scored.score_and_update(**columns)}, {"scores": expected})
    assert_alike(scored.summary(), estimator.summary())
    assert expected[-1]["log_density"] is not None
    assert all(score["tail"] is None or 0 <= score["tail"] <= 1 for score in expected)


@kinds_that("predict")
@pytest.mark.parametrize("settings", [{}, {"half_life": {"seconds": 40}}, {"window": {"seconds": 40}}], ids=str)
@pytest.mark.parametrize("late", [0, 2, 9])
def test_the_last_tail_is_the_score_made_before_the_row(name, settings, late):
    if settings and not {"fade", "merge"} <= KINDS[name].capabilities:
        return
    columns = part(stream(name, 61), [*range(30), *range(30 + late, 61), *range(30, 30 + late)])
    tail = make(name, **settings).score_and_update(**columns)[60 - late]["tail"]
    for found in (fed(name, columns, **settings), one_by_one(make(name, **settings), columns)):
        for each in (found, Estimator.restore(json.loads(json.dumps(found.export())))):
            assert each.summary()["last"]["tail"] == (tail and pytest.approx(tail, rel=1e-6))


@kinds_that("merge")
@pytest.mark.parametrize("feed", [lambda estimator, columns: estimator.update_many(**columns), one_by_one])
def test_a_window_is_its_rows_alone(name, feed):
    columns, settings = stream(name, 250), {"window": {"seconds": 100}}
    windowed = Estimator.restore(feed(make(name, **settings), part(columns, slice(200))).export())
    found = windowed.merge(feed(make(name, **settings), part(columns, slice(200, None)))).summary(at="newest")
    expected = fed(name, part(columns, slice(150, None))).summary()
    assert (found["n"], found["total_weight"]) == (250, 100)
    assert_alike(found, expected, rel=1e-2 if KINDS[name].depends_on_order else 1e-7, but=["n", "window", "last"])
    assert_alike(windowed.summary()["estimates"], make(name).summary()["estimates"], but=["n"])


@kinds_that(cannot="merge")
def test_a_window_is_refused(name):
    with pytest.raises(BadSpecification, match="window"):
        make(name, window={"seconds": 60})


@kinds_that("fade")
def test_a_half_life_can_be_read_long_after_its_rows(name):
    summary = fed(name, stream(name, 50), half_life={"seconds": 10}).summary(at="now")
    json.dumps(summary, allow_nan=False)
    assert summary["total_weight"] < 1e-290


@kinds_that(cannot="predict")
def test_predicting_is_refused(name):
    with pytest.raises(Unanswerable, match="does not predict"):
        make(name).predict()


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.posterior_family])
def test_a_posterior_pasted_as_a_prior_carries_on(name):
    columns = stream(name, 120)
    posterior = fed(name, part(columns, slice(60))).summary()["posterior"]
    params = KINDS[name].example.get("spec", {}).get("params")
    resumed = Estimator(name, prior=posterior, params=params).update_many(**part(columns, slice(60, None)))
    assert_alike(resumed.summary()["posterior"], fed(name, columns).summary()["posterior"], rel=1e-6)
