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

    def __init__(self, grids: Grids, baseline: int, origin: float, probabilities: Sequence[float]) -> None:
        self._grids, self._baseline, self._origin = grids, baseline, origin
        self._targets, (scores, self._weights) = special.ndtri(probabilities), grids.nodes
        values = grids.axis.value(grids.place(np.concatenate([_ONE_SD, scores, self._targets])))
        self._medians, self._sds = values[:, 1:2], (values[:, 2:3] - values[:, :1]) / 2
        self._nodes, ends = values[:, 3 : 3 + len(scores)], (values[baseline, 3 + len(scores) :] + origin).tolist()
        self.has_lift = min(ends) > 0 or max(ends) < 0
        """Whether the baseline's own quantiles all lie on one side of 0."""

    def at_most(self, margin: float) -> Array:
        """The probability of a difference up to `margin`."""
        return self._cdf(1.0, 0.0, self._sds < self._sds[self._baseline])(np.full(self._sds.shape, margin))[:, 0]

    def quantiles(self) -> Array:
        """Of the difference and then of any lift. NaN beyond the range of floats."""
        count, median, sd = len(self._targets), self._medians[self._baseline, 0], self._sds[self._baseline, 0]
        targets = np.concatenate([self._targets] * (1 + self.has_lift))
        relative = np.arange(len(targets)) >= count
        slope = relative * np.sign(median + self._origin)
        constant = ~relative + slope * self._origin
        unit = constant + slope * median
        centres = _within((self._medians - median) / unit, -_MOST, 0.0)
        baseline_sds = (1 + centres * slope) * sd
        sds = np.hypot(self._sds, baseline_sds)
        scales = _within(_STRAIGHT * sds / unit, 1 / _MOST, 1.0)
        cdf = self._cdf(constant, slope, self._sds < abs(baseline_sds))

        def excess(places: Array) -> Array:
            chances = np.minimum(np.maximum(cdf(centres + scales * np.sinh(places)), 1e-17), 1 - 1e-16)
            found: Array = special.ndtri(chances) - targets
            return found

        # A lift is high partly because its baseline is low, which shrinks its unit. Starting there saves a step.
        shrunk = np.fmax(1 - targets * slope * (sd / unit) * (baseline_sds / sds), 0.5)
        places = _solve(excess, np.arcsinh(targets / _STRAIGHT / shrunk))
        gaps: Array = np.where(abs(places) < _FARTHEST - 1, centres + scales * np.sinh(places), np.nan)
        return gaps

    def _cdf(self, constant: Numbers, slope: Numbers, over_arm: Numbers) -> Callable[[Array], Array]:
        """Of the gap, in a unit of constant + slope · baseline.

        It sums over the narrower of the two, across which the other's cdf is smooth.
        """
        grids, arms = self._grids, self._grids.arms[:, None]
        nodes = self._nodes[np.where(over_arm, arms, self._baseline).ravel()]
        others, over_arm = np.where(over_arm, self._baseline, arms).ravel(), over_arm.reshape(-1, 1)

        def cdf(gaps: Array) -> Array:
            factors, shifts = (1 + gaps * slope).reshape(-1, 1), (gaps * constant).reshape(-1, 1)
            values = np.where(over_arm, (nodes - shifts) / factors, factors * nodes + shifts)
            scores = grids.score(grids.axis.place(values), others) * np.where(over_arm, np.copysign(1.0, -factors), 1.0)
            scores[np.isnan(scores)] = 0.0
            found: Array = special.ndtr(scores) @ self._weights
            return found.reshape(gaps.shape)

        return cdf


def _within(numbers: Array, least: float, for_nan: float) -> Array:
    """As `nan_to_num` and `clip`, which take ten times as long."""
    return np.where(np.isnan(numbers), for_nan, np.minimum(np.maximum(numbers, least), _MOST))


def _solve(excess: Callable[[Array], Array], places: Array) -> Array:
    """Roots of rising functions by the secant method. A step that leaves the bracket, or stalls, halves it instead."""
    low, high, roots = (np.full(places.shape, each) for each in (-_FARTHEST, _FARTHEST, np.nan))
    errors, slopes = excess(places), _STRAIGHT * np.cosh(places)
    earlier = errors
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
