"""A mixture of Gaussians by EM, from several seeded starts that run side by side until the best is plain."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from estimators.distributions.base import Undefined
from estimators.distributions.vector_mixture import factored
from estimators.fits.spread import medians_and_spreads, moments_without_faults, quantile_of
from estimators.numeric import LARGEST, Array

_ROUNDS = ((12, 12, 1e-4), (3, 25, 1e-6), (1, 80, 1e-11))
"""Runs kept, their most steps, and the gain in log-likelihood a point below which they stop."""
_BUDGET = 2e6
"""Microseconds, as `_step_effort` reckons them. A large fit makes do with fewer starts and steps."""
_CHUNK = 2**17
_POLISHING_STEPS = 24
_PLAIN_STEPS = 4
"""Before momentum is used, since clusters that lie apart need no more."""
_FLOOR = 1e-3
"""The least standard deviation, at most, as a share of the data's robust spread."""
_RIDGE = 1e-10
"""Added to the diagonal of each correlation matrix, so that collinear data can be factored."""


@dataclass(frozen=True, eq=False)
class Components:
    """A mixture's weights, means and covariances. Each array may have a first axis of runs."""

    weights: Array
    means: Array
    covariances: Array


@dataclass(frozen=True, eq=False)
class MixtureFit(Components):
    has_collapsed: bool
    """Whether a component's width in some direction is the floor's rather than the data's."""


def _step_effort(rows: int, size: int, components: int) -> float:
    return rows * components * (0.015 + 0.007 * size + 0.0002 * size * size) + components * size**3 / 2000


def _rounds(step_effort: float) -> list[tuple[int, int, float]]:
    (starts, first, rough), (kept, second, fair), (_, last, fine) = _ROUNDS
    allowed = _BUDGET / step_effort
    starts = int(np.clip(allowed * 0.5 / first, 3, starts))
    second, last = int(min(second, allowed * 0.2 / kept + 1)), int(np.clip(allowed * 0.3, 30, last))
    return [(starts, first, rough), (kept, second, fair), (1, last, fine)]


def mixture_effort(rows: int, size: int, components: int) -> float:
    """The most microseconds that a fit takes."""
    step = _step_effort(max(rows, 1), size, components)
    return sum(steps * (100 + runs * step) for runs, steps, _ in _rounds(step))


def fit_mixture(values: Array, shares: Array, count: int, near: MixtureFit | None = None) -> MixtureFit | Undefined:
    """Components are ordered by their means. `near` is a fit that `explains` the rows, and spares the search."""
    medians, spreads = medians_and_spreads(values, shares)
    varies = spreads > 0
    if not varies.any():
        return Undefined("needs values that differ")
    columns = np.ascontiguousarray(values.T[varies])
    # Tight clusters far apart have a large spread, so the floor also stays below the gap between neighbouring values.
    gaps = [np.median(np.diff(np.unique(column))) for column in columns]
    floors = np.minimum(_FLOOR * spreads[varies], 0.1 * np.array(gaps))
    if floors.min() < 1 / LARGEST:
        return Undefined(
            f"the data's spread is too small to square; send it in units that put it above {1e10 / LARGEST:g}"
        )
    problem = _Problem(columns, shares, floors**2)
    rounds = _rounds(_step_effort(len(shares), len(columns), count))
    if near and varies.all():
        runs: list[Components] = [near]
        rounds = [(1, min(_POLISHING_STEPS, rounds[-1][1]), rounds[-1][2])]
    elif not (runs := problem.starts(medians[varies], spreads[varies], count, rounds[0][0])):
        return Undefined(f"needs {count} different values, one for each component")
    for kept, steps, tolerance in rounds:
        runs = problem.improved(runs[:kept], steps, tolerance)
    best = runs[0]
    means, covariances = np.tile(values[0], (count, 1)), np.zeros((count, len(varies), len(varies)))
    means[:, varies] = best.means
    covariances[np.ix_(np.ones(count, bool), varies, varies)] = (best.covariances + best.covariances.mT) / 2
    order = np.lexsort(means.T[::-1])
    return MixtureFit(best.weights[order], means[order], covariances[order], problem.has_collapsed(best))


def explains(fit: MixtureFit, values: Array, fitted: int) -> bool:
    """Whether the rows after the first `fitted`, which gave the fit, show no sign of a new mode or spike."""
    if fit.has_collapsed or not fit.covariances.diagonal(axis1=1, axis2=2).all():
        return False
    later = values[fitted:]
    if len(later) >= 4 and (later == later[-1]).all(axis=1).mean() > 0.5:
        return False
    whitened = factored(fit.covariances)[1] @ (values.T - fit.means[..., None])
    distances = (whitened**2).sum(axis=1).min(axis=0)
    return bool(distances[fitted:].max(initial=0.0) <= distances[:fitted].max())


class _Problem:
    """Means move by the average gap from them, so that an offset or an outlier costs no digits."""

    def __init__(self, columns: Array, shares: Array, floors: Array) -> None:
        self.columns, self.shares, self.floors = columns, shares, floors

    def starts(self, medians: Array, spreads: Array, count: int, wanted: int) -> list[Components]:
        """Starting points for EM; none if too few points differ."""
        units = moments_without_faults(self.columns.T, self.shares)[1], spreads
        rng, runs = np.random.default_rng(0), []
        for start in range(wanted if count > 1 else 1):
            if (seeded := self._seeded(self.shares, units[start % 2], count, rng)) is None:
                return []
            runs.append(self._from_owned(*seeded))
        if count > 1 and (run := self._start_with_core(medians, spreads, count, rng)):
            runs[-1] = run
        return runs

    def _start_with_core(self, centre: Array, units: Array, count: int, rng: Generator) -> Components | None:
        """A start with one component on the rows nearest the centre. Seeds alone miss a spike within a wider mode."""
        squares = (((self.columns.T - centre) / units) ** 2).sum(axis=1)
        core = self.shares * (squares <= quantile_of(squares, self.shares, 0.25) * (1 + 1e-9))
        if not core.any() or (seeded := self._seeded(self.shares - core, units, count - 1, rng)) is None:
            return None
        return self._from_owned(np.vstack([centre, seeded[0]]), np.vstack([core, seeded[1]]))

    def _from_owned(self, means: Array, owned: Array) -> Components:
        return self._maximised(means, self.columns - means[..., None], owned)[0]

    def _seeded(self, shares: Array, units: Array, count: int, rng: Generator) -> tuple[Array, Array] | None:
        """Greedy k-means++ seeds, and the shares of the points nearest to each."""
        seeds: list[int] = []
        chances, nearest, owners = shares, np.full(len(shares), np.inf), np.zeros(len(shares), int)
        for index in range(count):
            ranks = chances.cumsum()
            if not ranks[-1]:
                return None
            tried = ranks.searchsorted(rng.random(2 if index else 1) * ranks[-1])
            gaps = ((self.columns - self.columns.T[tried, :, None]) / units[:, None]).clip(-1e100, 1e100)
            squares = np.minimum(np.einsum("tdn,tdn->tn", gaps, gaps), nearest)
            costs = squares @ shares
            better = int(costs[-1] < costs[0] * (1 - 1e-9))
            owners[squares[better] < nearest * (1 - 1e-9)] = index
            seeds.append(tried[better])
            nearest = squares[better]
            chances = shares * nearest
        return self.columns.T[seeds], (owners == np.arange(count)[:, None]) * shares

    def improved(self, runs: list[Components], steps: int, tolerance: float) -> list[Components]:
        """The runs after more steps, the best first."""
        together = max(_CHUNK // (runs[0].means.size * len(self.shares)), 1)
        found: list[Components] = []
        scores: list[float] = []
        for start in range(0, len(runs), together):
            stack = Components(*map(np.array, zip(*map(_arrays, runs[start : start + together]), strict=True)))
            stack, stack_scores = self._climb(stack, steps, tolerance)
            found += (Components(*arrays) for arrays in zip(*_arrays(stack), strict=True))
            scores += stack_scores.tolist()
        # Rounded, so that runs which have met keep their order whatever the last digits.
        behind = np.nan_to_num(np.nanmax(scores) - np.array(scores), nan=np.inf).round(9)
        return [found[index] for index in behind.argsort(kind="stable")]

    def _climb(self, runs: Components, steps: int, tolerance: float) -> tuple[Components, Array]:
        """EM, with Nesterov's momentum on the responsibilities, as plain EM crawls where components overlap."""
        gaps = self.columns - runs.means[..., None]
        previous, rising, owned_before = np.full(len(gaps), -np.inf), np.zeros(len(gaps)), np.zeros(1)
        for step in range(steps):
            owned, likelihoods, log_volumes = expected(runs, gaps, self.shares)
            if step >= _PLAIN_STEPS:
                rising = (rising + 1) * (likelihoods > previous)
                momentum = (np.maximum(rising - 1, 0) / (rising + 2))[:, None, None]
                owned_before, owned = owned, np.maximum(owned + momentum * (owned - owned_before), owned / 2)
                owned *= self.shares / np.maximum(owned.sum(axis=-2, keepdims=True), 1e-300)
            runs, gaps = self._maximised(runs.means, gaps, owned)
            if (abs(likelihoods - previous) < tolerance).all():
                break
            previous = likelihoods
        # Any d + 1 points fit a thin Gaussian, so what a component gains on that many counts for nothing.
        free = np.minimum(runs.weights, (len(self.columns) + 1) * (self.shares @ self.shares))
        return runs, likelihoods + (free * (log_volumes - log_volumes.max(axis=-1, keepdims=True))).sum(axis=-1)

    def _maximised(self, means: Array, gaps: Array, owned: Array) -> tuple[Components, Array]:
        weights = np.maximum(owned.sum(axis=-1), 1e-300)
        owned /= weights[..., None]
        means = means + (gaps @ owned[..., None])[..., 0]
        np.subtract(self.columns, means[..., None], out=gaps)
        covariances = gaps * owned[..., None, :] @ gaps.mT
        diagonals = np.einsum("...ii->...i", covariances)
        diagonals += self.floors + _RIDGE * diagonals
        return Components(weights, means, covariances), gaps

    def has_collapsed(self, run: Components) -> bool:
        added = self.floors + _RIDGE * run.covariances.diagonal(axis1=1, axis2=2)
        return bool(((factored(run.covariances)[1] ** 2).sum(axis=1) * added).max() > 0.01)


def _arrays(components: Components) -> tuple[Array, Array, Array]:
    return components.weights, components.means, components.covariances


def expected(components: Components, gaps: Array, shares: Array) -> tuple[Array, Array, Array]:
    """The share of each point that each component owns, the log-likelihood less a constant, and the log volumes."""
    _, inverses, log_volumes = factored(components.covariances)
    whitened = inverses @ gaps if gaps.shape[-2] > 1 else inverses * gaps
    terms = np.einsum("...dn,...dn->...n", whitened, whitened)
    terms *= -0.5
    terms += (np.log(components.weights) - log_volumes)[..., None]
    top = terms.max(axis=-2, keepdims=True)
    terms -= top
    # Subnormal numbers are slow, so what is far below rounding becomes exactly 0.
    np.exp(np.maximum(terms, -200.0, out=terms), out=terms)
    terms *= terms > 1e-80
    totals = terms.sum(axis=-2, keepdims=True)
    terms *= shares / totals
    return terms, (top + np.log(totals))[..., 0, :] @ shares, log_volumes
