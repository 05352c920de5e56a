"""A distribution as a table of Gaussian scores along an axis, where its cdf and quantiles cost nanoseconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev, hermite_e
from scipy import special

from estimators.distributions.base import Ordered
from estimators.distributions.real import PointMass
from estimators.numeric import Array, Numbers
from estimators.queries.comparison.axes import EDGE, QUARTILES, Asinh, Axis

_STEPS = np.linspace(-1, 1, 321) * np.arcsinh(EDGE / 3)
STEP = float(_STEPS[1] - _STEPS[0])
"""Between nodes, in asinh(score / 3)."""
SCORES: Array = np.clip(3 * np.sinh(_STEPS), -EDGE, EDGE)
"""The nodes of a sum over an arm of any shape."""
_WEIGHTS: Array = special.softmax(np.log(np.cosh(_STEPS)) - SCORES**2 / 2)
SMOOTH_REACH = 6.5
_SMOOTH_SCORES, _HERMITE_WEIGHTS = hermite_e.hermegauss(10)
"""Gauss-Hermite quadrature needs no more for a smooth arm."""
_SMOOTH_WEIGHTS: Array = _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()
_DEGREE = 12
_CHEBYSHEV = chebyshev.chebpts2(_DEGREE + 1)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_CHEBYSHEV, _DEGREE)).T
_DENSE = np.linspace(-1, 1, 513)
_FROM_SERIES = chebyshev.chebvander(_DENSE, _DEGREE).T
_SHARES = np.concatenate([[-1e-9], (_DENSE + 1) / 2, [1 + 1e-9]])
"""Of the way along a smooth grid, with a place just beyond each end."""
_BELOW, _ABOVE = np.array([[-EDGE], [EDGE]])
_RUNGS = np.concatenate([np.arange(1, 16) / 8, 2 * 1.25 ** np.arange(10), 2.0 ** np.arange(5, 48, 2)])
_LADDER: Array = np.concatenate([-_RUNGS[::-1], [0.0], _RUNGS])
"""The first places, in interquartile ranges from the median."""
_TOLERANCE = 4e-5
"""Of a score near the middle. Far out, where there is little mass, more is allowed."""
_MAX_HALVINGS = 48
_MAX_PLACES = 8192
_ATOM_SEARCH = (np.arange(256) + 0.5) / 256
_LEAST_ATOM = 1e-3
_RAMP = np.sin(np.linspace(0, np.pi / 2, 97)) ** 2


@dataclass
class Grid:
    """Scores rise with places, and are close to straight between them."""

    axis: Axis
    places: Array
    scores: Array
    is_smooth: bool = False

    def score(self, places: Numbers) -> Numbers:
        return np.interp(places, self.places, self.scores, -EDGE, EDGE)

    def place(self, scores: Numbers) -> Numbers:
        return np.interp(scores, self.scores, self.places)

    def quantile(self, probabilities: Array) -> Numbers:
        return self.axis.value(self.place(special.ndtri(probabilities)))


class Grids:
    """Every arm's grid. Smooth ones are evenly spaced, and are laid end to end so that one lookup serves all."""

    def __init__(self, axis: Axis, tables: Sequence[Grid]) -> None:
        self.tables, self.axis = tables, axis
        self.are_smooth = {table.is_smooth for table in tables} == {True}
        self.nodes = (_SMOOTH_SCORES, _SMOOTH_WEIGHTS) if self.are_smooth else (SCORES, _WEIGHTS)
        """The scores and weights of a sum over any of these arms."""
        if self.are_smooth:
            ends = np.array([table.places[:: len(_DENSE) - 1] for table in tables])
            self._starts, self._widths = ends[:, :1], ends[:, 1:] - ends[:, :1]
            self._offsets = 2.0 * np.arange(len(tables))[:, None]
            self._shares = (_SHARES + self._offsets).ravel()
            self._scores = np.concatenate([part for table in tables for part in (_BELOW, table.scores, _ABOVE)])

    def score(self, places: Array) -> Array:
        """A row for each arm, from one row of places or from a row for each."""
        if not self.are_smooth:
            rows = np.broadcast_to(places, (len(self.tables), places.shape[-1]))
            return np.array([table.score(row) for table, row in zip(self.tables, rows, strict=True)])
        shares = np.minimum(np.maximum((places - self._starts) / self._widths, _SHARES[0]), _SHARES[-1])
        found: Array = np.interp(shares + self._offsets, self._shares, self._scores)
        return found


def tabulate(distributions: Sequence[Ordered], stack: Ordered | None, axis: Axis) -> Grids:
    """`stack` holds the same distributions as one with arrays for parameters, if they are of one family."""
    smooth = [None] * len(distributions) if stack is None else _interpolated(stack, axis)
    return Grids(axis, [grid or _searched(each, axis) for grid, each in zip(smooth, distributions, strict=True)])


def _interpolated(stack: Ordered, axis: Axis) -> Sequence[Grid | None]:
    """A Chebyshev series through a few scores of each arm. None for an arm whose series has not converged."""
    low, high = axis.place(stack.quantile(special.ndtr([[-SMOOTH_REACH], [SMOOTH_REACH]])))
    middles, halves = (low + high) / 2, (high - low) / 2
    series = axis.score(stack, middles + halves * _CHEBYSHEV[:, None]).T @ _TO_SERIES
    places, scores = middles[:, None] + halves[:, None] * _DENSE, series @ _FROM_SERIES
    sound = (abs(series[:, -3:]).sum(axis=1) < _TOLERANCE) & (abs(scores[:, [0, -1]]).min(axis=1) > SMOOTH_REACH - 0.1)
    return [Grid(axis, places[arm], scores[arm], True) if is_sound else None for arm, is_sound in enumerate(sound)]


def _searched(distribution: Ordered, axis: Axis) -> Grid:
    """A grid found by search, which suits any shape, with poles, heavy tails or steps."""
    places, scores = (np.zeros(0), np.zeros(0)) if isinstance(distribution, PointMass) else _probe(distribution, axis)
    if isinstance(axis, Asinh):
        places, scores = _with_atoms(distribution, axis, places, scores)
    order = np.lexsort((scores, places))
    places, scores = places[order], np.maximum.accumulate(scores[order])
    # A clipped score does not say where the mass is, unless it marks a jump.
    jumps = np.diff(scores) > 1
    kept = (abs(scores) < axis.reach) | np.append(jumps, False) | np.append(False, jumps)
    return Grid(axis, places[kept], scores[kept]) if kept.any() else Grid(axis, places, scores)


def _probe(distribution: Ordered, axis: Axis) -> tuple[Array, Array]:
    """Places and their scores, in no order."""
    reach = axis.reach

    def score(places: Array) -> Array:
        return np.fmin(np.fmax(axis.score(distribution, places), -reach), reach)

    lower, median, upper = axis.place(distribution.quantile(QUARTILES))
    step = upper - lower if upper - lower < 1 else 1.0
    places: Array = median + max(step, abs(median) * 1e-15, 1e-200) * _LADDER if np.isfinite(median) else _LADDER
    scores = score(places)
    found = [(places, scores)]
    # Each column is a stretch: its two ends, and their scores. Those where the scores bend are halved.
    stretches = np.array([places[:-1], places[1:], scores[:-1], scores[1:]])[:, scores[:-1] < scores[1:]]
    for _ in range(_MAX_HALVINGS):
        left, right, low, high = stretches
        if not 0 < len(left) < _MAX_PLACES:
            break
        middle = (left + right) / 2
        scores = score(middle)
        found.append((middle, scores))
        nearest = np.maximum(np.maximum(low, -high), 0.0)
        bent = abs(scores - (low + high) / 2) > _TOLERANCE * (1 + (nearest / 3) ** 4)
        halved = (bent & (low > -reach) & (high < reach)) | (high - low > 1)
        halved &= (left < middle) & (middle < right)
        stretches = np.array([[left, middle], [middle, right], [low, scores], [scores, high]])[:, :, halved]
        stretches = stretches.reshape(4, -1)
    return np.concatenate([each for each, _ in found]), np.concatenate([each for _, each in found])


def _with_atoms(distribution: Ordered, axis: Axis, places: Array, scores: Array) -> tuple[Array, Array]:
    """A value with mass of its own is spread evenly over a sliver, the same for every arm, so that ties are fair."""
    values = np.unique(distribution.quantile(_ATOM_SEARCH))
    before, after = distribution.cdf(np.nextafter(values, -np.inf)), distribution.cdf(values)
    atoms = after - before > _LEAST_ATOM
    if not atoms.any():
        return places, scores
    ends = axis.place(values[atoms])[:, None]
    ramps = ends - np.maximum(abs(ends) * 1e-12, 1e-200) * (1 - _RAMP)
    rising = special.ndtri(before[atoms, None] * (1 - _RAMP) + after[atoms, None] * _RAMP).clip(-EDGE, EDGE)
    # Rounding can put a probed place on the wrong side of an atom.
    passed = ramps[:, -1].searchsorted(places)
    outside = places < np.append(ramps[:, 0], np.inf)[passed]
    scores = scores.clip(np.append(-EDGE, rising[:, -1])[passed], np.append(rising[:, 0], EDGE)[passed])
    return np.append(places[outside], ramps), np.append(scores[outside], rising)
