"""The nearest-neighbour density, K / (N·V). It does not integrate to 1, so everything else is the points' own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Distribution, Ordered
from estimators.distributions.distances import Cloud
from estimators.distributions.empirical import Empirical, NextValue
from estimators.distributions.weighted import mean_and_sd
from estimators.numeric import LARGEST, Array, Numbers


class Neighbourhood:
    """Weighted points, arranged for search."""

    def __init__(self, values: Array, shares: Array, unit: float) -> None:
        self.values, self.shares, self.unit = values, shares, unit
        self.cloud = Cloud(values, np.full(values.shape[1], unit))

    @cached_property
    def marginals(self) -> list[Empirical]:
        return [Empirical.of(column, self.shares) for column in self.values.T]


@dataclass(eq=False)
class VectorNeighbours(Distribution):
    family = "knn_density"
    around: Neighbourhood
    neighbours: int
    total: float
    """N: what the points count for in all."""

    def parameters(self) -> dict[str, Any]:
        return {"neighbours": self.neighbours, "points": len(self.around.shares)}

    @cached_property
    def _counts(self) -> Array:
        return self.around.shares * self.total

    def _log_densities(self, rows: Array) -> Array:
        size = rows.shape[1]
        radii = np.array([self.around.cloud.nearest(row, self._counts, self.neighbours)[2] for row in rows])
        log_ball = size / 2 * np.log(np.pi) - special.gammaln(size / 2 + 1) + size * np.log(self.around.unit)
        # The cloud draws in what lies too far out to square.
        is_known = (radii > 0) & (radii < LARGEST / 2)
        return np.where(is_known, np.log(self.neighbours / self.total) - log_ball - size * np.log(radii), np.nan)

    def log_density(self, value: Any) -> Numbers:
        return self._log_densities(np.atleast_2d(value)).reshape(value.shape[:-1])[()]

    def tail(self, value: Any) -> Numbers:
        return np.full(value.shape[:-1], np.nan)[()]

    def details(self, value: Any) -> dict[str, Any]:
        return {"notes": ["this density is not normalised, so has no tail; it is null where `neighbours` rows tie"]}

    def moments(self) -> tuple[Numbers, Numbers]:
        return mean_and_sd(self.around.values, self.around.shares)

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        following = (NextValue(each.values, each.shares, size=self.total) for each in self.around.marginals)
        lower, upper = np.array([each.interval(level) for each in following]).T
        return lower, upper

    def entry(self, index: tuple[int, ...]) -> Ordered:
        return self.around.marginals[index[0]]

    def efforts(self) -> tuple[float, float]:
        return 60 + 0.02 * len(self.around.shares) + 0.001 * self.around.values.size, 0.0

    def sample(self, rng: Generator, count: int) -> Any:
        return rng.choice(self.around.values, count, p=self.around.shares)


class Neighbours(Ordered, VectorNeighbours):
    """Over numbers."""

    def log_density(self, value: Numbers) -> Numbers:
        return self._log_densities(np.reshape(value, (-1, 1))).reshape(np.shape(value))[()]

    def tail(self, value: Numbers) -> Numbers:
        return np.nan * value

    def cdf(self, value: Numbers) -> Numbers:
        return self.around.marginals[0].cdf(value)

    def survival(self, value: Numbers) -> Numbers:
        return self.around.marginals[0].survival(value)

    def less_than(self, value: Numbers) -> Numbers:
        return self.around.marginals[0].less_than(value)

    def at_least(self, value: Numbers) -> Numbers:
        return self.around.marginals[0].at_least(value)

    def quantile(self, probability: Numbers) -> Numbers:
        return self.around.marginals[0].quantile(probability)

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        lower, upper = VectorNeighbours.interval(self, level)
        return lower[0], upper[0]

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.around.marginals[0].moments()
