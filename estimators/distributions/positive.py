"""Continuous families over positive numbers and over the unit interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Ordered, shared_by_estimates, where
from estimators.distributions.large import (
    beta_below,
    beta_quantile,
    gamma_above,
    gamma_below,
    gamma_quantile,
    log_binomial,
    log_poisson,
)
from estimators.distributions.real import PointMass
from estimators.numeric import Numbers, everywhere


@dataclass(eq=False)
class Beta(Ordered):
    family = "beta"
    alpha: Numbers
    beta: Numbers

    def log_density(self, value: Numbers) -> Numbers:
        alpha, beta = self.alpha, self.beta
        at_edge = special.xlogy(alpha - 1, value) + special.xlog1py(beta - 1, -value) - special.betaln(alpha, beta)
        factor = np.log(alpha) + np.log(beta) - np.log(alpha + beta) - np.log(value) - np.log1p(-value)
        inside = log_binomial(alpha, beta, value, 1 - value) + factor
        return where((value > 0) & (value < 1), inside, where((value == 0) | (value == 1), at_edge, -np.inf))

    def cdf(self, value: Numbers) -> Numbers:
        share = np.clip(value, 0.0, 1.0)
        return beta_below(self.alpha, self.beta, share, 1 - share)

    def survival(self, value: Numbers) -> Numbers:
        share = np.clip(value, 0.0, 1.0)
        return beta_below(self.beta, self.alpha, 1 - share, share)

    def quantile(self, probability: Numbers) -> Numbers:
        return beta_quantile(self.alpha, self.beta, probability)

    def moments(self) -> tuple[Numbers, Numbers]:
        total = self.alpha + self.beta
        mean = self.alpha / total
        return mean, np.sqrt(mean * (self.beta / total) / (total + 1))

    def sample(self, rng: Generator, count: int) -> Any:
        return rng.beta(self.alpha, self.beta, count)

    def entries_shape(self) -> tuple[int, ...]:
        return (self.alpha + self.beta).shape if isinstance(self.alpha, np.ndarray) else ()


@shared_by_estimates
def _gamma_interval(shape: Numbers, level: float) -> tuple[Numbers, Numbers]:
    return gamma_quantile(shape, (1 - level) / 2), gamma_quantile(shape, (1 - level) / 2, from_above=True)


@dataclass(eq=False)
class Gamma(Ordered):
    family = "gamma"
    shape: Numbers
    rate: Numbers

    def log_density(self, value: Numbers) -> Numbers:
        inside = log_poisson(self.shape, self.rate * value) + np.log(self.shape) - np.log(value)
        at_zero = special.xlogy(self.shape - 1, 0.0) + np.log(self.rate)
        return where(value > 0, inside, where(value == 0, at_zero, -np.inf))

    def cdf(self, value: Numbers) -> Numbers:
        return gamma_below(self.shape, self.rate * np.maximum(value, 0.0))

    def survival(self, value: Numbers) -> Numbers:
        return gamma_above(self.shape, self.rate * np.maximum(value, 0.0))

    def quantile(self, probability: Numbers) -> Numbers:
        return gamma_quantile(self.shape, probability) / self.rate

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        lower, upper = _gamma_interval(self.shape, level)
        return lower / self.rate, upper / self.rate

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.shape / self.rate, np.sqrt(self.shape) / self.rate

    def sample(self, rng: Generator, count: int) -> Any:
        return rng.standard_gamma(self.shape, count) / self.rate


class Exponential(Gamma):
    """A Gamma of shape 1, under its own name."""

    family = "exponential"

    def parameters(self) -> dict[str, Any]:
        return {"rate": self.rate}


@dataclass(eq=False)
class InverseGamma(Ordered):
    """The distribution of 1/X, where X is Gamma with this shape and with `scale` as its rate."""

    family = "inverse_gamma"
    shape: Numbers
    scale: Numbers

    def _inverse(self, value: Numbers) -> Numbers:
        return self.scale / (np.maximum(value, 0.0) + 0.0)

    def log_density(self, value: Numbers) -> Numbers:
        inverse = self._inverse(value)
        inside = log_poisson(self.shape, inverse) + np.log(self.shape) - np.log(value)
        return where(np.isfinite(inverse), inside, -np.inf)

    def cdf(self, value: Numbers) -> Numbers:
        return gamma_above(self.shape, self._inverse(value))

    def survival(self, value: Numbers) -> Numbers:
        return gamma_below(self.shape, self._inverse(value))

    def quantile(self, probability: Numbers) -> Numbers:
        return self.scale / gamma_quantile(self.shape, probability, from_above=True)

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        lower, upper = _gamma_interval(self.shape, level)
        return self.scale / upper, self.scale / lower

    def moments(self) -> tuple[Numbers, Numbers]:
        mean = self.scale / (self.shape - 1)
        return where(self.shape > 1, mean), where(self.shape > 2, mean / np.sqrt(self.shape - 2))

    def sample(self, rng: Generator, count: int) -> Any:
        return self.scale / rng.standard_gamma(self.shape, count)

    def entry(self, index: tuple[int, ...]) -> Ordered:
        return inverse_gamma(**super().entry(index).parameters())


@dataclass(eq=False)
class Lomax(Ordered):
    family = "lomax"
    shape: Numbers
    scale: Numbers

    def _hazard(self, value: Numbers) -> Numbers:
        return self.shape * np.log1p(np.maximum(value, 0.0) / self.scale)

    def log_density(self, value: Numbers) -> Numbers:
        return where(value >= 0, np.log(self.shape) - np.log(self.scale + value) - self._hazard(value), -np.inf)

    def cdf(self, value: Numbers) -> Numbers:
        return -np.expm1(-self._hazard(value))

    def survival(self, value: Numbers) -> Numbers:
        return np.exp(-self._hazard(value))

    def quantile(self, probability: Numbers) -> Numbers:
        return self.scale * np.expm1(-np.log1p(-probability) / self.shape)

    def moments(self) -> tuple[Numbers, Numbers]:
        mean = self.scale / (self.shape - 1)
        return where(self.shape > 1, mean), where(self.shape > 2, mean * np.sqrt(self.shape / (self.shape - 2)))


def inverse_gamma(shape: Numbers, scale: Numbers) -> Ordered:
    return PointMass(scale) if everywhere(scale == 0) else InverseGamma(shape, scale)
