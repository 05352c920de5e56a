"""A merging t-digest (Dunning and Ertl, 2019): clusters of neighbouring values, ever smaller toward either end."""

import numpy as np
from msgspec import field

from estimators.numeric import Array
from estimators.statistics.base import FORGOTTEN_SHARE, RESCALE_BELOW, Statistic
from estimators.statistics.buckets import pooled
from estimators.statistics.row_log import RowLog

EXACT_ROWS = 4096
"""Rows are compressed this many at a time, however they arrive."""
_PER_LOG_ODDS = 30.0
_PER_RANK = 401.3
"""With the above, how many clusters span a unit of log odds and of rank. Not whole, so no simple rank is a border."""


def _in_order(clusters: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Means, weights and whether each is one value (1 or 0), with equal means pooled and the forgotten left out."""
    rows = rows.take(rows[:, 0].argsort(), axis=0)
    means, weights = np.concatenate([clusters[:, 0], rows[:, 0]]), np.concatenate([clusters[:, 1], rows[:, 1]])
    is_exact = np.concatenate([clusters[:, 2], np.ones(len(rows))])
    # The stable sort merges sorted runs in one pass.
    order = means.argsort(kind="stable")
    order = order[weights[order] > weights.sum() * FORGOTTEN_SHARE]
    means, weights, is_exact = means[order], weights[order], is_exact[order]
    starts = np.flatnonzero(np.diff(means, prepend=-np.inf))
    if len(starts) == len(means):
        return means, weights, is_exact
    # A common value stays exact when the mean of a lighter cluster happens to equal it.
    totals = np.add.reduceat(weights, starts)
    return means[starts], totals, (np.add.reduceat(weights * is_exact, starts) > totals * 0.501).astype(np.float64)


def _compressed(clusters: Array, rows: Array) -> Array:
    means, weights, is_exact = _in_order(clusters, rows)
    if not len(means):
        return np.zeros((0, 3))
    shares = weights / weights.sum()
    below, above = shares.cumsum() - shares / 2, shares[::-1].cumsum()[::-1] - shares / 2
    slots = np.floor(_PER_LOG_ODDS * np.log(below / above) + _PER_RANK * below)
    # A value that fills a slot stays on its own, so that ties keep their exact value and share.
    alone = shares * (_PER_LOG_ODDS / (below * above) + _PER_RANK) > 1
    starts = np.flatnonzero(np.concatenate([[True], (slots[1:] != slots[:-1]) | alone[1:] | alone[:-1]]))
    sizes = np.diff(starts, append=len(means))
    firsts = means[starts]
    offsets = np.add.reduceat(shares * (means - firsts.repeat(sizes)), starts) / np.add.reduceat(shares, starts)
    return np.column_stack([firsts + offsets, np.add.reduceat(weights, starts), is_exact[starts] * (sizes == 1)])


class Digest(Statistic, frozen=True):
    """A summary of weighted values. Weights in here are multiplied by `scale`, so that fading touches no row."""

    scale: float = 1.0
    clusters: RowLog = field(default_factory=RowLog)
    """Rows of mean, weight, and 1 if all its values are equal."""
    recent: RowLog = field(default_factory=RowLog)
    """Rows of value and weight."""
    buckets: RowLog = field(default_factory=RowLog)
    """Rows of lower edge, upper edge and weight, for values that came as a histogram."""

    def in_order(self) -> tuple[Array, Array, Array]:
        """The distinct means, their weights, and 1 for those that are a single value."""
        means, weights, is_exact = _in_order(self.clusters.rows(3), self.recent.rows(2))
        return means, weights * self.scale, is_exact

    def add(self, value: float, weight: float) -> "Digest":
        recent = self.recent.appended((value, weight / self.scale))
        if recent.floats < 2 * EXACT_ROWS:
            return Digest(self.scale, self.clusters, recent, self.buckets)
        return Digest(self.scale, RowLog.of(_compressed(self.clusters.rows(3), recent.rows(2))), buckets=self.buckets)

    def add_many(self, values: Array, weights: Array) -> "Digest":
        rows = np.column_stack([values, weights / self.scale])
        if self.recent.floats + rows.size < 2 * EXACT_ROWS:
            return Digest(self.scale, self.clusters, self.recent.extended(rows), self.buckets)
        clusters, rows = self.clusters.rows(3), np.concatenate([self.recent.rows(2), rows])
        while len(rows) >= EXACT_ROWS:
            clusters, rows = _compressed(clusters, rows[:EXACT_ROWS]), rows[EXACT_ROWS:]
        return Digest(self.scale, RowLog.of(clusters), RowLog.of(rows), self.buckets)

    def add_buckets(self, lowers: Array, uppers: Array, weights: Array) -> "Digest":
        """Adds values of which only the buckets are known. An edge at ±`LARGEST` is open."""
        rows = np.concatenate([self.buckets.rows(3), np.column_stack([lowers, uppers, weights / self.scale])])
        return Digest(self.scale, self.clusters, self.recent, RowLog.of(pooled(rows)))

    def weighed_buckets(self, factor: float = 1.0) -> Array:
        weighed: Array = self.buckets.rows(3) * [1.0, 1.0, self.scale * factor]
        return weighed

    def faded(self, factor: float) -> "Digest":
        scale = self.scale * factor
        if scale >= RESCALE_BELOW:
            return Digest(scale, self.clusters, self.recent, self.buckets)
        return Digest(1.0, *map(RowLog.of, (*self._weighed(scale), self.weighed_buckets(factor))))

    def merged(self, other: "Digest") -> "Digest":
        (clusters, rows), (other_clusters, other_rows) = self._weighed(self.scale), other._weighed(other.scale)
        if len(other_clusters):
            clusters = _compressed(np.concatenate([clusters, other_clusters]), rows[:0])
        merged = Digest(1.0, *map(RowLog.of, (clusters, rows, self.weighed_buckets()))).add_many(*other_rows.T)
        return merged.add_buckets(*other.weighed_buckets().T) if other.buckets.floats else merged

    def _weighed(self, scale: float) -> tuple[Array, Array]:
        clusters, rows = self.clusters.rows(3), self.recent.rows(2)
        clusters[:, 1] *= scale
        rows[:, 1] *= scale
        return clusters, rows
