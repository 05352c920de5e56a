import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture

from estimators import Estimator

IRIS = load_iris().data


def fitted(values, components, **params):
    return Estimator("gaussian_mixture", params={"components": components, **params}).update_many(values)


def asked(estimator, values, field):
    return np.array([answer[field] for answer in estimator.predict_many([{"value": value} for value in values])])


def reference(values, components):
    model = GaussianMixture(components, n_init=3, tol=1e-10, reg_covar=0, max_iter=2000, random_state=0)
    return model.fit(values.reshape(len(values), -1))


@pytest.mark.parametrize(("values", "components"), [(IRIS, 3), (IRIS[:, 2], 2), (IRIS[:, :2], 1)])
@pytest.mark.parametrize("seed", range(3))
def test_iris_matches_scikit_learn_in_any_order(values, components, seed):
    expected, found = reference(values, components), fitted(np.random.default_rng(seed).permutation(values), components)
    order, rows = expected.means_[:, 0].argsort(), values.reshape(150, -1)
    assert asked(found, values, "log_density").mean() == pytest.approx(expected.score(rows), abs=1e-6)
    np.testing.assert_allclose(found["weights"], expected.weights_[order], atol=1e-3)
    np.testing.assert_allclose(np.ravel(found["means"]), expected.means_[order].ravel(), atol=1e-3)
    np.testing.assert_allclose(np.ravel(found["covariances"]), expected.covariances_[order].ravel(), atol=1e-3)
    np.testing.assert_allclose(
        asked(found, values, "responsibilities"), expected.predict_proba(rows)[:, order], atol=3e-3
    )
    assert np.shape(found["covariances"]) == (components, *values.shape[1:] * 2)


def test_a_long_sorted_stream_is_near_the_truth():
    rng = np.random.default_rng(0)
    weights, means, sds = np.array([0.5, 0.3, 0.2]), np.array([[0, 0], [4, 1], [1, 6]]), np.array([1, 0.7, 1.5])
    chosen = rng.choice(3, 200_000, p=weights)
    values = rng.normal(means[chosen], sds[chosen, None])
    found = fitted(values[values[:, 1].argsort()], 3)
    truth = np.log(stats.norm.pdf(values[:5000, None], means, sds[:, None]).prod(axis=-1) @ weights)
    assert asked(found, values[:5000], "log_density").mean() > truth.mean() - 0.01


def test_repeated_points_keep_a_finite_density():
    found = fitted([5.0] * 500 + [1000.0], 2)
    assert found["weights"] == pytest.approx([500 / 501, 1 / 501])
    assert np.isfinite(found.predict(6.0)["log_density"])
    assert any("collapsed" in note for note in found.summary()["notes"])


@pytest.mark.parametrize("outlier", [[], [1e9], [1e150]], ids=str)
def test_the_floor_spares_tight_clusters_far_apart(outlier):
    values = np.random.default_rng(0).normal([0, 1000], 1e-4, (200, 2))
    found = fitted(np.r_[outlier, values.ravel()], 2 + len(outlier))
    assert found["covariances"][:2] == pytest.approx(values.var(axis=0), rel=1e-3)
    assert found.predict(quantiles=[0.25])["quantiles"] == pytest.approx([0], abs=3e-5)


def test_too_few_different_values_are_no_fit():
    summary = fitted([0.0, 1.0] * 20, 3).summary()
    assert summary["estimates"]["means"]["value"] is None
    assert "3 different values" in summary["notes"][0]


@pytest.mark.parametrize("length", [(), (3,)], ids=str)
def test_tail_is_the_mass_of_lower_densities(length):
    rng = np.random.default_rng(0)
    # At 896 rows the predictions' fit has just been renewed, so it is the summary's.
    found = fitted(np.r_[rng.normal(0, 1, (596, *length)), rng.normal(3, 0.4, (300, *length))], 2)
    parts = list(map(stats.multivariate_normal, found["means"], found["covariances"]))

    def density(values):
        return sum(weight * part.pdf(values) for weight, part in zip(found["weights"], parts, strict=True))

    draws = np.concatenate([part.rvs(int(1e6 * w), rng) for w, part in zip(found["weights"], parts, strict=True)])
    levels = np.array([1e-4, 1e-3, 0.01, 0.1, 0.5, 0.9])
    places = draws[density(draws).argsort()[(levels * len(draws)).astype(int)]]
    np.testing.assert_array_less(abs(asked(found, places, "tail") - levels), np.minimum(0.3 * levels, 0.01))


def test_quantiles_invert_the_cdf():
    found, levels = fitted(IRIS[:, 2], 2), np.array([1e-12, 0.01, 1 / 3, 0.5, 0.999])
    places = np.array(found.predict(quantiles=levels)["quantiles"])
    ranks = stats.norm.cdf(places[:, None], found["means"], np.sqrt(found["covariances"])) @ found["weights"]
    np.testing.assert_allclose(ranks, levels, rtol=1e-9)


def test_a_missing_entry_is_filled_in_from_each_component():
    found = fitted(IRIS[:, 2:], 2)
    weights, means, covariances = (np.array(found[name]) for name in ("weights", "means", "covariances"))
    joint = weights * stats.norm.pdf(2.2, means[:, 0], np.sqrt(covariances[:, 0, 0]))
    slopes = covariances[:, 0, 1] / covariances[:, 0, 0]
    centres, sds = (
        means[:, 1] + slopes * (2.2 - means[:, 0]),
        np.sqrt(covariances[:, 1, 1] - slopes * covariances[:, 0, 1]),
    )
    answer, shares = found.predict([2.2, None]), joint / joint.sum()
    assert answer["density"] == pytest.approx(joint.sum())
    assert answer["responsibilities"] == pytest.approx(shares)
    assert answer["mean"] == pytest.approx([2.2, shares @ centres])
    assert (answer["upper"][0], stats.norm.cdf(answer["upper"][1], centres, sds) @ shares) == pytest.approx(
        (2.2, 0.975)
    )


@pytest.mark.parametrize(
    ("means", "count", "capacity"), [([0, 4], 600, 4096), ([[0, 0], [4, 3]], 4000, 400)], ids=["whole", "sampled"]
)
def test_intervals_cover(means, count, capacity):
    rng, means, covered = np.random.default_rng(0), np.array(means), {"weights": [], "means": []}
    for _ in range(250):
        estimates = fitted(rng.normal(means[rng.binomial(1, 0.35, count)]), 2, capacity=capacity).summary()["estimates"]
        for name, truth in (("weights", np.array([0.65, 0.35])), ("means", means)):
            covered[name].append((estimates[name]["lower"] < truth) & (truth < estimates[name]["upper"]))
    assert all(0.91 < np.mean(each) < 0.985 for each in covered.values())


def test_components_that_cannot_be_told_apart_have_no_interval():
    summary = fitted(np.random.default_rng(0).normal(size=3000), 2).summary()
    assert summary["estimates"]["means"]["lower"] is None
    assert any(note.startswith("means: has no interval") for note in summary["notes"])


@pytest.mark.parametrize("ties", [100, 300, 1900])
def test_a_spike_within_a_wider_mode_is_found(ties):
    found = fitted(np.r_[np.zeros(ties), np.random.default_rng(0).normal(size=100)], 2)
    assert max(found["weights"]) == pytest.approx(ties / (ties + 100), abs=0.01)
    assert max(found["covariances"]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("spread", [0.3, 0])
def test_a_mode_in_the_last_few_rows_is_found(spread):
    rng, place = np.random.default_rng(0), 30 if spread else 4
    found = fitted(np.r_[rng.normal([0, 8], 1, (256, 2)).ravel(), rng.normal(place, spread, 25)], 3)
    assert found["means"] == pytest.approx(sorted([0, 8, place]), abs=0.2)


def test_overlapping_components_reach_the_optimum():
    rng = np.random.default_rng(0)
    values = rng.normal(2.2 * rng.binomial(1, 0.4, 1500))
    best = reference(values, 2).score(values[:, None])
    assert asked(fitted(values, 2), values, "log_density").mean() == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("count", [167, 255, 703, 1500])
def test_predictions_match_scikit_learn_on_all_but_the_last_sixteenth(count):
    rng = np.random.default_rng(count)
    values = rng.normal(np.array([[0, 0], [4, 1], [1, 5]])[rng.choice(3, count, p=[0.5, 0.3, 0.2])])
    leading = values[: count & -(1 << count.bit_length() - 5)]
    found = asked(fitted(values, 3), leading, "log_density").mean()
    assert found == pytest.approx(reference(leading, 3).score(leading), abs=1e-4)


def test_a_new_mode_stops_being_a_surprise_within_a_sixteenth_more_rows():
    rng = np.random.default_rng(0)
    scores = fitted(rng.normal([0, 12], 1, (264, 2)).ravel(), 3).score_and_update(rng.normal(6, 0.3, 64))
    assert scores[0]["tail"] < 1e-4
    assert np.median([score["tail"] for score in scores[32:]]) > 0.05
