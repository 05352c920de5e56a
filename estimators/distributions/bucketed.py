"""What data says about a quantile of its source, where some values are known only by their buckets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.distributions.base import Ordered
from estimators.distributions.empirical import Empirical, QuantileOfSource, density_of_steps
from estimators.numeric import LARGEST, Array, Numbers


def _ordered(values: Array, weights: Array, is_exact: Array) -> Empirical:
    order, total = np.lexsort((weights, values)), float(weights.sum())
    return Empirical(values[order], weights[order] / total, is_exact[order], total)


def at_edges(known: tuple[Array, Array, Array], edges: Array, weights: Array) -> Empirical:
    """The `known` values, weights and exactness, with each bucket's values all at one of its edges."""
    return _ordered(*map(np.concatenate, zip(known, (edges, weights, np.ones(len(edges))), strict=True)))


def spread_evenly(known: tuple[Array, Array, Array], buckets: Array) -> Empirical:
    """The same with each bucket's values spread evenly over it, and an open bucket's at its finite edge."""
    lowers, uppers, weights = buckets.T
    lowers = np.where(lowers > -LARGEST, lowers, np.where(uppers < LARGEST, uppers, 0.0))
    uppers = np.where(uppers < LARGEST, uppers, lowers)
    # Buckets of different layouts overlap, so each is shared out over the gaps between all edges.
    edges = np.unique([lowers, uppers])
    firsts, gaps = edges.searchsorted(lowers), np.diff(edges)
    spans = edges.searchsorted(uppers) - firsts
    bucket = np.arange(len(spans)).repeat(spans)
    gap = np.arange(len(bucket)) - (spans.cumsum() - spans - firsts)[bucket]
    inside = np.bincount(gap, weights[bucket] * (gaps[gap] / (uppers - lowers)[bucket]), len(gaps))
    on_edges = np.bincount(firsts, weights * (spans == 0), len(edges))
    # Edges stay even with no weight, so that the cdf's ramps end at them.
    added = (
        np.concatenate([edges, edges[:-1] + gaps / 2]),
        np.concatenate([on_edges, inside]),
        np.concatenate([np.ones(len(edges)), np.zeros(len(gaps))]),
    )
    return _ordered(*map(np.concatenate, zip(known, added, strict=True)))


@dataclass(eq=False)
class QuantileOfBuckets(Ordered):
    """A confidence distribution that holds wherever in their buckets the values lie.

    Its lower half is that of the data at the buckets' lower edges, and its upper half that at their upper edges. So of
    a bound within the quantile's bucket it says only that either side is as likely.
    """

    family = "order_statistic"
    lowest: QuantileOfSource
    highest: QuantileOfSource
    even: QuantileOfSource
    """With the values spread evenly."""

    def parameters(self) -> dict[str, Any]:
        return self.even.parameters()

    def entry(self, index: tuple[int, ...]) -> Ordered:
        probability = np.asarray(self.even.probability)[index]
        parts = (self.lowest, self.highest, self.even)
        return QuantileOfBuckets(*(QuantileOfSource(part.data, probability) for part in parts))

    def log_density(self, value: Numbers) -> Numbers:
        return density_of_steps(self, 2, 1e-4).log_density(value)

    def cdf(self, value: Numbers) -> Numbers:
        return np.clip(0.5, self.highest.cdf(value), self.lowest.cdf(value))

    def survival(self, value: Numbers) -> Numbers:
        return np.clip(0.5, self.lowest.survival(value), self.highest.survival(value))

    def less_than(self, value: Numbers) -> Numbers:
        return np.clip(0.5, self.highest.less_than(value), self.lowest.less_than(value))

    def at_least(self, value: Numbers) -> Numbers:
        return np.clip(0.5, self.lowest.at_least(value), self.highest.at_least(value))

    def quantile(self, probability: Numbers) -> Numbers:
        """Held to the outermost finite edges."""
        lower, upper = self.lowest.quantile(probability), self.highest.quantile(probability)
        found = np.where(probability < 0.5, lower, np.where(probability > 0.5, upper, self.even.quantile(0.5)))
        return np.clip(found, *self.even.data.values[[0, -1]])

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        bounds = np.array([self.lowest.interval(level)[0], self.highest.interval(level)[1]])
        lower, upper = np.where(abs(bounds) < LARGEST / 4, bounds, np.nan)
        return lower, upper

    def moments(self) -> tuple[Numbers, Numbers]:
        """The interpolated quantile, and half the interval that one standard deviation either side would span."""
        lower, upper = self.interval(0.6827)
        return self.even.data.quantile(self.even.probability), (upper - lower) / 2
