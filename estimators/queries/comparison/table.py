"""A distribution as a table of Gaussian scores along an axis, where its cdf and quantiles cost nanoseconds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import chebyshev, hermite_e
from numpy.typing import NDArray
from scipy import special

from estimators.distributions.base import Ordered
from estimators.distributions.real import PointMass
from estimators.numeric import Array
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
_CELLS = 512
_FROM_SERIES = chebyshev.chebvander(np.arange(-1, _CELLS + 2) * 2 / _CELLS - 1, _DEGREE).T.copy()
"""Gives a smooth arm's scores at even steps, with room for `EDGE` a step beyond each end."""
_SMOOTH_ENDS = special.ndtr([[-SMOOTH_REACH], [SMOOTH_REACH]])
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


class Grids(ABC):
    """Every arm's table. Scores rise with places, and are close to straight between them."""

    axis: Axis
    arms: NDArray[np.intp]
    """All their numbers."""
    nodes: tuple[Array, Array]
    """The scores and weights of a sum over any of these arms."""

    @abstractmethod
    def score(self, places: Array, arms: NDArray[np.intp]) -> Array:
        """A row for each of `arms`, from one row of places or from a row for each."""

    @abstractmethod
    def place(self, scores: Array) -> Array:
        """A row for each arm."""


class RoughGrids(Grids):
    """Places and scores for each arm, at any steps."""

    nodes = SCORES, _WEIGHTS

    def __init__(self, axis: Axis, tables: Sequence[tuple[Array, Array]]) -> None:
        self.axis, self.arms, self._tables = axis, np.arange(len(tables)), tables

    def score(self, places: Array, arms: NDArray[np.intp]) -> Array:
        rows, tables = np.broadcast_to(places, (len(arms), places.shape[-1])), [self._tables[arm] for arm in arms]
        return np.array(
            [np.interp(row, own, scores, -EDGE, EDGE) for row, (own, scores) in zip(rows, tables, strict=True)]
        )

    def place(self, scores: Array) -> Array:
        return np.array([np.interp(scores, own, places) for places, own in self._tables])


class SmoothGrids(Grids):
    """A Chebyshev series through a few scores of each arm, written out at even steps, so a lookup needs no search."""

    nodes = _SMOOTH_SCORES, _SMOOTH_WEIGHTS

    def __init__(self, axis: Axis, stack: Ordered) -> None:
        low, high = axis.place(stack.quantile(_SMOOTH_ENDS))
        series = axis.score(stack, (low + high) / 2 + (high - low) / 2 * _CHEBYSHEV[:, None]).T @ _TO_SERIES
        self.axis, self.arms = axis, np.arange(len(low))
        self._starts, self._steps = low[:, None], (high - low)[:, None] / _CELLS
        self._firsts = (self.arms * (_CELLS + 3) + 1)[:, None]
        self._scores = scores = series @ _FROM_SERIES
        scores[:, 0], scores[:, -1] = -EDGE, EDGE
        reaches = np.minimum(-scores[:, 1], scores[:, -2])
        self.are_sound = (abs(series[:, -3:]).sum(axis=1) < _TOLERANCE) & (reaches > SMOOTH_REACH - 0.1)
        """Whether each arm's series has converged."""

    def score(self, places: Array, arms: NDArray[np.intp]) -> Array:
        steps = np.minimum(np.maximum((places - self._starts[arms]) / self._steps[arms], -1.0), _CELLS + 1.0)
        whole = np.floor(steps)
        at = whole.astype(np.intp) + self._firsts[arms]
        # Clipping keeps a place that is NaN within the table.
        below, above = self._scores.take(at, mode="clip"), self._scores.take(at + 1, mode="clip")
        found: Array = below + (steps - whole) * (above - below)
        return found

    def place(self, scores: Array) -> Array:
        # Each arm's scores are lifted above the last one's, so that one search serves them all.
        lifts = 3 * EDGE * self.arms[:, None]
        wanted, lifted = np.minimum(np.maximum(scores, -EDGE), EDGE) + lifts, self._scores + lifts
        at = np.interp(wanted, lifted.ravel(), np.arange(float(lifted.size)))
        places: Array = self._starts + self._steps * (at - self._firsts)
        return places

    def places(self, stride: int) -> Array:
        """Every so many of each arm's own places."""
        places: Array = self._starts + self._steps * np.arange(0.0, _CELLS + 1, stride)
        return places

    def tables(self) -> list[tuple[Array, Array] | None]:
        """For `RoughGrids`. None for an arm that is not sound."""
        tables = zip(self.places(1), self._scores[:, 1:-1], self.are_sound, strict=True)
        return [(places, scores) if is_sound else None for places, scores, is_sound in tables]


def tabulate(distributions: Sequence[Ordered], stack: Ordered | None, axis: Axis) -> Grids:
    """`stack` holds the same distributions as one with arrays for parameters, if they are of one family."""
    smooth = stack and SmoothGrids(axis, stack)
    if smooth and smooth.are_sound.all():
        return smooth
    known = smooth.tables() if smooth else [None] * len(distributions)
    return RoughGrids(axis, [table or _searched(each, axis) for table, each in zip(known, distributions, strict=True)])


def _searched(distribution: Ordered, axis: Axis) -> tuple[Array, Array]:
    """Places and scores found by search, which suits any shape, with poles, heavy tails or steps."""
    places, scores = (np.zeros(0), np.zeros(0)) if isinstance(distribution, PointMass) else _probe(distribution, axis)
    if isinstance(axis, Asinh):
        places, scores = _with_atoms(distribution, axis, places, scores)
    order = np.lexsort((scores, places))
    places, scores = places[order], np.maximum.accumulate(scores[order])
    # A clipped score does not say where the mass is, unless it marks a jump.
    jumps = np.diff(scores) > 1
    kept = (abs(scores) < axis.reach) | np.append(jumps, False) | np.append(False, jumps)
    return (places[kept], scores[kept]) if kept.any() else (places, scores)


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
