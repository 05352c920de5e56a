import json

import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from river.datasets import Phishing
from scipy.special import expit
from sklearn.datasets import load_breast_cancer

from estimators import BadRow, Estimator
from estimators.distributions.transformed import LogitNormal
from estimators.packing import pack, pack_page
from tests.estimators.kinds.calibration import assert_about_95, covers
from tests.estimators.support import assert_alike


def logistic(half_life=None, **params):
    return Estimator("logistic_regression", params=params, half_life=half_life)


def simulated(count, truth=(-0.5, 1, -0.5), seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(count, len(truth) - 1))
    return rng.random(count) < expit(truth[0] + features @ truth[1:]), features


def assert_near_batch_fit(estimator, values, design, within=0.3):
    """In standard errors."""
    fit, found = sm.Logit(values, design).fit(disp=False), estimator.summary()["estimates"]["coefficients"]
    assert_allclose((found["value"] - fit.params) / fit.bse, 0, atol=within)
    # Doubt about the rows that were folded away widens the intervals on purpose, and with a note beyond a fifth.
    ratios, widening = found["sd"] / fit.bse, estimator.state.statistic.fit().posterior.widening
    assert ratios.min() > 0.9 and ratios.max() < 1.1 * widening and widening < 1.2


def progressive_loss(values, features):
    scores = logistic().score_and_update(values, x=features)
    return np.mean([np.log(2), *(-score["log_density"] for score in scores[1:])])


def test_progressive_loss_on_breast_cancer():
    features, values = load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(values))
    assert progressive_loss(values[order], features[order]) < 0.13


def test_progressive_loss_on_phishing():
    features, values = zip(*Phishing(), strict=True)
    assert progressive_loss(values, features) < 0.26


@pytest.mark.parametrize("intercept", [True, False])
def test_a_survey_against_statsmodels(intercept):
    survey = sm.datasets.fair.load()
    order = np.random.default_rng(0).permutation(len(survey.endog))
    values, features = survey.endog.to_numpy()[order] > 0, survey.exog.to_numpy()[order]
    estimator = logistic(intercept=intercept).update_many(values, x=features)
    assert_near_batch_fit(estimator, values, sm.add_constant(features) if intercept else features)


def wide(count, width, strength, correlation=0.0, seed=0):
    """`strength` is the standard deviation of the true logits."""
    rng = np.random.default_rng(seed)
    features = rng.normal(rng.normal(size=(count, 1)) * correlation**0.5, (1 - correlation) ** 0.5, (count, width))
    slopes = rng.normal(size=width)
    slopes *= strength / (features @ slopes).std()
    return rng.random(count) < expit(features @ slopes - 0.5), features, np.append(-0.5, slopes)


@pytest.mark.parametrize("width", [10, 30, 100])
@pytest.mark.parametrize(
    ("strength", "correlation", "is_sorted", "within"),
    [(1, 0, False, 0.2), (4, 0, True, 0.35), (4, 0.7, False, 0.35), (10, 0, False, 0.8)],
)
def test_many_features_against_statsmodels(width, strength, correlation, is_sorted, within):
    values, features, _ = wide(20_000, width, strength, correlation)
    order = features[:, 0].argsort() if is_sorted else slice(None)
    estimator = logistic().update_many(values[order], x=features[order])
    assert_near_batch_fit(estimator, values, sm.add_constant(features), within)


def test_intervals_cover_with_many_features_and_steep_slopes():
    hits = []
    for seed in range(25):
        values, features, truth = wide(8000, 40, 8, seed=seed)
        hits.append(covers(logistic().update_many(values, x=features).summary()["estimates"]["coefficients"], truth))
    assert 0.92 < np.mean(hits) < 0.98


def test_few_rows_for_many_features_are_noted():
    values, features, _ = wide(1000, 100, 4)
    assert "too narrow" in logistic().update_many(values, x=features).summary()["notes"][0]


def test_sorted_features_and_a_rare_one():
    values, features = simulated(20_000)
    order = features[:, 0].argsort()
    values, features = values[order], np.column_stack([features[order], np.arange(20_000) % 400 == 399])
    assert_near_batch_fit(logistic().update_many(values, x=features), values, sm.add_constant(features))


@pytest.mark.parametrize("at", [0, 1500, 4500, 5999])
@pytest.mark.parametrize("size", [9999, 1e37])
def test_an_outlier_that_agrees_with_the_rest_changes_nothing(at, size):
    values, features = simulated(6000)
    estimator = logistic().update_many(np.insert(values, at, True), x=np.insert(features, at, [size, 0], axis=0))
    assert_near_batch_fit(estimator, values, sm.add_constant(features))


def test_units_and_offsets_change_nothing():
    values, features = simulated(1000)
    moved = logistic().update_many(values, x=features * [1e-100, 1000] + [0, 1.7e9])
    expected = logistic().update_many(values, x=features).predict(x=[1, 1])["response"]
    assert moved.predict(x=[1e-100, 1.7e9 + 1000])["response"] == pytest.approx(expected)


def test_counts_sent_as_weights():
    rng = np.random.default_rng(0)
    places = rng.normal(size=400)
    hits = rng.binomial(1000, expit(places - 2))
    fit = sm.GLM(np.column_stack([hits, 1000 - hits]), sm.add_constant(places), sm.families.Binomial()).fit()
    estimator = logistic().update_many([1, 0] * 400, x=places.repeat(2), weight=np.ravel([hits, 1000 - hits], "F"))
    assert_allclose((estimator["coefficients"] - fit.params) / fit.bse, 0, atol=0.1)


@pytest.mark.parametrize(("count", "run"), [(600, 600), (3000, 3000), (20_000, 1000)])
def test_runs_sorted_by_outcome_give_the_batch_fit(count, run):
    values, features = simulated(count)
    order = np.lexsort((values, np.arange(count) // run))
    assert_near_batch_fit(logistic().update_many(values[order], x=features[order]), values, sm.add_constant(features))


@pytest.mark.parametrize("seed", range(3))
def test_a_long_stream_sorted_by_outcome_has_wider_intervals(seed):
    values, features = simulated(20_000, seed=seed)
    summary = logistic().update_many(np.sort(values), x=features[values.argsort()]).summary(0.999)
    assert covers(summary["estimates"]["coefficients"], [-0.5, 1, -0.5]).all()
    assert "sorted stream" in summary["notes"][0]


def test_many_features_sorted_by_outcome_give_null_and_the_reason():
    values, features = simulated(10_000, np.full(31, 0.3))
    assert_near_batch_fit(logistic().update_many(values, x=features), values, sm.add_constant(features), 0.5)
    estimator = logistic().update_many(np.sort(values), x=features[values.argsort()])
    assert estimator["coefficients"] is None and estimator.predict(x=[0] * 30)["mean"] is None
    assert "sorted by outcome" in estimator.summary()["notes"][0]


@pytest.mark.parametrize("rates", [(0.02, 0.06), (0.3, 0.1), (0.0005, 0.0005)])
def test_drift_and_rare_events_still_give_a_fit(rates):
    rng = np.random.default_rng(0)
    values = rng.random(60_000) < np.repeat(rates, 30_000)
    found = logistic().update_many(values, x=rng.normal(size=60_000)).predict(x=0)["mean"]
    assert found == pytest.approx(values.mean(), rel=0.25)


def test_a_half_life_follows_a_reversal_however_the_rows_are_cut():
    values, features = simulated(7000)
    values[4500:] = ~values[4500:]
    whole, cut = (logistic({"observations": 200}) for _ in range(2))
    whole.update_many(values, x=features, time=[0] * 7000)
    for rows in np.array_split(np.arange(7000), 13):
        cut.update_many(values[rows], x=features[rows], time=[0] * len(rows))
    assert covers(whole.summary()["estimates"]["coefficients"], [0.5, -1, 0.5]).all()
    assert_alike(cut.summary(), whole.summary())


def test_shards_merge():
    values, features = simulated(15_000)
    merged = logistic()
    for rows in np.split(np.arange(15_000), [100, 1000, 1100, 6000, 6100, 11_000]):
        merged.merge(logistic().update_many(values[rows], x=features[rows]))
    assert_near_batch_fit(merged, values, sm.add_constant(features))


def test_a_constant_feature_has_no_coefficient():
    values, features = simulated(600)
    estimator = logistic().update_many(values, x=np.column_stack([features, [3.3] * 600]))
    assert estimator["coefficients"][:3] == pytest.approx(logistic().update_many(values, x=features)["coefficients"])
    assert estimator["coefficients"][3] is None and "has not varied" in estimator.summary()["notes"][0]


@pytest.mark.parametrize(("count", "slope"), [(150, 1), (1500, 1), (1000, 5), (5000, 1)])
def test_intervals_cover(count, slope):
    hits = []
    for seed in range(300):
        values, features = simulated(count, (-0.5, slope, -0.5), seed)
        estimator = logistic().update_many(values, x=features)
        found, response = estimator.summary()["estimates"]["coefficients"], estimator.predict(x=[1, 0])["response"]
        hits.append([*covers(found, [-0.5, slope, -0.5]), covers(response, expit(slope - 0.5))])
    assert_about_95(hits)


@pytest.mark.parametrize(
    ("truth", "count", "experiments"),
    [
        ((-8, 0.35, -0.0035), 150, 300),
        ((-20, 1.4, -0.031, 0.00022), 1000, 300),
        ((-20, 1.4, -0.031, 0.00022), 6000, 100),
    ],
)
def test_intervals_cover_on_the_powers_of_a_sorted_feature(truth, count, experiments):
    rng, hits = np.random.default_rng(0), []
    for _ in range(experiments):
        powers = np.sort(rng.uniform(20, 70, count))[:, None] ** np.arange(len(truth))
        estimator = logistic().update_many(rng.random(count) < expit(powers @ truth), x=powers[:, 1:])
        hits.append(covers(estimator.summary()["estimates"]["coefficients"], truth))
    assert 0.92 <= np.mean(hits) < 0.99


def test_one_row_writes_little_of_a_bounded_state():
    values, features = simulated(20_000, np.full(31, 0.1))
    estimator, before, after = logistic().update_many(values, x=features), {}, {}
    pack(estimator.state, before)
    head = pack(estimator.update(1, x=features[0]).state, after)
    assert len(head) + sum(len(pack_page(after[key])) for key in after.keys() - before.keys()) < 8000
    assert sum(len(pack_page(page)) for page in after.values()) < 450_000


@pytest.mark.parametrize(("mean", "sd"), [(0.3, 0.01), (-2, 1), (-2, 1.01), (4, 30), (-60, 3), (-30, 9)])
def test_the_mean_probability_against_mpmath(mean, sd):
    def moment(power):
        places = sorted({*np.linspace(-12, 12, 25), np.clip(-mean / sd, -12, 12)})
        return mpmath.quad(lambda z: mpmath.npdf(z) / (1 + mpmath.exp(-mean - sd * z)) ** power, places)

    with mpmath.workdps(50 if mean < -50 else 20):
        first, second = moment(1), moment(2)
        assert_allclose(LogitNormal(mean, sd).moments()[0], float(first), 1e-9)
        assert_allclose(LogitNormal(mean, sd).moments()[1], float(mpmath.sqrt(second - first**2)), 1e-7, 1e-15)


def test_only_outcomes_are_values():
    with pytest.raises(BadRow, match="0, 1 or a boolean"):
        logistic().update(0.5, x=1)


@pytest.mark.parametrize("seed", range(12))
def test_folded_states_survive_wild_weights_fading_merging_and_export(seed):
    rng, (values, features) = np.random.default_rng(seed), simulated(5000, seed=seed)
    features = features * 10.0 ** rng.choice([-140, 0, 100], 2) * [1, seed % 5 > 0]
    weights = 10.0 ** rng.uniform(*[(0, 0), (-300, 18), (17, 18)][seed % 3], 5000)
    half_life = [None, {"observations": 300}, {"seconds": 0.01}, None][seed % 4]
    columns = {"x": features, "weight": weights, "time": np.arange(5000.0)}
    estimator = logistic(half_life).update_many(values, **columns)
    copy = Estimator.restore(json.loads(json.dumps(estimator.export())))
    for each in (estimator, copy):
        each.merge(each).update_many(values[:300], **{field: cells[:300] for field, cells in columns.items()})
    summary = estimator.summary()
    assert copy.summary() == summary
    assert summary["notes"] or np.isfinite(summary["estimates"]["coefficients"]["upper"]).all()
