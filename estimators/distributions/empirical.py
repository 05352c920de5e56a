"""The distribution of weighted values themselves, and what they say about a quantile of their source."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from estimators.distributions.base import Ordered
from estimators.distributions.binned import Binned
from estimators.distributions.positive import Beta
from estimators.distributions.real import PointMass
from estimators.distributions.weighted import mean_and_sd
from estimators.numeric import Array, Numbers

_TIE = 1e-13
"""Ranks that differ only by rounding count as equal."""
_MAX_DENSITY_BINS = 100


@dataclass(eq=False)
class Empirical(Ordered):
    """A distribution of weighted values. Each is a step of the cdf or, as a cluster's mean, the middle of a ramp."""

    family = "empirical"
    values: Array
    """In order."""
    shares: Array
    is_exact: Numbers = 1.0
    size: float = 1.0
    """How many observations the values are worth."""

    @staticmethod
    def of(values: Array, weights: Array) -> "Empirical":
        order = values.argsort()
        return Empirical(values[order], weights[order] / weights.sum(), size=len(values))

    def parameters(self) -> dict[str, Any]:
        return {"min": self.values[0], "max": self.values[-1]}

    @cached_property
    def _rising(self) -> tuple[Array, Array]:
        """Each value twice, with the cdf just before it and at it."""
        # Extended precision, where there is any, keeps the sum of thousands of shares within `_TIE`.
        ranks = np.concatenate([[0.0], self.shares.cumsum(dtype=np.longdouble)])
        ranks = (ranks / ranks[-1]).astype(float)
        inset = self.shares * (1 - self.is_exact) / 2
        corners = np.column_stack([ranks[:-1] + inset, ranks[1:] - inset]).ravel()
        corners[[0, -1]] = 0.0, 1.0
        return self.values.repeat(2), np.maximum.accumulate(corners)

    def cdf(self, value: Numbers) -> Numbers:
        return _along(value, *self._rising, "right")

    def survival(self, value: Numbers) -> Numbers:
        return 1 - self.cdf(value)

    def less_than(self, value: Numbers) -> Numbers:
        return _along(value, *self._rising, "left")

    def at_least(self, value: Numbers) -> Numbers:
        return 1 - self.less_than(value)

    def quantile(self, probability: Numbers) -> Numbers:
        """Midway between two values where the probability falls just between them, as a median does."""
        values, ranks = self._rising
        low, high = (
            _along(probability - _TIE, ranks, values, "left"),
            _along(probability + _TIE, ranks, values, "right"),
        )
        middle = low + (high - low) / 2
        return np.where(probability <= 0, values[0], np.where(probability >= 1, values[-1], middle))[()]

    def moments(self) -> tuple[Numbers, Numbers]:
        return mean_and_sd(self.values, self.shares)

    def blur(self, probability: Numbers) -> Numbers:
        """The share of the largest cluster at or next to this rank, within which ranks are interpolated."""
        blurs = np.pad(self.shares * (1 - self.is_exact), 1)
        at = np.minimum(self.shares.cumsum().searchsorted(probability + _TIE), len(self.shares) - 1)
        return np.maximum.reduce([blurs[at], blurs[at + 1], blurs[at + 2]])

    @cached_property
    def _density(self) -> Ordered:
        return density_of_steps(self, int(np.clip(np.round(2 * np.cbrt(self.size)), 1, _MAX_DENSITY_BINS)))

    def log_density(self, value: Numbers) -> Numbers:
        return self._density.log_density(value)


@dataclass(eq=False)
class NextValue(Empirical):
    """The next value from the data's source, which is as likely to take any of the `size` + 1 ranks among the data.

    So its interval and tail hold for data of any shape and size. Quantiles and the cdf stay the data's own.
    """

    dense_as: Empirical | None = None
    """All but the same data, whose density serves for this one's."""

    def log_density(self, value: Numbers) -> Numbers:
        return self.dense_as.log_density(value) if self.dense_as else super().log_density(value)

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        """Between order statistics; NaN while even the whole range would be passed too often."""
        rank = (1 - level) / 2 * (self.size + 1)
        if rank < 1 - 1e-9:
            return np.nan, np.nan
        share = (np.floor(rank + 1e-9) - 0.5) / self.size
        return self.quantile(share), self.quantile(1 - share)

    def tail(self, value: Numbers) -> Numbers:
        return rank_tail(self.size * self.cdf(value), self.size * self.at_least(value), self.size)


def rank_tail(at_most: Numbers, at_least: Numbers, size: Numbers) -> Numbers:
    """A value's two-sided p-value, from how many of `size` others are no greater than it, and no less."""
    return np.minimum(2 * (np.minimum(at_most, at_least) + 1) / (size + 1), 1.0)


def density_of_steps(steps: Ordered, bins: int, margin: float = 0.0) -> Ordered:
    """Steps have no density, so this stands in: bins whose edges are quantiles, closer in rank toward either end."""
    edges = np.unique(steps.quantile(np.clip(np.sin(np.linspace(0, np.pi / 2, bins + 1)) ** 2, margin, 1 - margin)))
    if len(edges) == 1:
        return PointMass(edges[0])
    ranks = np.concatenate([[0.0], steps.less_than(edges[1:-1]), [1.0]])
    return Binned(edges, np.diff(ranks), 0.0, 0.0)


def _along(at: Numbers, xs: Array, ys: Array, side: Any) -> Numbers:
    """Linear interpolation where `xs` may repeat; `side` says which end of such a jump to take."""
    after = xs.searchsorted(at, side)
    low, high = np.maximum(after - 1, 0), np.minimum(after, len(xs) - 1)
    run = xs[high] - xs[low]
    part = np.clip((at - xs[low]) / np.where(run > 0, run, np.inf), 0.0, 1.0)
    return np.where(part < 1, ys[low] + (ys[high] - ys[low]) * part, ys[high])[()]


_NODES = (np.arange(32) + 0.5) / 32
_NODES_SD = special.ndtri(_NODES).std()


@dataclass(eq=False)
class QuantileOfSource(Ordered):
    """The confidence distribution of a quantile, whose rank in data of any shape is Beta (Hutson, 1999)."""

    family = "order_statistic"
    data: Empirical
    probability: Numbers

    @cached_property
    def _rank(self) -> Beta:
        chance = self.probability
        # Interpolating within a cluster errs by about a quarter of it, which adds to the rank's variance.
        size = 1 / (1 / (self.data.size + 1) + (self.data.blur(chance) / 4) ** 2 / (chance * (1 - chance)))
        return Beta(size * chance, size * (1 - chance))

    def parameters(self) -> dict[str, Any]:
        return {"probability": self.probability}

    def entry(self, index: tuple[int, ...]) -> Ordered:
        return QuantileOfSource(self.data, np.asarray(self.probability)[index])

    def log_density(self, value: Numbers) -> Numbers:
        return density_of_steps(self, 12, 1e-4).log_density(value)

    def cdf(self, value: Numbers) -> Numbers:
        return self._rank.cdf(self.data.cdf(value))

    def survival(self, value: Numbers) -> Numbers:
        return self._rank.survival(self.data.cdf(value))

    def less_than(self, value: Numbers) -> Numbers:
        return self._rank.cdf(self.data.less_than(value))

    def at_least(self, value: Numbers) -> Numbers:
        return self._rank.survival(self.data.less_than(value))

    def quantile(self, probability: Numbers) -> Numbers:
        return self.data.quantile(self._rank.quantile(probability))

    def _is_bounded(self, level: float) -> tuple[Numbers, Numbers]:
        """Whether it is unlikely enough that all the data lies above the quantile, and that it all lies below."""
        allowed = np.log((1 - level) / 2) / self.data.size
        return np.log1p(-self.probability) < allowed, np.log(self.probability) < allowed

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        # Half a row outward, to the order statistics that enclose the interval.
        (lower, upper), half_row = self._rank.interval(level), 0.5 / self.data.size
        bounds = self.data.quantile(lower - half_row), self.data.quantile(upper + half_row)
        lower, upper = np.where(self._is_bounded(level), bounds, np.nan)
        return lower, upper

    def moments(self) -> tuple[Numbers, Numbers]:
        nodes = self.quantile(_NODES.reshape(-1, *[1] * np.ndim(self.probability)))
        mean, sd = mean_and_sd(nodes, np.full(len(nodes), 1 / len(nodes)))
        return mean, np.where(np.logical_and(*self._is_bounded(0.95)), sd / _NODES_SD, np.nan)[()]
