"""The laws again, for streams that overflow a sample or a digest."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from estimators import KINDS, BadRow, BadSpecification, Estimator, TooMuchWork
from estimators.export import state_type
from estimators.fits.cache import Cache
from estimators.last_row import to_stored
from estimators.packing import pack, pack_page, unpack, unpack_page
from estimators.statistics.sample import Sample
from tests.estimators.support import assert_alike, one_by_one, part, question_at, stream

SAMPLED = ["student_t", "gaussian_mixture", "kernel_density", "knn_density", "knn_classifier"]
BOUNDED = [*SAMPLED, "quantiles"]


def small(name, capacity=200, **settings):
    params = KINDS[name].example.get("spec", {}).get("params", {})
    return Estimator(name, params=params | ({"capacity": capacity} if name in SAMPLED else {}), **settings)


def reloaded(estimator):
    pages = {}
    packed = pack(estimator.state, pages)
    stored = {key: unpack_page(key, pack_page(page)) for key, page in pages.items()}
    return unpack(packed, state_type(estimator.model), stored, {})


@pytest.mark.parametrize("name", BOUNDED)
@pytest.mark.parametrize("half_life", [None, {"observations": 4}, {"observations": 900}, {"seconds": 300}], ids=str)
def test_results_do_not_depend_on_how_the_stream_was_cut(name, half_life):
    count, rng = 9001, np.random.default_rng(0)
    columns = stream(name, count) | {"weight": rng.choice([0, 0.1, 1, 3], count).tolist()}
    columns["time"] = (1.6e9 + np.arange(count) - rng.exponential(20, count)).tolist()
    cut = small(name, half_life=half_life)
    for start, end in pairwise([0, 1, 199, 200, 1024, *sorted(rng.integers(1025, count, 12)), count]):
        cut.update_many(**part(columns, slice(start, end)))
        cut.state = reloaded(cut)
    whole = small(name, half_life=half_life).update_many(**columns)
    for found in (cut, one_by_one(small(name, half_life=half_life), columns)):
        assert_alike(found.summary(), whole.summary(), rel=1e-6)
        assert_alike(found.predict(**question_at(columns, 5)), whole.predict(**question_at(columns, 5)), rel=1e-6)


@pytest.mark.parametrize("name", BOUNDED)
def test_scoring_equals_predicting_across_settlings_and_compressions(name):
    columns = stream(name, 4130)
    scored, stepped = (small(name).update_many(**part(columns, slice(4070))) for _ in range(2))
    expected = []
    for row in range(4070, 4130):
        answer = stepped.predict(**question_at(columns, row))
        expected.append({"tail": answer["tail"], "log_density": answer["log_density"]})
        one_by_one(stepped, part(columns, [row]))
    assert_alike({"scores": scored.score_and_update(**part(columns, slice(4070, None)))}, {"scores": expected})


@pytest.mark.parametrize("name", SAMPLED)
def test_a_note_says_when_a_sample_stands_in(name):
    columns = stream(name, 202)
    estimator = small(name).update_many(**part(columns, slice(200)))
    assert not any("stands in" in note for note in estimator.summary()["notes"])
    assert any("stands in" in note for note in estimator.update_many(**part(columns, [200, 201])).summary()["notes"])


@pytest.mark.parametrize("name", BOUNDED)
@pytest.mark.parametrize("half_life", [None, {"observations": 50}], ids=str)
def test_the_state_is_bounded_and_a_row_writes_little_of_it(name, half_life):
    estimator = small(name, 4096, half_life=half_life).update_many(**stream(name, 10_000))
    columns, stored, written = stream(name, 3000, seed=1), {}, 0
    del columns["time"]
    pack(estimator.state, stored)
    for row in range(3000):
        pages = {}
        head = pack(to_stored(estimator.model, one_by_one(estimator, part(columns, [row])).state), pages)
        written += sum(page.content.nbytes for key, page in pages.items() if key not in stored)
        stored = pages
        assert len(head) < 3000
    assert written / 3000 < 500
    assert sum(page.content.nbytes for page in stored.values()) < 260_000


@pytest.mark.parametrize("name", ["student_t", "kernel_density", "knn_density", "quantiles"])
@pytest.mark.parametrize("half_life", [{"observations": 2000}, {"seconds": 2000}], ids=str)
def test_a_half_life_follows_a_drift(name, half_life):
    steps = np.arange(100_000.0)
    estimator = small(name, 1000, half_life=half_life).update_many(steps, time=steps)
    assert estimator.predict(quantiles=[0.5])["quantiles"][0] == pytest.approx(98_000, abs=600)


def test_a_mixture_takes_in_the_first_rows_after_a_long_silence():
    rng = np.random.default_rng(0)
    estimator = Estimator("gaussian_mixture", params={"components": 2}, half_life={"seconds": 1})
    estimator.update_many(rng.normal(np.tile([0, 10], 50_000)), time=np.zeros(100_000))
    estimator.update_many(rng.normal(np.tile([100, 110], 25)), time=np.full(50, 100.0))
    assert estimator["means"] == pytest.approx([100, 110], abs=0.6)


@pytest.mark.parametrize("pattern", [[1.0], [1.0, 0.001], [0.001, 1.0]], ids=str)
def test_at_most_about_a_hundredth_of_the_weight_is_waiting(pattern):
    sample, changes = Sample(100, 100, 1), 0
    for weight in pattern * (30_000 // len(pattern)):
        before, sample = sample, sample.add((0.0,), weight)
        changes += sample.settled is not before.settled
        assert sample.weight >= 0.985 * sample.total
    assert changes < 3000


def test_weighted_rows_are_sampled_without_bias():
    rng, errors = np.random.default_rng(0), []
    for counted in range(0, 300 * 4096, 4096):
        values = rng.normal(size=4096)
        weights = np.exp(1.5 * values)
        points = Sample(200, 2**40, 1, count=counted).add_many(values, weights).points()
        error = points.shares @ points.values[:, 0] - np.average(values, weights=weights)
        errors.append(error / np.sqrt(points.sampling_variance))
    assert abs(np.mean(errors)) < 0.2
    assert 0.7 < np.std(errors) < 1.15


def test_shards_with_the_same_counters_merge_into_a_sample_of_all_their_rows():
    merged = Sample(400, 400, 1)
    for _ in range(40):
        merged = merged.merged(Sample(400, 400, 1).add_many(np.arange(400.0), np.ones(400)))
    places = merged.points().values[:, 0]
    assert len(places) == 400
    assert len(set(places)) > 230
    assert stats.kstest(places / 400, "uniform").statistic < 0.07


@pytest.mark.parametrize("name", ["kernel_density", "knn_density", "quantiles"])
def test_merged_overflowing_parts_keep_their_weights(name):
    rng = np.random.default_rng(0)
    parts = [
        small(name, 4096).update_many(rng.normal(100 * at, 1, size)) for at, size in enumerate([900, 9000, 90_000])
    ]
    for first, second, third in (parts, parts[::-1]):
        merged = small(name, 4096).merge(first).merge(second).merge(third)
        assert merged.predict(50)["cdf"] == pytest.approx(900 / 99_900, abs=0.004)
        assert merged.predict(150)["cdf"] == pytest.approx(9900 / 99_900, abs=0.012)


def test_a_fit_is_reused_after_a_reload_a_fade_or_a_few_more_rows():
    estimator = small("gaussian_mixture", half_life={"seconds": 1e5}).update_many(**stream("gaussian_mixture", 8192))
    model, state = estimator.model, estimator.state
    fitted = model.kind.predictive(state.statistic, None)
    for same in (
        reloaded(estimator),
        model.as_of(state, state.clock + 1000),
        estimator.update(40, time=1.6e9).state,
    ):
        assert model.kind.predictive(same.statistic, None) is fitted


def test_the_cache_stays_within_its_budget_across_threads():
    cache = Cache(100_000)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda key: cache.get(key % 50, 9000, lambda: key % 50), range(2000)))
    assert found == [key % 50 for key in range(2000)]
    assert 0 < sum(cache.get(key, 0, lambda: None) is not None for key in range(50)) <= 11


def awkward_streams():
    rng = np.random.default_rng(0)
    plain, pairs = rng.normal(size=300), rng.normal(size=(300, 2))
    return {
        "constant": np.full(50, 0.1),
        "two values": np.tile([0.0, 1.0], 50),
        "mostly tied": np.r_[np.zeros(95), plain[:5]],
        "tiny": plain * 1e-200,
        "subnormal": plain * 1e-320,
        "huge": plain * 1e149,
        "last digits": 1e16 + np.round(plain) * 2,
        "outlier first": np.r_[1e150, plain],
        "every size": np.r_[1e150, -1e150, plain * 1e-150],
        "constant vectors": np.tile([0.1, 7.0], (50, 1)),
        "constant entry": np.c_[plain, np.full(300, 0.1)],
        "collinear": np.c_[plain, 2 * plain + 1],
        "unlike units": pairs * [1e-120, 1e120],
        "tiny vectors": pairs * 1e-200,
        "outlying vector first": np.r_[[[1e150, -1e150]], pairs],
        "vectors of every size": np.r_[[[1e150, -1e150]], pairs * 1e-140],
        "one entry": plain[:, None],
        "wider than long": rng.normal(size=(8, 12)),
    }


@pytest.mark.parametrize("name", BOUNDED)
@pytest.mark.parametrize("case", awkward_streams())
def test_awkward_streams_give_numbers_or_reasons(name, case):
    values = awkward_streams()[case]
    if name == "knn_classifier":
        estimator = Estimator(name).update_many(["a", "b"] * (len(values) // 2), x=values[: len(values) // 2 * 2])
        answers = [estimator.predict(x=x) for x in (values[1], values[1] * 0 + 1e150)]
        assert all(sum(answer["probabilities"].values()) == pytest.approx(1) for answer in answers)
    else:
        values = values.ravel() if name == "quantiles" else values
        estimator = small(name, 4096).update_many(values)
        asked = [values[1], values[1] * 0 + 1e150]
        if values.shape[1:] == (2,) and name != "knn_density":
            asked.append([values[1, 0], None])
        answers = [estimator.predict(value) for value in asked]
        assert all(answer["tail"] is not None or answer["notes"] for answer in answers)
        assert all(answer["tail"] is None or 0 <= answer["tail"] <= 1 for answer in answers)
    summary = estimator.summary()
    json.dumps([summary, answers, estimator.export()], allow_nan=False)
    for quantity, estimate in summary["estimates"].items():
        if "null" in json.dumps(estimate["value"]):
            assert any(note.startswith(quantity) for note in summary["notes"])


@pytest.mark.parametrize("name", ["student_t", "gaussian_mixture", "kernel_density", "knn_density", "quantiles"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-120, 0), (1e120, 0), (1, 1e9)])
def test_units_and_offsets_do_not_matter(name, scale, offset):
    rng = np.random.default_rng(0)
    values = rng.normal(np.tile([0, 0, 8], 100))
    plain = small(name, 4096).update_many(values).predict(1.5)
    moved = small(name, 4096).update_many(values * scale + offset).predict(1.5 * scale + offset)
    assert moved["density"] * scale == pytest.approx(plain["density"], rel=1e-4)
    assert (moved["upper"] - offset) / scale == pytest.approx(plain["upper"], rel=1e-4)
    assert moved["sd"] / scale == pytest.approx(plain["sd"], rel=1e-4)
    assert moved["tail"] == pytest.approx(plain["tail"], abs=1e-3)


@pytest.mark.parametrize("name", ["student_t", "gaussian_mixture", "kernel_density", "knn_density", "quantiles"])
def test_constant_data_gives_a_point_mass(name):
    estimator = small(name).update_many([0.1] * 5000)
    at, beside = estimator.predict(0.1), estimator.predict(0.09)
    assert (at["mean"], at["sd"], at["density"], at["cdf"], at["tail"]) == (0.1, 0, None, 1, 1)
    assert (beside["cdf"], beside["tail"]) == (0, 2 / 5001 if name == "quantiles" else 0)


@pytest.mark.parametrize(
    ("name", "params", "length"),
    [
        ("student_t", {}, 33),
        ("gaussian_mixture", {"components": 32}, 9),
        ("gaussian_mixture", {"components": 2, "capacity": 500}, 65),
        ("gaussian_mixture", {"components": 4, "capacity": 20}, 9),
        ("kernel_density", {}, 65),
        ("knn_density", {"capacity": 32_768}, 9),
    ],
)
def test_vectors_that_would_be_too_much_work_are_refused(name, params, length):
    with pytest.raises(BadRow, match=f"has {length} entries"):
        Estimator(name, params=params).update_many(np.ones((20, length)))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("student_t", {"capacity": 40_000}),
        ("gaussian_mixture", {"components": 10, "capacity": 16}),
        ("knn_density", {"neighbours": 100, "capacity": 50}),
        ("knn_classifier", {"neighbours": 100, "capacity": 50}),
    ],
)
def test_a_capacity_that_does_not_suit_is_refused(name, params):
    with pytest.raises(BadSpecification, match=r"capacity|rows"):
        Estimator(name, params=params)


def test_questions_that_would_take_too_long_are_refused(monkeypatch):
    monkeypatch.setattr("estimators.queries.prediction.MAX_SUMS_EFFORT", 1e5)
    estimator = Estimator("kernel_density").update_many(np.arange(4096.0))
    with pytest.raises(TooMuchWork, match="fewer"):
        estimator.predict(quantiles=np.linspace(0.01, 0.99, 1000))
