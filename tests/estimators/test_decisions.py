"""`compare` against exact sums and closed forms, and `choose` against `compare`."""

import json
import multiprocessing
from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, special, stats

from estimators import Estimator, TooMuchWork, Unanswerable, choose, compare
from estimators.queries import decisions
from tests.estimators.support import make, stream


def beta(a, b):
    return Estimator("bernoulli", prior={"alpha": a, "beta": b})


def gamma(shape, rate):
    return Estimator("poisson", prior={"shape": shape, "rate": rate})


def normal(mean, sd):
    return Estimator("gaussian_mean", prior={"mean": mean, "variance": sd * sd}, params={"noise_variance": 1})


def student(dof, location, scale):
    return Estimator("gaussian", prior={"mean": location, "strength": 1, "shape": dof / 2, "rate": scale**2 * dof / 2})


def point(value, count=3):
    return Estimator("gaussian").update_many([value] * count)


def named(arms):
    return {f"arm{index}": arm for index, arm in enumerate(arms)}


def column(field, *arms, **options):
    found = compare(named(arms), **options)
    json.dumps(found, allow_nan=False)
    return [arm[field] for arm in found["arms"]]


def lift(*arms, **options):
    found = column("lift", *arms, **options)[1]
    return np.array([found["lower"], found["value"], found["upper"]])


@pytest.fixture
def _seeded(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(decisions, "fresh_generator", lambda: rng)


def second_wins(a, b, c, d):
    """P(Beta(c, d) > Beta(a, b)) for a whole c, as a finite sum."""
    with mp.workdps(40):
        a, b, d = map(mp.mpf, (a, b, d))
        return sum(mp.beta(a + k, b + d) / ((d + k) * mp.beta(1 + k, d)) for k in range(c)) / mp.beta(a, b)


@pytest.mark.parametrize(
    ("a", "b", "c", "d"),
    [
        *[(1, 1, 1, 1), (1, 11, 4, 8), (0.01, 0.01, 1, 0.01), (0.01, 0.02, 5, 5), (0.01, 1e9, 1, 1e9)],
        *[(1e9, 0.01, 3, 0.01), (1e9, 1e9, 2, 3), (200, 1e9, 230, 1e9), (1000, 1e9, 1, 1e6), (0.5, 0.5, 300, 900)],
    ],
)
def test_two_betas_against_an_exact_sum(a, b, c, d):
    wins = float(second_wins(a, b, c, d))
    assert column("probability_best", beta(a, b), beta(c, d)) == pytest.approx([1 - wins, wins], abs=5e-5)
    assert column("probability_best", beta(a, b), beta(c, d), best="lowest")[0] == pytest.approx(wins, abs=5e-5)
    loss = c / (c + d) * second_wins(a, b, c + 1, d) - a / (a + b) * second_wins(a + 1, b, c, d)
    assert column("expected_loss", beta(a, b), beta(c, d))[0] == pytest.approx(float(loss), rel=2e-4, abs=1e-15)


@pytest.mark.parametrize("count", [3, 10, 100])
@pytest.mark.parametrize("size", [0.01, 1, 1e9])
def test_many_arms_whose_cdfs_are_powers(count, size):
    powers = size * np.random.default_rng(count).uniform(1, 5, count)
    for arms, best in (([beta(a, 1) for a in powers], "highest"), ([beta(1, b) for b in powers], "lowest")):
        assert column("probability_best", *arms, best=best) == pytest.approx(powers / powers.sum(), abs=2e-5)
        losses = 1 / (powers + 1) - 1 / (powers.sum() + 1)
        assert column("expected_loss", *arms, best=best) == pytest.approx(losses, rel=1e-4, abs=0)


@pytest.mark.parametrize(("a", "b"), [(0.01, 0.01), (0.01, 3), (0.5, 0.5), (4, 9), (900, 1e9), (1e9, 1e9)])
def test_two_gammas_against_the_beta_prime(a, b):
    rate = b / a * (1 + 0.5 / max(a, 1) ** 0.5)
    arms = gamma(a, 1), gamma(b, rate)
    assert column("probability_best", *arms)[0] == pytest.approx(special.betainc(b, a, rate / (1 + rate)), abs=5e-5)
    if a > 0.1:
        assert stats.betaprime(b, a).cdf((1 + lift(*arms)) * rate) == pytest.approx([0.025, 0.5, 0.975], abs=5e-5)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-100), (-1e100, 1e95)])
def test_gaussians_of_any_offset_and_scale(offset, scale):
    means, sds = np.array([0, 0.5, 0.4, -3]), np.array([1, 0.2, 1e-3, 30])
    arms = [normal(offset + scale * mean, scale * sd) for mean, sd in zip(means, sds, strict=True)]
    grid = np.unique(means + sds * np.linspace(-9, 9, 4001)[:, None])[:, None]
    cdfs = stats.norm.cdf(grid, means, sds)
    wins = stats.norm.pdf(grid, means, sds) * np.column_stack([np.delete(cdfs, k, 1).prod(1) for k in range(4)])
    assert column("probability_best", *arms) == pytest.approx(integrate.trapezoid(wins, grid, axis=0), abs=5e-5)
    losses = integrate.trapezoid(wins * grid, grid, axis=0).sum() - means
    assert column("expected_loss", *arms) == pytest.approx(scale * losses, rel=1e-4, abs=0)


@pytest.mark.parametrize("dof", [1.1, 1.5, 2, 5])
def test_the_loss_against_a_heavy_tail(dof):
    expected = (dof + 1) / (dof - 1) * stats.t.pdf(1, dof) - stats.t.sf(1, dof)
    assert column("expected_loss", normal(1, 1e-9), student(dof, 0, 1)) == pytest.approx(
        [expected, expected + 1], rel=1e-3 if dof < 1.5 else 1e-4
    )


def test_a_loss_that_does_not_exist_is_null():
    found = compare(named([student(1, 0, 1), student(1, 3, 2)]))
    assert found["arms"][1]["probability_best"] == pytest.approx(0.75, abs=5e-5)
    assert [arm["expected_loss"] for arm in found["arms"]] == [None, None]
    assert any("too heavy" in note for note in found["notes"])


@pytest.mark.parametrize("count", [3, 10])
@pytest.mark.parametrize("unit", [1, 1e-60])
def test_tied_arms_take_their_gap_for_noise(count, unit):
    arms, each = (point(0, count), point(5 * unit, count)), stats.t(count - 1, scale=5 / count**0.5)
    wins = integrate.quad(lambda at: each.pdf(at) * each.cdf(at - 5), -np.inf, np.inf)[0]
    assert column("probability_best", *arms) == pytest.approx([wins, 1 - wins], abs=5e-5)
    assert column("estimate", *arms) == [arm.summary()["estimates"]["mean"] for arm in arms]
    assert "no spread" in compare(named(arms))["notes"][0]


def arm_of(values, kind="gaussian", **options):
    return Estimator(kind, **options).update_many(values)


def draws(mean, sd, count):
    """With exactly this mean and sd."""
    return mean + sd * stats.zscore(np.random.default_rng(count).normal(size=count), ddof=1)


def mean_of(mean, sd, count):
    return stats.t(count - 1, mean, sd / count**0.5)


def first_wins(first, second):
    return integrate.quad(lambda at: first.pdf(at) * second.cdf(at), *first.interval(1 - 1e-9))[0]


def stood_in(*arms, **options):
    return [note.partition(":")[0] for note in compare(named(arms), **options)["notes"] if "best rival" in note]


@pytest.mark.parametrize(("sign", "best"), [(1, "highest"), (-1, "lowest")])
@pytest.mark.parametrize("rival_sd", [0, 0.1, 5])
@pytest.mark.parametrize("hopeless_sd", [0, 300])
def test_a_hopeless_arm_does_not_decide_between_the_leaders(sign, best, rival_sd, hopeless_sd):
    arms = [arm_of(sign * draws(*each, 50)) for each in ((10, 0), (9, rival_sd), (-1000, hopeless_sd))]
    wins = first_wins(mean_of(10, max(rival_sd, 1), 50), mean_of(9, rival_sd or 1, 50))
    assert column("probability_best", *arms, best=best)[0] == pytest.approx(wins, abs=2e-3)


@pytest.mark.parametrize("young", [[0, 50], [10, 50], [50, 50]])
def test_a_young_arm_does_not_revive_a_beaten_one(young):
    assert column("probability_best", point(0, 1000), arm_of(draws(1, 1, 1000)), arm_of(young))[0] < 1e-9


@pytest.mark.parametrize("offset", [0, 1.7e12])
def test_arms_that_vary_keep_their_own_spread_at_any_offset(offset):
    arms = arm_of(offset + draws(0.2, 1, 1000)), arm_of(offset + draws(0, 15, 10_000))
    wins = first_wins(mean_of(0.2, 1, 1000), mean_of(0, 15, 10_000))
    assert column("probability_best", *arms)[0] == pytest.approx(wins, abs=1e-3)
    assert not stood_in(*arms)


def test_a_huge_arm_does_not_tie_small_ones():
    arms = [arm_of(draws(*each, 100)) for each in ((1, 1), (1.2, 1), (1e13, 1e10))]
    wins = first_wins(mean_of(-1, 1, 100), mean_of(-1.2, 1, 100))
    assert column("probability_best", *arms, best="lowest")[0] == pytest.approx(wins, abs=1e-3)


@pytest.mark.parametrize("options", [{"x": [2]}, {"of": "coefficients[1]"}, {"of": "noise_sd"}])
@pytest.mark.parametrize("count", [12, 10_000])
def test_only_an_exact_fit_ties_a_regression(options, count):
    x, noise = np.arange(count) % 6, draws(0, 1, count)
    lines = 0.1 * x - 0.2, 1e9 + 0.1 * x, noise, 1.7e12 + noise, 1e15 + 1e12 * noise
    arms = [Estimator("linear_regression").update_many(line, x=x) for line in lines]
    arms.append(Estimator("linear_regression", prior={"shape": 1, "rate": 1}).update_many(lines[0], x=x))
    assert stood_in(*arms, **options) == ["arm0", "arm1"]


def test_values_apart_by_rounding_alone_are_tied():
    assert stood_in(arm_of([0.3, 0.1 + 0.2] * 5), arm_of(draws(1, 1, 10))) == ["arm0"]


def test_robust_fits_that_collapse_are_not_said_to_have_constant_data():
    low, high = (arm_of([0] * 90 + [amount] * 10, "student_t") for amount in (50, 70))
    found = compare(named([low, high]))
    assert [arm["probability_best"] for arm in found["arms"]] == pytest.approx([0.5, 0.5])
    assert found["notes"][0].startswith("expected_loss: the estimates are equal")
    assert not stood_in(low, high)
    found = compare(named([low, arm_of([1] * 90 + [70] * 10, "student_t")]))
    assert found["arms"][1]["probability_best"] > 0.999
    assert found["notes"][0].startswith("arm0: its estimate has no spread")


@pytest.mark.parametrize(("rate", "chance", "loss"), [(3.1, 0.5, 0), (4, 0, 1)])
def test_medians_of_counts_that_are_certain_stay_so(rate, chance, loss):
    rng, options = np.random.default_rng(0), {"of": "quantiles[0]"}
    arms = [arm_of(rng.poisson(each, 5000), "quantiles", params={"probabilities": [0.5]}) for each in (3, rate)]
    assert column("probability_best", *arms, **options)[0] == pytest.approx(chance, abs=1e-4)
    assert column("expected_loss", *arms, **options) == pytest.approx([loss, 0], abs=1e-4)
    assert not stood_in(*arms, **options)


def test_arms_that_really_are_constant_are_told_apart_in_time():
    arms = point(2, 10**5), point(5, 10**5)
    assert column("expected_loss", *arms, best="lowest") == pytest.approx([0, 3], abs=1e-9)
    assert lift(*arms) == pytest.approx([1.5] * 3, abs=0.03)
    assert set(choose(named(arms), count=1000)["choices"]) == {"arm1"}


def test_arms_tied_at_one_value_have_no_known_loss():
    assert column("probability_best", point(0), point(0)) == pytest.approx([0.5, 0.5])
    assert column("expected_loss", point(0), point(0)) == [None, None]


@pytest.mark.usefixtures("_seeded")
@pytest.mark.parametrize(
    ("kind", "values", "options"),
    [
        *[(kind, [0] * 6, {}) for kind in ("gaussian", "mean", "student_t")],
        ("gaussian", [0] * 6, {"of": "variance"}),
        ("gaussian", [0] * 6, {"of": "predictive"}),
        ("student_t", [0] * 9 + [1], {}),
        ("quantiles", [0] * 6, {"of": "quantiles[0]"}),
        ("multivariate_gaussian", [[0, 1]] * 6, {"of": "mean[0]"}),
        ("linear_regression", [0] * 6, {"x": [2]}),
        ("linear_regression", 0.1 * np.arange(6) - 0.2, {"x": [2]}),
        ("linear_regression", -0.1 * np.arange(6), {"of": "coefficients[1]"}),
        ("linear_regression", 0.1 * np.arange(6) - 0.2, {"of": "noise_sd"}),
    ],
)
def test_an_arm_without_spread_is_neither_dropped_nor_favoured(kind, values, options):
    rewards = np.random.default_rng(0).normal(1, 1, (60, *np.shape(values)[1:]))
    arms = [
        Estimator(kind).update_many(each, **({"x": np.arange(len(each)) % 6} if "regression" in kind else {}))
        for each in (values, rewards)
    ]
    chance = column("probability_best", *arms, **options)[0]
    assert 0.005 < chance < 0.5
    assert choose(named(arms), count=40_000, **options)["choices"].count("arm0") / 40_000 == pytest.approx(
        chance, abs=0.01
    )


@pytest.mark.usefixtures("_seeded")
def test_a_bandit_whose_rewards_are_mostly_zero_finds_the_best_arm():
    rng, rates = np.random.default_rng(0), {"never": 0.0, "fair": 0.05, "best": 0.15}
    for _ in range(20):
        arms = {name: point(0) for name in rates}
        for _ in range(200):
            choices = choose(arms, count=20)["choices"]
            for name in sorted(set(choices)):
                count = choices.count(name)
                arms[name].update_many((rng.random(count) < rates[name]) * rng.uniform(20, 60, count))
        assert choose(arms, count=1000)["choices"].count("best") > 900


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
@pytest.mark.parametrize("baseline", range(4))
def test_lifts_of_smooth_arms_of_very_unequal_widths(level, baseline):
    shapes, means = np.array([30, 2e3, 5e6, 1e12]), np.array([1, 40, 1.001, 1e-3])
    arms = [gamma(*each) for each in zip(shapes, shapes / means, strict=True)]
    for arm, found in enumerate(column("lift", *arms, level=level, baseline=f"arm{baseline}")):
        ratios = (1 + np.array([found["lower"], found["value"], found["upper"]])) * means[baseline] / means[arm]
        chances = stats.f(2 * shapes[arm], 2 * shapes[baseline]).cdf(ratios)
        assert arm == baseline or chances == pytest.approx([(1 - level) / 2, 0.5, (1 + level) / 2], abs=5e-5)


def test_lift_of_two_uniforms():
    assert lift(beta(1, 1), beta(1, 1)) == pytest.approx([0.05 - 1, 0, 20 - 1], rel=1e-3, abs=2e-4)


@pytest.mark.parametrize(("mean", "sd"), [(11, 0.1), (11, 9), (-4, 0.1), (0, 1)])
@pytest.mark.parametrize("base", [10, -10])
def test_lift_of_gaussians_of_either_sign(mean, sd, base):
    ratios = 1 + np.sign(base) * lift(normal(base, 1), normal(mean, sd), level=0.9)
    scores = (ratios * base - mean) / np.hypot(ratios, sd)
    assert stats.norm.cdf(scores) == pytest.approx([0.05, 0.5, 0.95], abs=5e-5)


def test_no_lift_over_a_baseline_that_may_be_zero():
    arms = named([normal(1, 1), normal(5, 1)])
    assert compare(arms)["arms"][1]["lift"] == {"value": None, "lower": None, "upper": None}
    assert "holds 0" in compare(arms)["notes"][0]
    assert compare(arms, baseline="arm1")["arms"][0]["lift"]["value"] == pytest.approx(-0.8, abs=1e-4)


def test_each_arm_carries_the_estimate_of_its_summary():
    arms = [make("mean").update_many(**stream("mean", 9, seed)) for seed in range(2)]
    assert column("estimate", *arms, of="variance") == [arm.summary()["estimates"]["variance"] for arm in arms]


def test_an_arm_without_a_posterior():
    arms = named([gamma(3, 1), Estimator("poisson"), gamma(4, 1), Estimator("poisson")])
    found = compare(arms)
    assert {arm["probability_best"] for arm in found["arms"]} == {None}
    assert found["notes"][0].startswith("arm1: needs")
    assert found["arms"][2]["lift"]["value"] > 0
    assert sorted(choose(arms, count=4)["choices"]) == ["arm1", "arm1", "arm3", "arm3"]


def test_arms_are_faded_to_the_newest_time():
    old, new = (Estimator("bernoulli", half_life={"seconds": 10}) for _ in range(2))
    old.update(8, trials=16, time=0)
    new.update(1, trials=4, time=20)
    assert column("expected_loss", old, new) == column("expected_loss", beta(3, 3), beta(2, 4))


@pytest.mark.parametrize("decide", [compare, choose])
@pytest.mark.parametrize(
    ("arms", "options", "reason"),
    [
        ([], {}, "at least"),
        ([beta(1, 1), gamma(1, 1)], {}, "arms of one kind"),
        ([beta(1, 1)] * 2, {"best": "most"}, "highest or lowest"),
        ([beta(1, 1)] * 2, {"of": "predictive"}, "is a count"),
        ([beta(1, 1)] * 2, {"x": [1]}, "not a regression"),
        ([make("robbins_monro")] * 2, {}, "no distribution"),
        ([make("categorical").update("a")] * 2, {}, r"such as probabilities\[a\]"),
    ],
)
def test_refusals(decide, arms, options, reason):
    with pytest.raises(Unanswerable, match=reason):
        decide(named(arms), **options)


def test_limits():
    with pytest.raises(TooMuchWork):
        compare(named([beta(1, 1)] * 101))
    with pytest.raises(TooMuchWork):
        choose(named([beta(1, 1)]), count=10**9)


@pytest.mark.usefixtures("_seeded")
@pytest.mark.parametrize("best", ["highest", "lowest"])
@pytest.mark.parametrize("arms", [[beta(3, 5), beta(40, 50), beta(1, 1)], [point(1), point(1), student(2, 0.5, 1)]])
def test_arms_are_chosen_as_often_as_they_are_best(arms, best):
    choices = choose(named(arms), best=best, count=40_000)["choices"]
    shares = [choices.count(name) / 40_000 for name in named(arms)]
    assert shares == pytest.approx(column("probability_best", *arms, best=best), abs=0.01)


def hundred_choices():
    return choose(named([beta(1, 1)] * 2), count=100)["choices"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_does_not_repeat_its_parent():
    first, context = hundred_choices(), multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    worker = context.Process(target=lambda: queue.put(hundred_choices()))
    worker.start()
    worker.join()
    assert worker.exitcode == 0
    assert all(one != other for one, other in pairwise([first, hundred_choices(), queue.get()]))


@pytest.mark.usefixtures("_seeded")
def test_regressions_are_compared_at_x():
    x, rng = np.linspace(0, 10, 20), np.random.default_rng(0)
    arms = named(
        Estimator("linear_regression").update_many(slope * (x - 5) + rng.normal(size=20), x=x) for slope in (1, -1)
    )
    assert [set(choose(arms, x=[at], count=50)["choices"]) for at in (9, 1)] == [{"arm0"}, {"arm1"}]
    share = choose(arms, x=[5], count=40_000)["choices"].count("arm0") / 40_000
    assert column("probability_best", *arms.values(), x=[5])[0] == pytest.approx(share, abs=0.01)


def test_an_entry_without_a_distribution_counts_as_no_posterior():
    thin, fed = (Estimator("gaussian_classifier").update_many(list("abab")[:n], x=[1, 5, 2, 7][:n]) for n in (2, 4))
    assert column("probability_best", fed, thin, of="means[a][0]") == [None, None]
    assert set(choose(named([fed, thin]), of="means[a][0]", count=9)["choices"]) == {"arm1"}


def test_angles_have_no_best():
    with pytest.raises(Unanswerable, match="angle"):
        compare(named([make("von_mises").update_many(**stream("von_mises", 20))] * 2))


def test_repeated_values_tie_within_a_distribution():
    arms = [Estimator("quantiles").update_many(values) for values in ([1] * 30 + [2] * 10, [1] * 10 + [2] * 30)]
    ones = [arm.predict(1)["cdf"] for arm in arms]
    wins = (1 + ones[1] - ones[0]) / 2
    assert column("probability_best", *arms, of="predictive")[0] == pytest.approx(wins, abs=1e-4)
