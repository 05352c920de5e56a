"""Extreme but legal input gives JSON or an `EstimatorError`: no other exception, and no warning."""

import json
import random
from contextlib import suppress

import pytest

from estimators import Estimator, EstimatorError, TooMuchWork, choose, compare

SIZES = [5e-324, 1e-300, 1e-150, 1e-18, 1e-3, 0.5, 1, 1, 2, 3, 1000, 1e6, 1e9, 2.0**53, 1e18, 1e150, 1e300]
NAMES = ["mean", "bernoulli", "categorical", "gaussian", "gaussian_mean", "gaussian_precision", "poisson"]
NAMES += ["exponential", "robbins_monro", "robbins_monro_ml"]
COUNTS = [0, 0, 1, 1, 2, 999, 5000, 1e9, 2.0**53]


class Dice(random.Random):
    def size(self, most=1e300):
        return self.choice([size for size in SIZES if size <= most])

    def real(self):
        return self.choice([-1, 0, 1, 1]) * self.size(1e150)

    def specification(self, name):
        size, real = self.size, self.real
        gamma, schedule = {"shape": size(), "rate": size()}, {"gain": size(), "offset": size()}
        prior, params = {
            "mean": ({}, {}),
            "bernoulli": ({"alpha": size(), "beta": size()}, {}),
            "categorical": ({"alpha": size()}, self.choice([{}, {"categories": ["a", "b"]}, {"categories": ["a"]}])),
            "gaussian": ({"mean": real(), "strength": size(), **gamma}, {}),
            "gaussian_mean": ({"mean": real(), "variance": size()}, {"noise_variance": size()}),
            "gaussian_precision": (gamma, {"known_mean": real()}),
            "poisson": (gamma, {}),
            "exponential": (gamma, {}),
            "robbins_monro": ({}, {"start": real(), "target": real(), "average": self.random() < 0.5, **schedule}),
            "robbins_monro_ml": (
                {},
                {"family": self.choice(["gaussian", "bernoulli", "poisson", "exponential"]), **schedule},
            ),
        }[name]
        fades = [] if name.startswith("robbins") else [{"seconds": size()}, {"observations": size()}]
        return {"prior": self.choice([{}, prior]), "params": params, "half_life": self.choice([None, None, *fades])}

    def row(self, name, vector):
        hits, trials = sorted(self.choices(COUNTS, k=2))
        special = {
            "bernoulli": {"value": hits, "trials": trials},
            "poisson": {"value": trials, "exposure": self.size(1e150)},
            "categorical": {"value": self.choice(["a", "b", {"a": hits, "b": trials}])},
            "exponential": {"value": abs(self.real())},
        }
        return special.get(name, {"value": [self.real(), self.real()] if vector else self.real()})


def calls(dice, name, estimator, other):
    vector = name == "mean" and dice.random() < 0.4
    for target in (other, estimator, estimator):
        rows = [dice.row(name, vector) | {"time": dice.size(1e9)} for _ in range(dice.choice([1, 2, 24]))]
        if not name.startswith("robbins"):
            rows = [row | {"weight": dice.choice([0, 1, 1, dice.size(1e18)])} for row in rows]
        columns = {field: [row[field] for row in rows] for field in rows[0]}
        feed = dice.choice([target.update_many, target.update_many, target.score_and_update])
        yield lambda feed=feed, columns=columns: feed(columns.pop("value"), **columns) and None
        yield lambda target=target: target.summary(dice.choice([1e-300, 0.95, 0.95, 1 - 1e-16]))
    question = dice.row(name, vector)
    yield lambda: estimator.predict(**question, quantiles=dice.choice([None, [1e-300, 0.5, 1 - 1e-16]]))
    del question["value"]
    of = dice.choice([*estimator.summary()["estimates"], "predictive"])
    given = question if of == "predictive" else {}
    entry = of + ("[0]" if vector else "[a]" if of == "probabilities" else "")
    yield lambda: estimator.probability(entry, above=dice.real(), **given)
    yield lambda: estimator.curve(entry, points=20, **given)
    yield lambda: estimator.sample(of, count=3, seed=0, **given)
    yield lambda: compare({"a": estimator, "b": other}, of=entry, best=dice.choice(["highest", "lowest"]))
    yield lambda: choose({"a": estimator, "b": other}, of=entry)
    yield lambda: estimator.update(
        **rows[0] | {"value": dice.choice([None, rows[-1]["value"]])}, replaces=rows[0]["value"]
    ).summary()
    yield lambda: estimator.merge(other).summary()


def exercise(name, seed):
    dice = Dice(seed)
    specification = dice.specification(name)
    estimator, other = Estimator(name, **specification), Estimator(name, **specification)
    for call in calls(dice, name, estimator, other):
        with suppress(EstimatorError):
            json.dumps(call(), allow_nan=False)
    assert Estimator.restore(json.loads(json.dumps(estimator.export()))).summary() == estimator.summary()


@pytest.mark.parametrize("name", NAMES)
def test_nothing_breaks(name):
    for seed in range(60):
        exercise(name, seed)


def test_work_on_counts_is_refused_before_it_takes_minutes():
    coin = Estimator("bernoulli")
    with pytest.raises(TooMuchWork, match="score"):
        coin.score_and_update([500] * 4_000_000, trials=1000)
    with pytest.raises(TooMuchWork, match="quantiles of counts"):
        coin.predict_many([{"quantiles": [0.5] * (1000 - k)} for k in range(30)])
    assert coin.n == 0
