"""A mixture of Gaussians by EM, from several seeded starts that run side by side until the best is plain."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Undefined
from estimators.distributions.vector_mixture import factored
from estimators.fits.spread import medians_and_spreads, moments_without_faults, quantile_of
from estimators.numeric import LARGEST, Array

FAIR, FINE = 1e-6, 1e-11
_ROUNDS = ((12, 12, 1e-4), (3, 25, FAIR), (1, 80, FINE))
"""Runs kept, their most steps, and the gain in log-likelihood a point below which they stop."""
_BUDGET = 2e6
"""Microseconds, as `_step_effort` reckons them. A large fit makes do with fewer starts and steps."""
_CHUNK = 2**17
_POLISHING_STEPS = 24
_PLAIN_STEPS = 4
"""Before momentum is used, since clusters that lie apart need no more."""
_RARE = 1e-3
"""A row that is farther out than any before it hints at a new mode only if its tail is below this."""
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
    floors: Array
    """The least variance of each entry that varies."""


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


def fit_mixture(values: Array, shares: Array, count: int, tolerance: float = FINE) -> MixtureFit | Undefined:
    """Searches from many starts. Components are ordered by their means."""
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
    if not (runs := problem.starts(medians[varies], spreads[varies], count, rounds[0][0])):
        return Undefined(f"needs {count} different values, one for each component")
    for kept, steps, least_gain in rounds:
        if least_gain >= tolerance:
            runs = problem.improved(runs[:kept], steps, least_gain)
    (fit,) = problem.finished(_stacked(runs[:1]))
    means, covariances = np.tile(values[0], (count, 1)), np.zeros((count, len(varies), len(varies)))
    means[:, varies] = fit.means
    covariances[np.ix_(np.ones(count, bool), varies, varies)] = fit.covariances
    return MixtureFit(fit.weights, means, covariances, fit.has_collapsed, fit.floors)


def polished(near: MixtureFit, values: Array, shares: Array, tolerance: float = FINE) -> list[MixtureFit]:
    """A fit for each row of `shares`, from one that `explains` the values. Each is what it would be alone."""
    problem = _Problem(np.ascontiguousarray(values.T), shares[:, None], near.floors)
    steps = min(_POLISHING_STEPS, _rounds(_step_effort(len(values), values.shape[1], len(near.weights)))[-1][1])
    found, is_open = _stacked([near] * len(shares)), np.ones(len(shares), bool)
    for runs, gains, _, _ in itertools.islice(problem.steps(found), steps):
        for kept, new in zip(_arrays(found), _arrays(runs), strict=True):
            kept[is_open] = new[is_open]
        is_open &= ~(gains < tolerance)
        if not is_open.any():
            break
    return problem.finished(found)


def explains(fit: MixtureFit, values: Array, fitted: int) -> bool:
    """Whether the rows after the first `fitted`, which gave the fit, show no sign of a new mode or spike."""
    if fit.has_collapsed or not fit.covariances.diagonal(axis1=1, axis2=2).all():
        return False
    later = values[fitted:]
    if len(later) >= 4 and (later == later[-1]).all(axis=1).mean() > 0.5:
        return False
    whitened = factored(fit.covariances)[1] @ (values.T - fit.means[..., None])
    distances = (whitened**2).sum(axis=1).min(axis=0)
    usual = max(distances[:fitted].max(), special.chdtri(values.shape[1], _RARE))
    return bool(distances[fitted:].max(initial=0.0) <= usual)


class _Problem:
    """Means move by the average gap from them, so that an offset or an outlier costs no digits."""

    def __init__(self, columns: Array, shares: Array, floors: Array) -> None:
        self.columns, self.shares, self.floors = columns, shares, floors

    def starts(self, medians: Array, spreads: Array, count: int, wanted: int) -> list[Components]:
        """Starting points for EM; none if too few points differ."""
        sds, rng, runs = moments_without_faults(self.columns.T, self.shares)[1], np.random.default_rng(0), []
        units = np.resize([sds, spreads], (wanted if count > 1 else 1, len(spreads)))
        together = self._together(count)
        for start in range(0, len(units), together):
            if (seeded := self._seeded(self.shares, units[start : start + together], count, rng)) is None:
                return []
            runs += self._from_owned(*seeded)
        if count > 1 and (with_core := self._start_with_core(medians, spreads, count, rng)):
            runs[-1:] = with_core
        return runs

    def _together(self, count: int) -> int:
        """How many runs are worked on side by side."""
        return max(_CHUNK // (count * self.columns.size), 1)

    def _start_with_core(self, centre: Array, units: Array, count: int, rng: Generator) -> list[Components]:
        """A start with one component on the rows nearest the centre. Seeds alone miss a spike within a wider mode."""
        squares = (((self.columns.T - centre) / units) ** 2).sum(axis=1)
        core = self.shares * (squares <= quantile_of(squares, self.shares, 0.25) * (1 + 1e-9))
        if not core.any() or (seeded := self._seeded(self.shares - core, units[None], count - 1, rng)) is None:
            return []
        return self._from_owned(np.hstack([centre[None, None], seeded[0]]), np.hstack([core[None, None], seeded[1]]))

    def _from_owned(self, means: Array, owned: Array) -> list[Components]:
        return _unstacked(self._maximised(means, self.columns - means[..., None], owned)[0])

    def _seeded(self, shares: Array, units: Array, count: int, rng: Generator) -> tuple[Array, Array] | None:
        """For each row of `units`, greedy k-means++ seeds and the shares of the points nearest to each."""
        runs, draws = np.arange(len(units)), rng.random((len(units), 2 * count - 1))
        seeds, owners = np.zeros((len(runs), count), int), np.zeros((len(runs), len(shares)), int)
        chances, nearest = shares[None], np.full(owners.shape, np.inf)
        for index in range(count):
            ranks = chances.cumsum(axis=1)
            if not ranks[:, -1].all():
                return None
            wanted = draws[:, max(2 * index - 1, 0) : 2 * index + 1] * ranks[:, -1:]
            tried = (ranks[:, None] >= wanted[..., None]).argmax(axis=-1)
            gaps = ((self.columns - self.columns.T[tried][..., None]) / units[:, None, :, None]).clip(-1e100, 1e100)
            squares = np.minimum(np.einsum("rtdn,rtdn->rtn", gaps, gaps), nearest[:, None])
            costs = squares @ shares
            better = runs, (costs[:, -1] < costs[:, 0] * (1 - 1e-9)).astype(int)
            owners[squares[better] < nearest * (1 - 1e-9)] = index
            seeds[:, index], nearest = tried[better], squares[better]
            chances = shares * nearest
        return self.columns.T[seeds], (owners[:, None] == np.arange(count)[:, None]) * shares

    def improved(self, runs: list[Components], steps: int, tolerance: float) -> list[Components]:
        """The runs after more steps, the best first."""
        together = self._together(len(runs[0].weights))
        found: list[Components] = []
        scores: list[float] = []
        for start in range(0, len(runs), together):
            stack, stack_scores = self._climb(_stacked(runs[start : start + together]), steps, tolerance)
            found += _unstacked(stack)
            scores += stack_scores.tolist()
        # Rounded, so that runs which have met keep their order whatever the last digits.
        behind = np.nan_to_num(np.nanmax(scores) - np.array(scores), nan=np.inf).round(9)
        return [found[index] for index in behind.argsort(kind="stable")]

    def _climb(self, start: Components, steps: int, tolerance: float) -> tuple[Components, Array]:
        for step in itertools.islice(self.steps(start), steps):
            runs, gains, likelihoods, log_volumes = step
            if (gains < tolerance).all():
                break
        # Any d + 1 points fit a thin Gaussian, so what a component gains on that many counts for nothing.
        free = np.minimum(runs.weights, (len(self.columns) + 1) * (self.shares @ self.shares))
        return runs, likelihoods + (free * (log_volumes - log_volumes.max(axis=-1, keepdims=True))).sum(axis=-1)

    def steps(self, runs: Components) -> Iterator[tuple[Components, Array, Array, Array]]:
        """EM, with Nesterov's momentum on the responsibilities, as plain EM crawls where components overlap.

        Each step gives the runs, the last change in their log-likelihoods, and those and the log volumes before it.
        """
        gaps = self.columns - runs.means[..., None]
        previous, rising, owned_before = np.full(len(gaps), -np.inf), np.zeros(len(gaps)), np.zeros(1)
        for step in itertools.count():
            owned, likelihoods, log_volumes = expected(runs, gaps, self.shares)
            if step >= _PLAIN_STEPS:
                rising = (rising + 1) * (likelihoods > previous)
                momentum = (np.maximum(rising - 1, 0) / (rising + 2))[:, None, None]
                owned_before, owned = owned, np.maximum(owned + momentum * (owned - owned_before), owned / 2)
                owned *= self.shares / np.maximum(owned.sum(axis=-2, keepdims=True), 1e-300)
            runs, gaps = self._maximised(runs.means, gaps, owned)
            yield runs, abs(likelihoods - previous), likelihoods, log_volumes
            previous = likelihoods

    def _maximised(self, means: Array, gaps: Array, owned: Array) -> tuple[Components, Array]:
        weights = np.maximum(owned.sum(axis=-1), 1e-300)
        owned /= weights[..., None]
        means = means + (gaps @ owned[..., None])[..., 0]
        np.subtract(self.columns, means[..., None], out=gaps)
        covariances = gaps * owned[..., None, :] @ gaps.mT
        diagonals = np.einsum("...ii->...i", covariances)
        diagonals += self.floors + _RIDGE * diagonals
        return Components(weights, means, covariances), gaps

    def finished(self, runs: Components) -> list[MixtureFit]:
        added = self.floors + _RIDGE * runs.covariances.diagonal(axis1=-2, axis2=-1)
        collapsed = ((factored(runs.covariances)[1] ** 2).sum(axis=-2) * added).max(axis=(1, 2)) > 0.01
        order = np.arange(len(added))[:, None], np.lexsort(np.moveaxis(runs.means, -1, 0)[::-1])
        ordered = runs.weights[order], runs.means[order], (runs.covariances + runs.covariances.mT)[order] / 2
        return [
            MixtureFit(weights, means, covariances, has_collapsed, self.floors)
            for weights, means, covariances, has_collapsed in zip(*ordered, collapsed.tolist(), strict=True)
        ]


def _stacked(runs: Sequence[Components]) -> Components:
    return Components(*map(np.array, zip(*map(_arrays, runs), strict=True)))


def _unstacked(runs: Components) -> list[Components]:
    return [Components(*arrays) for arrays in zip(*_arrays(runs), strict=True)]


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
    return terms, np.vecdot(top + np.log(totals), shares)[..., 0], log_volumes
