"""Families over the whole real line."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Ordered, shared_by_estimates, where
from estimators.numeric import Numbers, everywhere


@dataclass(eq=False)
class PointMass(Ordered):
    """What constant data gives."""

    family = "point_mass"
    value: Numbers

    def log_density(self, value: Numbers) -> Numbers:
        return np.nan * value

    def cdf(self, value: Numbers) -> Numbers:
        return (value >= self.value) * 1.0

    def survival(self, value: Numbers) -> Numbers:
        return (value < self.value) * 1.0

    def less_than(self, value: Numbers) -> Numbers:
        return (value > self.value) * 1.0

    def at_least(self, value: Numbers) -> Numbers:
        return (value <= self.value) * 1.0

    def quantile(self, probability: Numbers) -> Numbers:
        return self.value + 0.0 * probability

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.value, 0.0 * abs(self.value)


@dataclass(eq=False)
class Gaussian(Ordered):
    family = "gaussian"
    mean: Numbers
    variance: Numbers

    def _standard(self, value: Numbers) -> Numbers:
        return (value - self.mean) / np.sqrt(self.variance)

    def log_density(self, value: Numbers) -> Numbers:
        return -0.5 * (self._standard(value) ** 2 + np.log(2 * np.pi * self.variance))

    def cdf(self, value: Numbers) -> Numbers:
        return special.ndtr(self._standard(value))

    def survival(self, value: Numbers) -> Numbers:
        return special.ndtr(-self._standard(value))

    def quantile(self, probability: Numbers) -> Numbers:
        return self.mean + np.sqrt(self.variance) * special.ndtri(probability)

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.mean, np.sqrt(self.variance)

    def entry(self, index: tuple[int, ...]) -> Ordered:
        return gaussian(**super().entry(index).parameters())


def _student_quantile(dof: Numbers, probability: Numbers) -> Numbers:
    found = special.stdtrit(dof, probability)
    if everywhere(dof >= 1):
        return found
    # SciPy stops at a finite number where the quantile is beyond its reach.
    return where(abs(special.stdtr(dof, found) - probability) < 1e-6 * probability, found, found * np.inf)


@shared_by_estimates
def _student_half_width(dof: Numbers, level: float) -> Numbers:
    return -_student_quantile(dof, (1 - level) / 2)


@dataclass(eq=False)
class StudentT(Ordered):
    family = "student_t"
    dof: Numbers
    location: Numbers
    scale: Numbers

    def _standard(self, value: Numbers) -> Numbers:
        return (value - self.location) / self.scale

    def log_density(self, value: Numbers) -> Numbers:
        # poch is the ratio of two gamma functions, whose logarithms would cancel at millions of degrees of freedom.
        constant = np.log(special.poch(self.dof / 2, 0.5) / np.sqrt(np.pi * self.dof)) - np.log(self.scale)
        log_square = 2 * np.log(abs(self._standard(value))) - np.log(self.dof)
        return constant - (self.dof + 1) / 2 * np.logaddexp(0.0, log_square)

    def cdf(self, value: Numbers) -> Numbers:
        return special.stdtr(self.dof, self._standard(value))

    def survival(self, value: Numbers) -> Numbers:
        return special.stdtr(self.dof, -self._standard(value))

    def quantile(self, probability: Numbers) -> Numbers:
        return self.location + self.scale * _student_quantile(self.dof, probability)

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        half_width = self.scale * _student_half_width(self.dof, level)
        return self.location - half_width, self.location + half_width

    def moments(self) -> tuple[Numbers, Numbers]:
        sd = self.scale * np.sqrt(self.dof / (self.dof - 2))
        return where(self.dof > 1, self.location), where(self.dof > 2, sd)

    def sample(self, rng: Generator, count: int) -> Any:
        return self.location + self.scale * rng.standard_t(self.dof, count)

    def entry(self, index: tuple[int, ...]) -> Ordered:
        return student_t(**super().entry(index).parameters())


def gaussian(mean: Numbers, variance: Numbers) -> Ordered:
    return PointMass(mean) if everywhere(variance == 0) else Gaussian(mean, variance)


def student_t(dof: Numbers, location: Numbers, scale: Numbers) -> Ordered:
    return PointMass(location) if everywhere(scale == 0) else StudentT(dof, location, scale)
