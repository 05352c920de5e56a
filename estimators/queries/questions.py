"""Questions about one quantity of one estimator: how probable a range is, its curve, and draws from it."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import default_rng

from estimators.distributions.base import Undefined
from estimators.distributions.labels import Categorical
from estimators.errors import TooMuchWork, Unanswerable
from estimators.estimate import Estimate
from estimators.model import AnyState, Model
from estimators.numeric import plain
from estimators.queries.prediction import MAX_NUMBERS
from estimators.queries.quantity import find
from estimators.randomness import fresh_generator

MAX_POINTS = 10_000
MAX_DRAWS = 100_000


def check_count(name: str, count: int, least: int, most: int) -> None:
    if not (type(count) is int or isinstance(count, Integral)) or count < least:
        raise Unanswerable(f"{name}: should be a whole number, at least {least}")
    if count > most:
        raise TooMuchWork(f"{name}: one call gives up to {most:,}")


@np.errstate(all="ignore")
def probability(
    model: Model,
    state: AnyState,
    *,
    of: str | None = None,
    above: float | None = None,
    below: float | None = None,
    **given: Any,
) -> dict[str, Any]:
    """The probability that the quantity lies strictly between the bounds: a count above 3 is 4 or more.

    For an angle it is the arc that runs upward from `above` to `below`, past the end of the period if need be.
    """
    if above is None and below is None:
        raise Unanswerable("give `above`, `below` or both")
    if any(bound is not None and not math.isfinite(bound) for bound in (above, below)):
        raise Unanswerable("`above` and `below` should be finite numbers; leave one out for no bound")
    quantity = find(model, state, of, given)
    distribution = quantity.ordered()
    if isinstance(distribution, Undefined):
        return {"probability": None, "notes": [f"{quantity.name}: {distribution.reason}"]}
    if above is not None and below is not None and above > below and not distribution.circular:
        raise Unanswerable(f"above: {above:g} is more than `below`, {below:g}, so nothing lies between them")
    found = plain(float(np.clip(distribution.between(above, below), 0.0, 1.0)))
    notes = [f"{quantity.name}: has no distribution with the data so far"] if found is None else []
    return {"probability": found, "notes": notes}


@np.errstate(all="ignore")
def curve(
    model: Model, state: AnyState, *, of: str | None = None, points: int = 200, **given: Any
) -> list[dict[str, Any]]:
    """Up to `points` places in rising order, with the density there: the mass of a count or label.

    Of more labels than `points`, the likeliest are kept. A point mass is one place, with no density.
    """
    check_count("points", points, 2, MAX_POINTS)
    quantity = find(model, state, of, given)
    source = quantity.source
    if isinstance(source, Categorical):
        return _bars(source.labels, source.probabilities, points)
    if isinstance(source, Estimate) and source.labels is not None and not quantity.index and len(quantity.shape) == 1:
        shares = source.distribution.moments()[0] if source.value is None and source.distribution else source.value
        return _bars(source.labels, shares, points)
    distribution = quantity.distribution()
    if isinstance(distribution, Undefined):
        return []
    places = distribution.places(points)
    places = np.unique(places[np.isfinite(places)])
    densities = plain(np.exp(distribution.log_density(places)))
    spelt = _whole(places) if distribution.discrete else places.tolist()
    return [{"x": x, "density": density} for x, density in zip(spelt, densities, strict=True)]


def _bars(labels: Any, shares: Any, points: int) -> list[dict[str, Any]]:
    kept = np.sort(np.argsort(-shares, kind="stable")[:points])
    return [{"x": labels[index], "density": plain(shares[index])} for index in kept.tolist()]


def _whole(counts: Any) -> list[Any]:
    """Counts as integers. Beyond 2^53 a count is known only roughly, and stays a float."""
    return [int(count) if count is not None and count <= 2**53 else count for count in plain(counts)]


@np.errstate(all="ignore")
def sample(
    model: Model, state: AnyState, *, of: str | None = None, count: int = 1, seed: int | None = None, **given: Any
) -> dict[str, Any]:
    """Draws of the quantity, each shaped like its `value`. A predicted label that has not been seen yet is None."""
    check_count("count", count, 1, MAX_DRAWS)
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise Unanswerable("seed: should be a whole number, at least 0")
    quantity = find(model, state, of, given)
    source = quantity.source
    if isinstance(source, Undefined):
        return {"samples": [], "notes": [f"{quantity.name}: {source.reason}"]}
    check_count("count", count, 1, max(MAX_NUMBERS // max(quantity.draw_size, 1), 1))
    draws = quantity.draw(fresh_generator() if seed is None else default_rng(seed), count)
    notes = []
    if quantity.is_drawn_apart:
        notes.append(f"{quantity.name}: each entry is drawn on its own, without its correlation with the others")
    if isinstance(draws, np.ndarray) and not np.isfinite(draws).all():
        notes.append(f"{quantity.name}: draws are null where they are undefined so far, or too large to write")
    samples = _whole(draws) if getattr(source, "discrete", False) else plain(draws)
    if isinstance(source, Estimate) and source.labels is not None and not quantity.index:
        samples = [dict(zip(source.labels, each, strict=True)) for each in samples]
    return {"samples": samples, "notes": notes}
