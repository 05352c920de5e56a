"""Which arm is best, and what choosing each would lose. `sign` is 1 where the highest is best, and −1 otherwise."""

import numpy as np
from scipy import special

from estimators.numeric import Array
from estimators.queries.comparison.table import SCORES, SMOOTH_REACH, STEP, Grids, SmoothGrids


def shared_places(grids: Grids, sign: int) -> Array:
    """Every arm's quantiles, from worst to best, so that no arm changes much from one place to the next.

    Each step is then halved, and one place is added beyond either end.
    """
    if isinstance(grids, SmoothGrids):
        places = np.sort(grids.places(32), axis=None)
        progress = _progress(grids, places, SMOOTH_REACH)
        steps = int(progress[-1] / STEP / 2) + 1
        places = np.interp(np.arange(steps + 1) / steps * progress[-1], progress, places)
    else:
        places = np.unique(grids.place(SCORES))
        # Where arms overlap their quantiles crowd, and one place is enough for each step of the arm that moves most.
        progress = _progress(grids, places, np.inf)
        crossed = np.diff(progress // STEP) > 0
        leaps = np.diff(progress) > STEP
        places = places[np.append(True, crossed) | np.append(leaps, True)]
    halved = np.empty(2 * len(places) + 1)
    halved[1::2], halved[2:-1:2] = places, (places[:-1] + places[1:]) / 2
    halved[0], halved[-1] = places[0] - 1 - abs(places[0]), places[-1] + 1 + abs(places[-1])
    return halved[::sign]


def _progress(grids: Grids, places: Array, reach: float) -> Array:
    """How far the arm that moves most has moved in each step, added up from 0 at the first place."""
    moved, progress = np.arcsinh(grids.score(places, grids.arms).clip(-reach, reach) / 3), np.zeros(len(places))
    progress[1:] = (moved[:, 1:] - moved[:, :-1]).max(axis=0).cumsum()
    return progress


def log_cdfs(grids: Grids, places: Array, sign: int) -> Array:
    """For each arm and place, the log of the probability that the arm is no better than that."""
    found: Array = special.log_ndtr(sign * grids.score(places, grids.arms))
    return found


def probabilities_best(logs: Array) -> Array:
    """The chance that the best value falls in each step is shared out by how much each arm's log cdf rises there.

    So the results sum to 1, and equal arms, tied point masses too, get equal shares.
    """
    rises = np.maximum(np.diff(logs), 0.0)
    total = rises.sum(axis=0)
    chances = np.exp(logs[:, 1:].sum(axis=0)) * -np.expm1(-total)
    found: Array = (rises * np.where(total > 0, chances / total, 0.0)).sum(axis=1)
    found /= found.sum()
    return found


def expected_losses(values: Array, logs: Array, means: Array, sign: int) -> Array:
    """The leader loses the integral of P(it is worse than x, and another is better); the rest also trail its mean."""
    leader = int((sign * means).argmax())
    overtaken = np.exp(logs[leader]) * -np.expm1(logs[:leader].sum(axis=0) + logs[leader + 1 :].sum(axis=0))

    def trapezoids(step: int) -> float:
        # The places beyond either end hold no mass.
        ends, heights = values[1:-1:step], overtaken[1:-1:step]
        areas = abs(ends[1:] - ends[:-1]) * (heights[:-1] + heights[1:]) / 2
        return float(areas[np.isfinite(areas)].sum())

    # Richardson's rule, over the steps and their halves.
    losses: Array = max((4 * trapezoids(1) - trapezoids(2)) / 3, 0.0) + abs(means - means[leader])
    return losses
