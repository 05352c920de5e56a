"""`decision`, `difference`, `probability_better` and `split`, and which entries `compare` pairs."""

import re

import numpy as np
import pytest
from scipy import special, stats

from benchmarks import decisions as simulate
from estimators import Estimator, Unanswerable, choose, compare
from estimators.queries.comparison import sequential


def named(*arms):
    return dict(zip("abcdefghij", arms, strict=False))


def totals(hits, trials, **specification):
    return Estimator("bernoulli", **specification).update(hits, trials=trials)


def fed(values, kind="gaussian", x=None, **specification):
    return Estimator(kind, **specification).update_many(values, **({} if x is None else {"x": x}))


def decision(*arms, **question):
    return compare(named(*arms), **question)["decision"]


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


@pytest.mark.parametrize(("polls", "per_day", "arms"), [(60, 1, 2), (30, 1, 10), (120, 24, 2)])
def test_equal_arms_rarely_get_a_winner(polls, per_day, arms):
    shares = simulate.false_winners(np.random.default_rng(0), 200, polls, per_day, arms)
    assert max(shares.values()) <= 0.05


def test_a_lift_from_ten_to_twelve_percent_is_found_by_day_18():
    days, winners = simulate.conversions(np.random.default_rng(0), (400, 80, 2), [0.1, 0.12], 400).outcomes()
    assert np.median(days) <= 18
    assert (winners == 1).mean() > 0.99


def replayed(kind, simulated, experiment, polls):
    def arm(index):
        if kind == "mean":
            trials, cells, amounts = simulated.rows
            at = np.unravel_index(cells, trials.shape)
            sales = amounts[(at[0] == experiment) & (at[1] < polls) & (at[2] == index)]
            return fed(np.append(sales, np.zeros(trials[experiment, :polls, index].sum() - len(sales))), kind)
        values, sizes = (each[experiment, :polls, index] for each in simulated.rows)
        return Estimator(kind).update_many(values, **{"trials" if kind == "bernoulli" else "exposure": sizes})

    return decision(*map(arm, range(simulated.numbers.shape[-1])))["winner"]


@pytest.mark.parametrize(
    ("kind", "draw", "settings"),
    [
        ("bernoulli", simulate.conversions, ([0.1, 0.1, 0.15], 400)),
        ("poisson", simulate.counts, ([40, 50, 90], 5)),
        ("mean", simulate.revenue, ([0.01, 0.02, 0.05], 300, 1.0)),
    ],
)
def test_compare_decides_as_the_simulation_does(kind, draw, settings):
    simulated = draw(np.random.default_rng(0), (8, 80, 3), *settings)
    for experiment, (poll, winner) in enumerate(zip(*simulated.outcomes(), strict=True)):
        assert replayed(kind, simulated, experiment, int(poll)) == "abc"[winner]
        assert poll == 1 or replayed(kind, simulated, experiment, int(poll) - 1) is None


@pytest.mark.parametrize(
    ("hits", "trials"),
    [((100, 150), (1000, 1000)), ((3, 900), (200, 9000)), ((0, 14), (5000, 5000)), ((48, 30), (50, 50))],
)
@pytest.mark.parametrize("counts", ["binomial", "poisson"])
def test_the_exact_e_value_is_the_least_over_all_common_rates(hits, trials, counts):
    rates, sure = special.expit(np.linspace(-9, 5, 20_001)), sequential._CHANGES**-2
    logs = sequential._CHANGE_WEIGHTS
    for count, size in zip(hits, trials, strict=True):
        if counts == "poisson":
            logs = logs + stats.nbinom.logpmf(count, sure, sure / (sure + rates * size))
            logs = logs - stats.poisson.logpmf(count, rates * size)
        else:
            logs = logs + stats.betabinom.logpmf(count, size, sure / (1 - rates), sure / rates)
            logs = logs - stats.binom.logpmf(count, size, rates)
    sizes = np.array(trials, float)[:, None]
    found = sequential.Pairs(np.array(hits)[:, None] / sizes, sizes, sizes, sizes, counts).log_exact()[0]
    assert -0.05 < found - special.logsumexp(logs, axis=0).min() <= 0


def test_the_reason_says_what_is_ruled_out():
    found = decision(totals(1000, 10_000), totals(1020, 10_000))
    low, high = map(float, re.findall(r"[+-][\d.]+(?=%)", found["reason"]))
    plain = compare(named(totals(1000, 10_000), totals(1020, 10_000)))["arms"][1]["lift"]
    assert found["winner"] is None
    assert -15 < low < 100 * plain["lower"] < 100 * plain["upper"] < high < 20
    assert decision(totals(1000, 10_000), totals(1200, 10_000))["winner"] == "b"
    assert decision(totals(1000, 10_000), totals(1200, 10_000), best="lowest")["winner"] == "a"
    assert decision(totals(1000, 10_000), totals(1200, 10_000), level=0.99999)["winner"] is None
    assert "1 of its 2 rivals" in decision(totals(100, 10_000), totals(1200, 10_000), totals(1201, 10_000))["reason"]


@pytest.mark.parametrize(
    ("arms", "question", "reason"),
    [
        ((totals(1, 1000), Estimator("bernoulli")), {}, "b has no data"),
        ((totals(100, 1000), totals(500, 1000, half_life={"seconds": 60})), {}, "half-life"),
        ((totals(100, 1000, window={"seconds": 60}), totals(500, 1000)), {}, "window"),
        ((totals(100, 1000), totals(400, 800)), {"split": [1, 1]}, "planned split"),
        ((fed([100], "poisson"), fed([900], "poisson")), {}, "how bursty"),
        ((fed([0] * 900 + [9] * 5), fed(5 + noise(900))), {}, "a has fewer than 20 values"),
        ((fed(noise(900)), fed([*(50 + noise(900)), 200])), {}, "b has one value"),
        ((fed(noise(900)), fed(9 * noise(900))), {"of": "variance"}, "any shape"),
        ((fed(noise(900)), fed(9 + noise(900))), {"of": "predictive"}, "single row"),
        ((fed(noise(99), "quantiles"), fed(9 + noise(99), "quantiles")), {"of": "quantiles[p=0.99]"}, "too few rows"),
    ],
)
def test_no_winner_without_the_guarantee(arms, question, reason):
    found = decision(*arms, **question)
    assert found["winner"] is None
    assert reason in found["reason"]


def test_a_dominant_value_that_is_taken_back_no_longer_blocks():
    glitched = fed([*(1 + noise(900)), 9999]).update(None, replaces=9999)
    assert decision(fed(noise(900)), glitched)["winner"] == "b"


@pytest.mark.parametrize(
    ("kind", "question"),
    [
        ("exponential", {"of": "mean"}),
        ("exponential", {"best": "lowest"}),
        ("student_t", {}),
        ("quantiles", {"of": "quantiles[p=0.7]"}),
        ("linear_regression", {"x": [0]}),
    ],
)
def test_other_kinds_are_decided_too(kind, question):
    waits, x = np.random.default_rng(0).exponential(size=(3, 600)), noise(600) if "x" in question else None
    assert decision(fed(waits[0], kind, x), fed(waits[1], kind, x), **question)["winner"] is None
    assert decision(fed(waits[0], kind, x), fed(1.6 * waits[2], kind, x), **question)["winner"] == "b"


def test_notes_name_an_empty_arm_a_sample_and_uneven_sizes():
    notes = compare(named(totals(1, 1000), Estimator("bernoulli")))["notes"]
    assert "b: has no data" in notes[0]
    assert "give `split`" in notes[1]
    arms = (fed(noise(300, seed), "student_t", params={"capacity": 50}) for seed in range(2))
    assert any("a: a random sample" in note for note in compare(named(*arms))["notes"])


def test_the_split_is_pearsons_test():
    found = compare(named(totals(5, 1000), totals(5, 2100), totals(5, 950)), split=[1, 2, 1])["split"]
    assert found == {
        "p_value": pytest.approx(stats.chisquare([1000, 2100, 950], [1012.5, 2025, 1012.5]).pvalue),
        "ok": True,
    }
    assert compare(named(fed(noise(100)), fed(noise(200))), split=[1, 1])["split"]["ok"] is False
    for split in ([1], [1, 0], [1, np.nan], [1, "1"]):
        with pytest.raises(Unanswerable, match="split"):
            compare(named(totals(1, 9), totals(1, 9)), split=split)


@pytest.mark.parametrize("sizes", [(1000, 10_000, 1100, 10_000), (0, 3, 2, 2), (1, 2000, 40, 50), (30, 40, 5000, 9000)])
@pytest.mark.parametrize(("best", "sign"), [("highest", 1), ("lowest", -1)])
def test_difference_and_probability_better_against_an_integral(sizes, best, sign):
    old, new = (stats.beta(hits + 1, trials - hits + 1) for hits, trials in (sizes[:2], sizes[2:]))
    nodes = old.ppf((np.arange(20_000) + 0.5) / 20_000)
    base, arm = compare(named(totals(*sizes[:2]), totals(*sizes[2:])), margin=0.005, best=best)["arms"]
    gap = arm["difference"]
    assert gap["value"] == pytest.approx(new.mean() - old.mean())
    assert [new.cdf(nodes + gap[end]).mean() for end in ("lower", "upper")] == pytest.approx([0.025, 0.975], abs=1e-4)
    below = new.cdf(nodes + sign * 0.005).mean()
    assert arm["probability_better"] == pytest.approx(1 - below if sign > 0 else below, abs=1e-4)
    assert (base["difference"], base["probability_better"]) == ({"value": 0, "lower": 0, "upper": 0}, None)


def test_lift_over_a_negative_baseline_has_the_sign_of_the_difference():
    old, new = fed([-10.1, -9.9, -10.2, -9.8]), fed([-5.1, -4.9, -5.2, -4.8])
    lift = compare(named(old, new))["arms"][1]["lift"]
    assert lift["lower"] < lift["value"] == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("level", [1.0, -1.7e18])
@pytest.mark.parametrize(("sd", "gap"), [(10, 0.7), (100, 9), (100, 1000)])
def test_arms_apart_by_a_few_ulps(level, sd, gap):
    steps = np.round([2000 + sd * noise(1000), 2000 + gap + sd * noise(1000, 1)])
    for kind, of in (("gaussian", None), ("quantiles", "quantiles[0]")):
        near, far = (
            named(*(fed(each, kind) for each in rows)) for rows in (level + np.spacing(abs(level)) * steps, steps)
        )
        chances = [compare(arms, of=of)["arms"][1]["probability_best"] for arms in (near, far)]
        assert chances[0] == pytest.approx(chances[1], abs=1e-3)


def regression(names, slopes, **params):
    x = noise((200, len(names)))
    return fed(x @ slopes + noise(200, 1), "linear_regression", x, params={"features": names, **params})


def two_modes(shift):
    modes = np.repeat([[-shift, 0], [shift, 50]], 100, axis=0)
    return fed(modes + noise((200, 2)), "gaussian_mixture", params={"components": 2})


def classifier(names):
    return fed(["u", "v"] * 20, "gaussian_classifier", noise((40, 2)), params={"features": names})


@pytest.mark.parametrize("decide", [compare, choose])
@pytest.mark.parametrize(
    ("arms", "question", "reason"),
    [
        (
            [fed(noise(99), "quantiles", params={"probabilities": [each]}) for each in (0.5, 0.95)],
            {"of": "quantiles[0]"},
            r"as in quantiles\[p=0.5\]",
        ),
        ([regression(["u", "v"], [1, 2]), regression(["v", "u"], [1, 2])], {"of": "coefficients[1]"}, r"s\[u\]"),
        ([regression(["u", "v"], [1, 2]), regression(["v", "u"], [1, 2])], {"x": [1, 0]}, "by name"),
        ([regression(["u"], [1]), regression(["u"], [1], intercept=False)], {"of": "coefficients[0]"}, "intercept"),
        ([classifier(["p", "q"]), classifier(["q", "p"])], {"of": "means[u][0]"}, r"means\[u\]\[p\]"),
        (
            [fed([1], "histogram", params={"edges": [0, top, 9]}) for top in (2, 3)],
            {"of": "probabilities[0]"},
            "0 to 3",
        ),
        ([fed(noise((9, size)), "mean") for size in (2, 3)], {"of": "mean[1]"}, "lengths"),
        (
            [
                fed(noise(60), "gaussian_mixture", params={"components": 1}),
                fed(noise((60, 2)), "gaussian_mixture", params={"components": 1}),
            ],
            {"of": "weights[0]"},
            "lengths",
        ),
        ([two_modes(0.5), two_modes(-0.5)], {"of": "means[0][1]"}, "different orders"),
    ],
)
def test_entries_that_mean_different_things_are_refused(decide, arms, question, reason):
    with pytest.raises(Unanswerable, match=reason):
        decide(named(*arms), **question)


def test_entries_are_paired_by_their_names():
    arms = named(regression(["u", "v"], [1, 9]), regression(["v", "u"], [0, 2]))
    for question in ({"of": "coefficients[u]"}, {"x": {"u": 1, "v": 0}}):
        assert compare(arms, **question)["arms"][1]["difference"]["value"] == pytest.approx(1, abs=0.2)
    values = np.arange(1.0, 1001)
    arms = named(fed(values, "quantiles"), fed(0.8 * values, "quantiles", params={"probabilities": [0.95]}))
    found = compare(arms, of="quantiles[p=0.25]")["arms"]
    assert [arm["estimate"]["value"] for arm in found] == pytest.approx(
        np.quantile(values, 0.25, method="hazen") * np.array([1, 0.8])
    )
    assert compare(named(two_modes(0.5), two_modes(3)), of="means[1][0]")["arms"][1]["probability_best"] > 0.99
    for of in ("quantiles[p=1]", "quantiles[p=x]", "quantiles[p=0.5"):
        with pytest.raises(Unanswerable, match="probability"):
            compare(arms, of=of)


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("poisson", [[2] * 5, [3] * 5]),
        ("mean", [[2.0] * 30, [3.0] * 30, [3.0] * 30]),
        ("mean", [[1e-160] * 30, [1.0, 2.0] * 15]),
    ],
)
def test_arms_without_spread_get_a_reason_in_finite_numbers(kind, rows):
    arms = {f"arm{index}": Estimator(kind).update_many(values) for index, values in enumerate(rows)}
    reason = compare(arms)["decision"]["reason"]
    assert "arm1" in reason
    assert not {"nan", "inf"} & set(re.findall("[a-z]+", reason))
