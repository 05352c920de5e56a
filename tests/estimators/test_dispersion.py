"""Counts and trials that vary more than their model allows."""

import numpy as np
import pytest
from msgspec.structs import astuple, replace
from scipy import stats

from estimators import Estimator
from estimators.fits.dispersion import of_counts, of_trials
from estimators.statistics.tally import Tally


def bursts(count=2000, seed=0):
    return np.random.default_rng(seed).negative_binomial(2, 2 / 52, count)


def batches(count=2000, seed=0):
    rng = np.random.default_rng(seed)
    trials = rng.integers(300, 500, count)
    return rng.binomial(trials, rng.beta(5, 45, count)), trials


def test_bursty_counts_widen_all_but_the_posterior():
    counts = bursts()
    model = Estimator("poisson").update_many(counts)
    summary, rate = model.summary(0.99), model.summary()["estimates"]["rate"]
    assert summary["posterior"] == {"family": "gamma", "shape": counts.sum() + 0.5, "rate": 2000}
    assert rate["value"] == pytest.approx((counts.sum() + 0.5) / 2000, rel=1e-12)
    assert rate["sd"] == pytest.approx(stats.sem(counts), rel=0.01)
    assert f"{counts.var(ddof=1) / counts.mean():.1f} times" in summary["notes"][0]
    fresh, band = bursts(20_000, 1), summary["predictive"]
    assert np.mean((fresh >= band["lower"]) & (fresh <= band["upper"])) == pytest.approx(0.99, abs=0.006)
    assert model.predict(exposure=10)["sd"] == pytest.approx(counts.std() * 10**0.5, rel=0.01)
    assert model.predict(0, exposure=0)["density"] == 1


def test_batches_of_trials_widen_too():
    hits, trials = batches()
    model = Estimator("bernoulli").update_many(hits, trials=trials)
    summary, share = model.summary(), hits.sum() / trials.sum()
    assert summary["posterior"]["alpha"] == hits.sum() + 1
    sandwich = np.sqrt(((hits - share * trials) ** 2).sum()) / trials.sum()
    assert [each["sd"] for each in summary["estimates"].values()] == pytest.approx([sandwich] * 2, rel=0.01)
    assert model.predict(trials=400)["sd"] == pytest.approx(stats.betabinom(400, 5, 45).std(), rel=0.05)
    assert model.predict(1)["density"] == pytest.approx(share, rel=1e-4)


@pytest.mark.parametrize("rows", [4, 30])
def test_intervals_cover_from_few_bursty_rows(rows):
    found = [Estimator("poisson").update_many(100 * bursts(rows, seed)).summary() for seed in range(300)]
    assert (
        np.mean([each["estimates"]["rate"]["lower"] < 5000 < each["estimates"]["rate"]["upper"] for each in found])
        > 0.9
    )


@pytest.mark.parametrize("mean", [0.002, 0.1, 3, 1e9])
@pytest.mark.parametrize("spread", [0, 2])
def test_data_that_fits_is_left_alone(mean, spread):
    rng = np.random.default_rng(0)
    sizes = np.ceil(rng.lognormal(3, spread, (3000, 100))) * max(mean, 1)
    chance = min(mean, 1) / 200
    for events, against, measure in (
        (rng.poisson(sizes * chance) * 1.0, sizes, of_counts),
        (hits := rng.binomial(sizes.astype(int), chance) * 1.0, sizes - hits, of_trials),
    ):
        sums = (*[events, against] * 2, events**2, events * against, against**2)
        with np.errstate(all="ignore"):
            assert np.sum(measure(Tally(*(each.sum(axis=1) for each in sums))).widening() > 1) == 0


def test_scores_of_a_batch_are_those_of_its_rows():
    hits, trials = batches(40)
    for kind, values, columns in (("poisson", bursts(40), {}), ("bernoulli", hits, {"trials": trials})):
        model, together = Estimator(kind), Estimator(kind).score_and_update(values, **columns)
        for row, score in enumerate(together):
            alone = model.score_and_update(values[row : row + 1], **{key: each[row] for key, each in columns.items()})
            assert not row or alone[0] == pytest.approx(score, rel=1e-6)


def test_it_merges_retracts_and_fades():
    counts = bursts(200)
    whole = Estimator("poisson").update_many(counts)
    merged = Estimator("poisson").update_many(counts[:70]).merge(Estimator("poisson").update_many(counts[70:]))
    mended = Estimator("poisson").update_many([*counts, 5000]).update(None, replaces=5000)
    assert merged.state.statistic == mended.state.statistic == whole.state.statistic
    fading = Estimator("poisson", half_life={"observations": 20}).update_many(counts)
    assert fading.summary()["notes"]
    assert not fading.update_many(np.random.default_rng(0).poisson(50, 400)).summary()["notes"]


def test_a_giant_that_is_taken_back_leaves_no_false_dispersion():
    model = Estimator("poisson").update_many([3, 4, 5, 4, 1e14]).update(None, replaces=1e14)
    assert not model.update_many([4, 5, 3]).summary()["notes"]


def test_an_old_state_tracks_it_from_the_upgrade_on():
    model = Estimator("poisson").update_many(bursts(500))
    model.state = replace(model.state, statistic=Tally(*astuple(model.state.statistic)[:2]))
    assert not model.update(None, replaces=bursts(1)[0]).summary()["notes"]
    later = bursts(500, 1)
    assert model.update_many(later).summary()["estimates"]["rate"]["sd"] == pytest.approx(
        later.std() / 999**0.5, rel=0.05
    )
