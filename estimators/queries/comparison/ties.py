"""Rewards that have all tied give a posterior with no spread, although the next one may differ."""

import math
from collections.abc import Collection, Mapping

import numpy as np
from scipy import special

from estimators.distributions.base import Ordered
from estimators.distributions.empirical import Empirical, QuantileOfSource
from estimators.distributions.real import PointMass, StudentT, student_t
from estimators.distributions.transformed import ScaledInverseChi
from estimators.model import AnyState, Model
from estimators.numeric import EPSILON
from estimators.queries.quantity import find
from estimators.statistics.factor import Factor

_ROUNDING = 4 * EPSILON
"""Noise below this share of an arm's own values is what rounding leaves of a constant."""
_FIT_ROUNDING = 1e-13
"""Residuals below this share of the values' spread are what rounding leaves of an exact fit."""
_DOUBT = 0.01
"""Rivals rank by what they reach with all but this chance, so that a young arm's luck does not count."""
_GAUSSIAN_QUARTILE_RANGE = 1.349


def _fits_exactly(model: Model, state: AnyState) -> bool:
    """A coefficient or a response may be 0, so a regression's rounding is judged by the values it was sent."""
    factor = state.statistic
    if not isinstance(factor, Factor) or not factor.weight:
        return False
    values = factor.triangle[:, -1] / math.sqrt(factor.weight)
    rounding = _ROUNDING * abs(factor.origin[-1]) + _FIT_ROUNDING * math.hypot(*values.tolist())
    if abs(values[-1]) > rounding:
        return False
    # A prior can leave doubt where the data leaves none.
    noise = find(model, state, "noise_sd", {}).ordered()
    return isinstance(noise, ScaledInverseChi) and bool(noise.scale <= rounding)


def is_tied(arm: Ordered, model: Model, state: AnyState, of_rows: bool) -> bool:
    """Whether an arm has no spread. Only families that learn it from the data can lose it.

    `of_rows` says that the distribution is of single rows, which does not narrow with their weight.
    """
    if isinstance(arm, QuantileOfSource):
        # The median of varied counts may well be certain, and then its posterior is right.
        return bool(arm.data.quantile(0.0) == arm.data.quantile(1.0))
    if isinstance(arm, Empirical):
        return len(arm.values) == 1
    if isinstance(arm, StudentT) and arm.scale * _narrowing(state.weight, of_rows) <= _ROUNDING * abs(arm.location):
        return True
    return isinstance(arm, PointMass) or _fits_exactly(model, state)


def _narrowing(weight: float, of_rows: bool) -> float:
    return 1.0 if of_rows else math.sqrt(max(weight, 1.0))


def stand_ins(
    arms: Mapping[str, Ordered], tied: Collection[str], weights: Mapping[str, float], sign: int, of_rows: bool
) -> dict[str, Ordered]:
    """For each tied arm, the posterior it would have if its rows were as noisy as its best rival's.

    That noise is at least the gap between the two, which is all there is to go by when the rival is tied as well. The
    doubt is free of units and shrinks with the arm's weight, so one that really is constant is given up in time.
    """
    if not tied:
        return {}
    probabilities = 0.5 + sign * np.array([_DOUBT - 0.5, -0.25, 0.0, 0.25])
    floors, lower, centres, upper = sign * np.array([arm.quantile(probabilities) for arm in arms.values()]).T
    flat, sizes = np.array([name in tied for name in arms]), np.maximum([weights[name] for name in arms], 2.0)
    noises = (upper - lower) / _GAUSSIAN_QUARTILE_RANGE * [_narrowing(weights[name], of_rows) for name in arms]
    noises[~np.isfinite(noises)] = 0.0
    # A tied arm can be young and lucky too; its gap to the best of the rest says by how much.
    known = np.isfinite(centres)
    best = np.unique(centres[known])[-2:]
    gaps = abs(centres - np.where(centres == best[-1], best[0], best[-1]))
    floors = np.where(flat, centres + gaps / np.sqrt(sizes) * special.stdtrit(sizes - 1, _DOUBT), floors)
    ranked = np.flatnonzero(known)[np.argsort(-floors[known], kind="stable")]
    # Arms tied at one value tell each other nothing.
    leading = flat & (centres == centres[ranked[0]]) & flat[ranked[0]]
    rivals = np.where(leading, ranked[leading[ranked].argmin()], ranked[0])
    scales = np.maximum.reduce([noises, noises[rivals], abs(centres[rivals] - centres)]) / np.sqrt(sizes)
    return {
        name: student_t(size - 1, sign * centre, scale)
        for name, size, centre, scale in zip(arms, sizes, centres, scales, strict=True)
        if name in tied
    }
