"""Each arm against the baseline: the quantiles of their difference and of the lift, and the chance of beating it.

All three rest on P(arm ≤ baseline + gap · unit), where the unit is 1 for a difference and |baseline| for a lift. The
sign in |baseline| is that of its median, so a lift's interval is Fieller's.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from estimators.numeric import Array, Numbers
from estimators.queries.comparison.table import Grids

_ONE_SD = np.array([-1.0, 0.0, 1.0])
_FARTHEST = 700.0
"""The sinh of this is near the largest float."""
_STRAIGHT = 8.0
"""The search is linear within so many standard deviations, and logarithmic beyond."""
_CLOSE = 1e-4
"""A secant step leaves an error, as a score, well below the product of the last two errors."""
_MAX_STEPS = 100
_MOST = 1e300


class Contrasts:
    """The arms against the baseline. Results have a row for each arm. The tables hold values less `origin`."""

    def __init__(self, arms: Grids, baseline: int, origin: float) -> None:
        self._arms, self._baseline, self._origin = arms, arms.tables[baseline], origin
        scores, self._weights = arms.nodes
        scores = np.concatenate([_ONE_SD, scores])
        values = arms.axis.value(np.array([table.place(scores) for table in arms.tables]))
        self._arm_nodes, self._baseline_nodes = values[:, None, 3:], values[baseline, 3:]
        self._arm_medians, self._arm_sds = values[:, 1:2], (values[:, 2:3] - values[:, :1]) / 2
        self._baseline_median, self._baseline_sd = self._arm_medians[baseline, 0], self._arm_sds[baseline, 0]

    def measure(self, probabilities: Sequence[float], with_lift: bool, margin: float) -> tuple[Array, Array]:
        """The quantiles of the difference and then of the lift, and the probability of a difference up to `margin`."""
        relative = np.repeat([0.0, 1.0][: 1 + with_lift], len(probabilities))
        at_most = self._cdf(1.0, 0.0, self._arm_sds < self._baseline_sd)(np.full_like(self._arm_sds, margin))
        return self._quantiles(np.tile(probabilities, 1 + with_lift), relative), at_most[:, 0]

    def _quantiles(self, probabilities: Array, relative: Array) -> Array:
        """Of the lift where `relative` is 1, and of the difference where it is 0. NaN beyond the range of floats."""
        slope = relative * np.sign(self._baseline_median + self._origin)
        constant = 1 - relative + slope * self._origin
        unit = constant + slope * self._baseline_median
        centres = _within((self._arm_medians - self._baseline_median) / unit, -_MOST, 0.0)
        baseline_sds = abs(1 + centres * slope) * self._baseline_sd
        scales = _within(_STRAIGHT * np.hypot(self._arm_sds, baseline_sds) / unit, 1 / _MOST, 1.0)
        cdf, targets = self._cdf(constant, slope, self._arm_sds < baseline_sds), special.ndtri(probabilities)

        def excess(places: Array) -> Array:
            found: Array = special.ndtri(cdf(centres + scales * np.sinh(places)).clip(1e-17, 1 - 1e-16)) - targets
            return found

        places = _solve(excess, np.zeros_like(centres) + np.arcsinh(targets / _STRAIGHT))
        gaps: Array = np.where(abs(places) < _FARTHEST - 1, centres + scales * np.sinh(places), np.nan)
        return gaps

    def _cdf(self, constant: Numbers, slope: Numbers, over_arm: Numbers) -> Callable[[Array], Array]:
        """Of the gap, in a unit of constant + slope · baseline.

        It sums over the narrower of the two, across which the other's cdf is smooth.
        """
        baseline, over_arm = self._baseline, over_arm[..., None]

        def cdf(gaps: Array) -> Array:
            factors, shifts = (1 + gaps * slope)[..., None], (gaps * constant)[..., None]
            values = np.where(over_arm, (self._arm_nodes - shifts) / factors, factors * self._baseline_nodes + shifts)
            places = baseline.axis.place(values)
            own = self._arms.score(places.reshape(len(places), -1)).reshape(places.shape)
            scores = np.where(over_arm, np.copysign(1.0, -factors) * baseline.score(places), own)
            found: Array = special.ndtr(np.where(np.isnan(scores), 0.0, scores)) @ self._weights
            return found

        return cdf


def _within(numbers: Array, least: float, for_nan: float) -> Array:
    """As `nan_to_num` and `clip`, which take ten times as long."""
    return np.where(np.isnan(numbers), for_nan, np.minimum(np.maximum(numbers, least), _MOST))


def _solve(excess: Callable[[Array], Array], places: Array) -> Array:
    """Roots of rising functions by the secant method. A step that leaves the bracket, or stalls, halves it instead."""
    low, high = np.full_like(places, -_FARTHEST), np.full_like(places, _FARTHEST)
    errors, slopes = excess(places), np.full_like(places, _STRAIGHT)
    roots, earlier = np.full_like(places, np.nan), errors
    for step in range(_MAX_STEPS):
        low, high = np.where(errors <= 0, places, low), np.where(errors >= 0, places, high)
        following = places - errors / slopes
        inside = (following >= low) & (following <= high)
        if step:
            left = abs(errors) * np.where(inside & (step < 4), np.maximum(abs(errors), abs(earlier)), 100.0)
            settled = (left < _CLOSE) | (high - low < 1e-14)
            roots = np.where(np.isnan(roots) & settled, np.where(inside, following, places), roots)
            if not np.isnan(roots).any():
                return roots
        if not (trusted := inside & (step < 6 or step % 2 == 1)).all():
            following = np.where(trusted, following, np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2))
        after = excess(following)
        slopes = np.where(following == places, slopes, (after - errors) / (following - places))
        places, errors, earlier = following, after, errors
    return np.where(np.isnan(roots), places, roots)
