"""A bounded sample of weighted rows: priority sampling (Duffield, Lund and Thorup, 2007).

A row's priority is its weight over a uniform number, which is hashed from its place in the stream. The rows of highest
priority are kept, and each stands for its own weight or for the highest priority left out, whichever is more. That
choice does not depend on when the others are thrown away, so neither does any result.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from estimators.numeric import Array, Numbers
from estimators.statistics.base import FORGOTTEN_SHARE, RESCALE_BELOW, Statistic
from estimators.statistics.row_log import RowLog

_SLACK = 1.5
"""Rows are thrown away when there are this many times the capacity."""
_SETTLINGS = 100.3
"""Rows settle at least this often while the weight is renewed. Not whole, so that rounding never decides a tie."""
_MASK = 2**64 - 1


def _uniform(counter: Any) -> Numbers:
    """Uniform numbers in (0, 1], hashed from an int or an array of uint64, by SplitMix64."""
    mixed = counter * 0x9E3779B97F4A7C15 & _MASK
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB & _MASK
    return (((mixed ^ mixed >> 31) >> 11) + 1) * 2.0**-53


def _counters(after: int, count: int) -> Any:
    return np.arange(after + 1, after + count + 1, dtype=np.uint64)


def _is_due(counter: Any, total: Numbers, squares: Numbers, weight: Numbers) -> Any:
    """Whether the counter is a multiple of the greatest power of 2 within a hundredth of the rows remembered.

    Those are the total over this row's weight or over a typical one, whichever is fewer. The rule looks at no earlier
    decision, so that a batch needs only the last row for which it holds.
    """
    share = 2 * _SETTLINGS * (counter & -counter)
    return (total < share * weight) | (total < share * (squares / total))


class Settled(Struct, frozen=True, array_like=True, gc=False):
    """What results are drawn from. Fading leaves it alone, so a fit can be cached under it."""

    log: RowLog = field(default_factory=RowLog)
    """Each row is a point, its weight and its priority."""
    count: int = 0
    total: float = 0.0
    threshold: float = 0.0
    """The highest priority thrown away."""


@dataclass(frozen=True, eq=False)
class Points:
    """The rows that stand for the data, in the order they came, with weights as shares of the total."""

    values: Array
    """One point a row, even of numbers."""
    shares: Array
    least_share: float
    """What a row stands for at least; 0 while the rows are all the data."""
    sampling_variance: float
    """What leaving rows out adds to the variance of a mean, in units of the data's variance."""

    def effective_size(self, weight: float) -> float:
        """How many plain observations would tell as much, where the data weighs `weight`."""
        return weight / (1 + weight * self.sampling_variance)

    def counted(self, weight: float) -> float:
        """The data's weight, in a unit under which a row that stands in for others counts as one."""
        return min(weight, 1 / self.least_share) if self.least_share else weight


class Sample(Statistic, frozen=True):
    """A priority sample. Its weights are multiplied by `scale`, so that fading touches no row."""

    capacity: int
    prompt_rows: int
    """Up to this many rows each settles at once. Later ones wait until they are up to 1% of the weight."""
    width: int = 0
    """Of a point; 0 before the first."""
    of_vectors: bool = False
    scale: float = 1.0
    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    """The sum of the squared weights."""
    settled: Settled = field(default_factory=Settled)
    waiting: RowLog = field(default_factory=RowLog)

    @property
    def weight(self) -> float:
        """The weight of the data that `points` stands for."""
        return self.settled.total * self.scale

    @property
    def held(self) -> int:
        """At most this many rows are in `points`."""
        return min(self.settled.count, self.capacity)

    def points(self) -> Points:
        """The rows that stand for the data. It needs some `weight`."""
        rows, threshold = self._best(self.settled)
        weights = rows[:, -2]
        stands_for = np.maximum(weights, threshold)
        total = stands_for.sum()
        shares = stands_for / total
        if threshold <= self.settled.total * FORGOTTEN_SHARE * 1.001:
            return Points(rows[:, :-2].copy(), shares, 0.0, 0.0)
        return Points(rows[:, :-2].copy(), shares, threshold / total, float(shares @ (shares - weights / total)))

    def add(self, point: tuple[float, ...], weight: float) -> "Sample":
        weight /= self.scale
        count, total, squares = self.count + 1, self.total + weight, self.squares + weight * weight
        settled, waiting, priority = self.settled, self.waiting, weight / _uniform(count)
        if priority > settled.threshold:
            waiting = waiting.appended((*point, weight, priority))
        if count <= self.prompt_rows or _is_due(count, total, squares, weight):
            settled, waiting = self._settle(waiting, count, total), _NO_ROWS
        fixed = self.capacity, self.prompt_rows, self.width, self.of_vectors, self.scale
        return Sample(*fixed, count, total, squares, settled, waiting)

    def add_many(self, points: Array, weights: Array) -> "Sample":
        weights = weights / self.scale
        counters = _counters(self.count, len(weights))
        totals, squares = self.total + weights.cumsum(), self.squares + (weights * weights).cumsum()
        priorities = weights / _uniform(counters)
        admitted = np.flatnonzero(priorities > self.settled.threshold)
        rows = np.column_stack([points[admitted], weights[admitted], priorities[admitted]])
        settled, waiting = self.settled, self.waiting
        due = np.flatnonzero((counters <= self.prompt_rows) | _is_due(counters, totals, squares, weights))
        if len(due):
            last = int(due[-1])
            early = int(admitted.searchsorted(last, "right"))
            settled = self._settle(waiting.extended(rows[:early]), self.count + last + 1, float(totals[last]))
            waiting, rows = _NO_ROWS, rows[early:]
        return replace(
            self,
            count=self.count + len(weights),
            total=float(totals[-1]),
            squares=float(squares[-1]),
            settled=settled,
            waiting=waiting.extended(rows[rows[:, -1] > settled.threshold]),
        )

    def faded(self, factor: float) -> "Sample":
        scale = self.scale * factor
        if scale >= RESCALE_BELOW:
            fixed = self.capacity, self.prompt_rows, self.width, self.of_vectors
            return Sample(*fixed, scale, self.count, self.total, self.squares, self.settled, self.waiting)
        (rows, threshold), waiting = self._best(self.settled), self.waiting.rows(self.width + 2)
        rows[:, -2:] *= scale
        waiting[:, -2:] *= scale
        return replace(
            self,
            scale=1.0,
            total=self.total * scale,
            squares=self.squares * scale * scale,
            settled=Settled(RowLog.of(rows), self.settled.count, self.settled.total * scale, threshold * scale),
            waiting=RowLog.of(waiting),
        )

    def merged(self, other: "Sample") -> "Sample":
        if not self.total or not other.total:
            return self if self.total else other
        (rows, threshold), (others, other_threshold) = self._unscaled(), other._unscaled()
        # Both drew their priorities from the same counters, so rows at the same place would stay or go together. Given
        # that a row was kept, its priority is what it stands for over a uniform number, which can be drawn afresh.
        others[:, -1] = np.maximum(others[:, -2], other_threshold) / _uniform(_counters(self.count, len(others)))
        count, total = self.count + other.count, self.total * self.scale + other.total * other.scale
        pooled = Settled(RowLog.of(np.concatenate([rows, others])), count, total, max(threshold, other_threshold))
        squares = self.squares * self.scale**2 + other.squares * other.scale**2
        return replace(
            self, scale=1.0, count=count, total=total, squares=squares, settled=self._pruned(pooled), waiting=_NO_ROWS
        )

    def _unscaled(self) -> tuple[Array, float]:
        rows, threshold = self._best(self._settle(self.waiting, self.count, self.total))
        rows[:, -2:] *= self.scale
        return rows, threshold * self.scale

    def _settle(self, waiting: RowLog, count: int, total: float) -> Settled:
        settled = Settled(self.settled.log.joined(waiting), count, total, self.settled.threshold)
        return self._pruned(settled) if settled.log.floats > _SLACK * self.capacity * (self.width + 2) else settled

    def _pruned(self, settled: Settled) -> Settled:
        rows, threshold = self._best(settled)
        return Settled(RowLog.of(rows), settled.count, settled.total, threshold)

    def _best(self, settled: Settled) -> tuple[Array, float]:
        rows = settled.log.rows(self.width + 2)
        threshold = max(settled.threshold, settled.total * FORGOTTEN_SHARE)
        if (surplus := len(rows) - self.capacity) > 0:
            threshold = max(threshold, float(np.partition(rows[:, -1], surplus - 1)[surplus - 1]))
        return rows.compress(rows[:, -1] > threshold, axis=0), threshold


_NO_ROWS = RowLog()
