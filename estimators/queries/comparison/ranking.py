"""Which arm is best, and what choosing each would lose. `sign` is 1 where the highest is best, and −1 otherwise."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from estimators.numeric import Array
from estimators.queries.comparison.table import SCORES, SMOOTH_REACH, STEP, Grid


def shared_places(tables: Sequence[Grid], sign: int) -> Array:
    """Every arm's quantiles, from worst to best, so that no arm changes much from one place to the next."""
    if all(table.is_smooth for table in tables):
        places = np.sort([table.places[::32] for table in tables], axis=None)
        progress = np.append(0.0, _progress(tables, places, SMOOTH_REACH))
        places = np.interp(np.linspace(0, progress[-1], int(progress[-1] / STEP) + 2), progress, places)
    else:
        places = np.unique([table.place(SCORES) for table in tables])
        # Where arms overlap their quantiles crowd, and one place is enough for each step of the arm that moves most.
        progress = _progress(tables, places, np.inf)
        crossed = np.diff(progress // STEP, prepend=0.0) > 0
        leaps = np.diff(progress, prepend=0.0) > STEP
        places = places[np.append(True, crossed) | np.append(leaps, True)]
    margin = 1 + abs(places[[0, -1]])
    padded: Array = np.concatenate([places[:1] - margin[0], places, places[-1:] + margin[1]])
    return padded[::sign]


def _progress(tables: Sequence[Grid], places: Array, reach: float) -> Array:
    """How far the arm that moves most has moved in each step, added up."""
    scores = np.array([table.score(places) for table in tables]).clip(-reach, reach)
    progress: Array = np.diff(np.arcsinh(scores / 3)).max(axis=0).cumsum()
    return progress


def log_cdfs(tables: Sequence[Grid], places: Array, sign: int) -> Array:
    """For each arm and place, the log of the probability that the arm is no better than that."""
    found: Array = special.log_ndtr(sign * np.array([table.score(places) for table in tables]))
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


def expected_losses(tables: Sequence[Grid], places: Array, logs: Array, means: Array, sign: int) -> Array:
    """The leader loses the integral of P(it is worse than x, and another is better); the rest also trail its mean."""
    leader, axis = int((sign * means).argmax()), tables[0].axis

    def overtaken(logs: Array) -> Array:
        found: Array = np.exp(logs[leader]) * -np.expm1(logs[:leader].sum(axis=0) + logs[leader + 1 :].sum(axis=0))
        return found

    def trapezoids(places: Array, heights: Array) -> float:
        areas = abs(np.diff(axis.value(places))) * (heights[:-1] + heights[1:]) / 2
        return float(areas[np.isfinite(areas)].sum())

    # Richardson's rule, over the steps and their halves. The padding at either end holds no mass.
    places, heights = places[1:-1], overtaken(logs[:, 1:-1])
    middles = (places[:-1] + places[1:]) / 2
    halves = np.empty((2, 2 * len(places) - 1))
    halves[:, ::2], halves[:, 1::2] = (places, heights), (middles, overtaken(log_cdfs(tables, middles, sign)))
    losses: Array = max((4 * trapezoids(*halves) - trapezoids(places, heights)) / 3, 0.0) + abs(means - means[leader])
    return losses
