"""Quantiles of one arm divided by another."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize

from estimators.queries.comparison.table import SCORES, WEIGHTS, Grid

_ONE_SD = np.array([-1.0, 0.0, 1.0])
_FARTHEST = 700.0
"""The sinh of this is near the largest float."""


def ratio_quantiles(arm: Grid, baseline: Grid, probabilities: Sequence[float]) -> list[float]:
    """NaN for one beyond the range of floats."""
    tops, bottoms = arm.value(_ONE_SD), baseline.value(_ONE_SD)
    cdf = _ratio_cdf(arm, baseline, _relative_width(tops) < _relative_width(bottoms))
    # Searching over asinh(ratio) reaches any size and either sign in a few doublings.
    corners = np.nan_to_num(np.arcsinh(tops[:, None] / bottoms)).clip(-_FARTHEST, _FARTHEST)
    start, step = float(corners[1, 1]), max(float(np.ptp(corners)) / 2, 1e-14)
    return [math.sinh(_solve(cdf, probability, start, step)) for probability in probabilities]


def _relative_width(values: np.ndarray) -> float:
    return float(abs(np.log(values[2] / values[0]))) if values[2] / values[0] > 0 else math.inf


def _ratio_cdf(arm: Grid, baseline: Grid, over_arm: bool) -> Callable[[float], float]:
    """Sums over the narrower of the two, across which the other's cdf is smooth."""
    nodes = (arm if over_arm else baseline).value(SCORES)
    signed = np.where(nodes < 0, -WEIGHTS, WEIGHTS)
    if over_arm:
        negative = baseline.cdf(0.0)
        return lambda ratio: float((ratio >= 0) + signed @ (negative - baseline.cdf(nodes / (ratio or 1e-300))))
    negative = WEIGHTS[nodes < 0].sum()
    return lambda ratio: float(negative + signed @ arm.cdf(nodes * (ratio or 1e-300)))


def _solve(cdf: Callable[[float], float], probability: float, start: float, step: float) -> float:
    def excess(place: float) -> float:
        return cdf(math.sinh(place)) - probability

    near, before = start, excess(start)
    direction = -1 if before > 0 else 1
    tolerance = min(step, 1.0) * 1e-8
    while direction * near < _FARTHEST:
        far = min(max(near + direction * step, -_FARTHEST), _FARTHEST)
        after = excess(far)
        if before * after <= 0:
            return float(optimize.brentq(excess, near, far, xtol=tolerance, disp=False))
        near, before, step = far, after, step * 2
    return math.nan
