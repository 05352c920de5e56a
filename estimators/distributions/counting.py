"""Families over 0, 1, 2…"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Ordered, where
from estimators.distributions.large import (
    PLAIN_DENSITY,
    beta_below,
    gamma_above,
    gamma_below,
    log_binomial,
    log_poisson,
)
from estimators.numeric import Array, Numbers, everywhere
from estimators.pacing import checkpoint

_LARGEST_DRAW = 1e18
"""NumPy draws counts as 64-bit integers."""


class Counting(Ordered):
    discrete = True

    @abstractmethod
    def _log_mass(self, count: Numbers) -> Numbers: ...

    @abstractmethod
    def _at_most(self, count: Numbers) -> Numbers: ...

    @abstractmethod
    def _more_than(self, count: Numbers) -> Numbers: ...

    def log_density(self, value: Numbers) -> Numbers:
        return where((value >= 0) & (value % 1 == 0), self._log_mass(value), -np.inf)

    def cdf(self, value: Numbers) -> Numbers:
        return where(value >= 0, self._at_most(np.floor(np.maximum(value, 0.0))), 0.0)

    def survival(self, value: Numbers) -> Numbers:
        return where(value >= 0, self._more_than(np.floor(np.maximum(value, 0.0))), 1.0)

    def quantile(self, probability: Numbers) -> Numbers:
        if np.ndim(probability):
            return np.array([self.quantile(each) for each in probability])
        checkpoint()
        mean, sd = self.moments()
        guess = mean + sd * special.ndtri(probability)
        is_finite = abs(guess) + sd < 1e300

        def is_enough(count: Numbers) -> Numbers:
            if probability < 0.999:
                return np.greater_equal(self._at_most(count), probability)
            return np.less_equal(self._more_than(count), 1 - probability)

        # Widen a bracket around the Gaussian guess, then halve it: a few steps where the guess is good.
        high = np.floor(where(is_finite, where(guess > 0, guess, 0.0), np.inf))
        stride = 1 + np.floor(high / 2**50 + sd / 64)
        low = high - stride
        while not everywhere(stays := (high > 1e300) | is_enough(high)):
            low, high, stride = where(stays, low, high), where(stays, high, high + stride), stride * (2 - stays)
        while not everywhere(stays := low < 0) and not everywhere(stays := stays | (high > 1e300) | ~is_enough(low)):
            low, high, stride = where(stays, low, low - stride), where(stays, high, low), stride * (2 - stays)
        low = where(low < 0, -1.0, low)
        while not everywhere(stays := (high > 1e300) | (high - low <= 1 + high / 2**50)):
            middle = where(stays, high, np.floor((low + high) / 2))
            falls = is_enough(middle)
            low, high = where(falls | stays, low, middle), where(falls, middle, high)
        return where(high <= 1e300, high)

    def places(self, count: int) -> Array:
        low, high = self.interval(0.999)
        # A neighbour on each side shows that a near certainty is not the only outcome.
        low, high = max(low - 1, 0), high + (self.survival(high) > 0)
        places: Array = np.linspace(low, high, count).round()
        return places


def log_multiset(size: Numbers, count: Numbers) -> Numbers:
    """log Γ(size + count) / (Γ(size) count!)."""
    return -special.betaln(size, count + 1) - np.log(size + count)


def _draw_poisson(rng: Generator, means: Numbers) -> Any:
    return np.where(means < _LARGEST_DRAW, rng.poisson(np.minimum(means, _LARGEST_DRAW)), means)


@dataclass(eq=False)
class Poisson(Counting):
    family = "poisson"
    mean: Numbers

    def _log_mass(self, count: Numbers) -> Numbers:
        return log_poisson(count, self.mean)

    def _at_most(self, count: Numbers) -> Numbers:
        return gamma_above(count + 1, self.mean)

    def _more_than(self, count: Numbers) -> Numbers:
        return gamma_below(count + 1, self.mean)

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.mean, np.sqrt(self.mean)

    def sample(self, rng: Generator, count: int) -> Any:
        return _draw_poisson(rng, np.full(count, self.mean))


@dataclass(eq=False)
class NegativeBinomial(Counting):
    """Events over `exposure` at a rate that is Gamma(shape, rate)."""

    family = "negative_binomial"
    shape: Numbers
    rate: Numbers
    exposure: Numbers

    def parameters(self) -> dict[str, Any]:
        return {**super().parameters(), "probability": self.rate / (self.rate + self.exposure)}

    def _log_mass(self, count: Numbers) -> Numbers:
        if not everywhere(self.shape + count < PLAIN_DENSITY):
            return log_binomial(self.shape, count, *self._shares()) + np.log(self.shape) - np.log(self.shape + count)
        odds = self.exposure / self.rate
        return log_multiset(self.shape, count) - self.shape * np.log1p(odds) - special.xlog1py(count, 1 / odds)

    def _shares(self) -> tuple[Numbers, Numbers]:
        """The shares of the exposure so far, and of the new."""
        total = self.rate + self.exposure
        return self.rate / total, self.exposure / total

    def _at_most(self, count: Numbers) -> Numbers:
        return beta_below(self.shape, count + 1, *self._shares())

    def _more_than(self, count: Numbers) -> Numbers:
        return beta_below(count + 1, self.shape, *self._shares()[::-1])

    def moments(self) -> tuple[Numbers, Numbers]:
        odds = self.exposure / self.rate
        return self.shape * odds, np.sqrt(self.shape * odds) * np.sqrt(1 + odds)

    def sample(self, rng: Generator, count: int) -> Any:
        return _draw_poisson(rng, rng.standard_gamma(self.shape, count) * (self.exposure / self.rate))


@dataclass(eq=False)
class Bernoulli(Counting):
    family = "bernoulli"
    probability: Numbers
    complement: Numbers
    """1 − probability, given apart so that a near certainty keeps its digits."""

    def parameters(self) -> dict[str, Any]:
        return {"probability": self.probability}

    def _log_mass(self, count: Numbers) -> Numbers:
        return np.log((count == 0) * self.complement + (count == 1) * self.probability)

    def _at_most(self, count: Numbers) -> Numbers:
        return where(count == 0, self.complement, 1.0)

    def _more_than(self, count: Numbers) -> Numbers:
        return where(count == 0, self.probability, 0.0)

    def quantile(self, probability: Numbers) -> Numbers:
        return (probability > self.complement) * 1.0

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.probability, np.sqrt(self.probability * self.complement)
