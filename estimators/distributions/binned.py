"""A density that is flat within each bin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from estimators.distributions.base import Ordered
from estimators.distributions.weighted import mean_and_sd
from estimators.numeric import Array, Numbers


def bin_of(edges: Array, value: Numbers) -> Any:
    """The bin's number: 0 below the edges, then from 1. A bin holds its lower edge, and the last its upper too."""
    return edges.searchsorted(value, "right") - (value == edges[-1])


@dataclass(eq=False)
class Binned(Ordered):
    """How far outside the edges `below` and `above` lie is not known, so what depends on that is NaN."""

    family = "histogram"
    edges: Array
    probabilities: Array
    below: float
    above: float

    @cached_property
    def _cdf_at_edges(self) -> Numbers:
        return np.minimum(np.append(self.below, self.probabilities).cumsum(), 1.0)

    @cached_property
    def _survival_at_edges(self) -> Numbers:
        return np.minimum(np.append(self.probabilities, self.above)[::-1].cumsum()[::-1], 1.0)

    def _if_known(self, value: Numbers, result: Numbers) -> Numbers:
        unknown = (value < self.edges[0]) & (self.below > 0) | (value > self.edges[-1]) & (self.above > 0)
        return np.where(unknown, np.nan, result)[()]

    @cached_property
    def _log_heights(self) -> Array:
        return np.concatenate([[-np.inf], np.log(self.probabilities) - np.log(np.diff(self.edges)), [-np.inf]])

    def log_density(self, value: Numbers) -> Numbers:
        return self._if_known(value, self._log_heights[bin_of(self.edges, value)])

    def cdf(self, value: Numbers) -> Numbers:
        return self._if_known(value, np.interp(value, self.edges, self._cdf_at_edges))

    def survival(self, value: Numbers) -> Numbers:
        return self._if_known(value, np.interp(value, self.edges, self._survival_at_edges))

    def tail(self, value: Numbers) -> Numbers:
        """Outside the edges it is that of the nearest edge, which the true one cannot exceed."""
        return super().tail(np.clip(value, self.edges[0], self.edges[-1]))

    def quantile(self, probability: Numbers) -> Numbers:
        ends = np.nan if self.below else None, np.nan if self.above else None
        return np.interp(probability, self._cdf_at_edges, self.edges, *ends)

    def places(self, count: int) -> Array:
        """Both ends of each bin, so that a line through them draws the steps; or else some of the middles."""
        lows, highs = self.edges[:-1], self.edges[1:]
        if 2 * len(lows) <= count:
            return np.column_stack([lows, highs - (highs - lows) / 1000]).ravel()
        middles: Array = lows + (highs - lows) / 2
        return middles.take(np.linspace(0, len(lows) - 1, count).round().astype(int))

    def moments(self) -> tuple[Numbers, Numbers]:
        if self.below or self.above:
            return np.nan, np.nan
        widths = np.diff(self.edges)
        return mean_and_sd(self.edges[:-1] + widths / 2, self.probabilities, widths / np.sqrt(12))

    def details(self, value: Any) -> dict[str, Any]:
        if not self.below and not self.above:
            return {}
        return {"notes": ["some values lie outside the edges, so what depends on how far is null"]}
