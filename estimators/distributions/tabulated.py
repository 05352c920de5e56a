"""A distribution known only at many places."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from estimators.distributions.base import Ordered, where
from estimators.numeric import Array, Numbers


@dataclass(eq=False)
class Tabulated(Ordered):
    """A distribution from a table: its cdf at `values` is a standard Gaussian's at `scores`, interpolated between."""

    family = "tabulated"
    values: Array
    scores: Array

    def parameters(self) -> dict[str, Any]:
        return {}

    def _score(self, value: Numbers) -> Numbers:
        return np.interp(value, self.values, self.scores, left=-np.inf, right=np.inf)

    def log_density(self, value: Numbers) -> Numbers:
        cdf = special.ndtr(self.scores)
        middles = (self.values[1:] + self.values[:-1]) / 2
        density = np.interp(value, middles, np.diff(cdf) / np.diff(self.values))
        return where((value >= self.values[0]) & (value <= self.values[-1]), np.log(density), -np.inf)

    def cdf(self, value: Numbers) -> Numbers:
        return special.ndtr(self._score(value))

    def survival(self, value: Numbers) -> Numbers:
        return special.ndtr(-self._score(value))

    def quantile(self, probability: Numbers) -> Numbers:
        return np.interp(special.ndtri(probability), self.scores, self.values)

    def moments(self) -> tuple[Numbers, Numbers]:
        masses, middles = np.diff(special.ndtr(self.scores)), (self.values[1:] + self.values[:-1]) / 2
        mean = masses @ middles / masses.sum()
        return mean, np.sqrt(masses @ (middles - mean) ** 2)
