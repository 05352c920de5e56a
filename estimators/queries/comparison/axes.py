"""Rising changes of variable that spread out poles and draw in heavy tails. They keep the order of arms."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from estimators.distributions.base import Ordered
from estimators.distributions.large import beta_below
from estimators.distributions.positive import Beta, Gamma, InverseGamma
from estimators.numeric import Array, Numbers

QUARTILES = np.array([0.25, 0.5, 0.75])
EDGE = 20.0
"""The largest score. It leaves out 1e-89 of the mass: the mean of a heavy tail needs nearly that much reach."""
_UNDERFLOW = -600.0
"""Below the exponential of this, a Beta or Gamma cdf is a pure power. A shape of 0.01 has 0.25% of its mass there."""


class Axis(ABC):
    reach = EDGE
    """The largest score worth tabulating."""

    @abstractmethod
    def place(self, value: Numbers) -> Numbers: ...

    @abstractmethod
    def value(self, place: Numbers) -> Numbers: ...

    @abstractmethod
    def score(self, distribution: Any, places: Array) -> Array:
        """Where a standard Gaussian has the same cdf as the distribution has at these places."""


class Logit(Axis):
    reach = 6.5

    def place(self, value: Numbers) -> Numbers:
        return special.logit(np.minimum(np.maximum(value, 0.0), 1.0))

    def value(self, place: Numbers) -> Numbers:
        return special.expit(place)

    def score(self, distribution: Beta, places: Array) -> Array:
        # The upper half is mirrored, since floats are too coarse near 1.
        lower, mirrored = places <= 0, -abs(places)
        near = np.where(lower, distribution.alpha, distribution.beta)
        far = np.where(lower, distribution.beta, distribution.alpha)
        share = special.expit(np.maximum(mirrored, _UNDERFLOW))
        mass = beta_below(near, far, share, 1 - share)
        scores = special.ndtri(mass * np.exp(near * np.minimum(mirrored - _UNDERFLOW, 0.0)))
        signed: Array = np.where(lower, scores, -scores)
        return signed


class Log(Axis):
    def place(self, value: Numbers) -> Numbers:
        return np.log(np.maximum(value, 0.0))

    def value(self, place: Numbers) -> Numbers:
        return np.exp(place)

    def score(self, distribution: Gamma | InverseGamma, places: Array) -> Array:
        if isinstance(distribution, InverseGamma):
            return -self.score(Gamma(distribution.shape, distribution.scale), -places)
        standard = places + np.log(distribution.rate)
        scores = _score(Gamma(distribution.shape, 1.0), np.exp(standard))
        log_mass = distribution.shape * standard - special.gammaln(distribution.shape + 1)
        return np.where(standard < _UNDERFLOW, special.ndtri(np.exp(log_mass)), scores)


@dataclass
class Asinh(Axis):
    """Straight within `scale` of `centre`, and logarithmic beyond."""

    centre: float
    scale: float

    def place(self, value: Numbers) -> Numbers:
        return np.arcsinh((value - self.centre) / self.scale)

    def value(self, place: Numbers) -> Numbers:
        return self.centre + self.scale * np.sinh(place)

    def score(self, distribution: Ordered, places: Array) -> Array:
        return _score(distribution, self.value(places))


def _score(distribution: Ordered, values: Array) -> Array:
    scores: Array = special.ndtri(distribution.cdf(values))
    if (far := scores > 4).any():
        return np.where(far, -special.ndtri(distribution.survival(values)), scores)
    return scores


def axis_for(distributions: Sequence[Ordered], stack: Ordered | None) -> Axis:
    if all(isinstance(each, Beta) for each in distributions):
        return Logit()
    if all(isinstance(each, Gamma | InverseGamma) for each in distributions):
        return Log()
    quartiles = stack.quantile(QUARTILES[:, None]).T if stack else [each.quantile(QUARTILES) for each in distributions]
    spreads = [(upper - lower, median) for lower, median, upper in quartiles if 0 < upper - lower < np.inf]
    scale, centre = min(spreads, default=(1.0, 0.0))
    return Asinh(centre, 4 * scale)
