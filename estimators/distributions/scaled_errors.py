"""A prediction made of a centre and the distribution of errors about it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.distributions.base import Ordered
from estimators.numeric import Array, Numbers


@dataclass(eq=False)
class ScaledErrors(Ordered):
    """The centre, plus the scale times an error whose cdf is linear between `edges`.

    Quantiles keep within the floor and the ceiling. A value beyond the edges is judged as one just inside them.
    """

    family = "empirical_errors"
    centre: float
    scale: float
    edges: Array
    cdf_at_edges: Array
    floor: float = -math.inf
    ceiling: float = math.inf

    def parameters(self) -> dict[str, Any]:
        return {"centre": self.centre, "scale": self.scale}

    def _error(self, value: Numbers) -> Numbers:
        return np.clip((value - self.centre) / self.scale, 0.999 * self.edges[0], 0.999 * self.edges[-1])

    def log_density(self, value: Numbers) -> Numbers:
        heights = np.diff(self.cdf_at_edges) / np.diff(self.edges)
        return np.log(heights[self.edges.searchsorted(self._error(value), "right") - 1]) - np.log(self.scale)

    def cdf(self, value: Numbers) -> Numbers:
        return np.interp(self._error(value), self.edges, self.cdf_at_edges)

    def survival(self, value: Numbers) -> Numbers:
        return 1 - self.cdf(value)

    def quantile(self, probability: Numbers) -> Numbers:
        found = self.centre + self.scale * np.interp(probability, self.cdf_at_edges, self.edges)
        return np.minimum(np.maximum(found, self.floor), self.ceiling)

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        return tuple(self.quantile(((1 - level) / 2, (1 + level) / 2)).tolist())

    def moments(self) -> tuple[Numbers, Numbers]:
        """The centre, and the sd of a Gaussian with the same 95% interval: a few wild errors swamp the true one."""
        low, high = np.interp((0.025, 0.975), self.cdf_at_edges, self.edges).tolist()
        return min(max(self.centre, self.floor), self.ceiling), self.scale * (high - low) / 3.92
