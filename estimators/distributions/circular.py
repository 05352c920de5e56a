"""Families over angles in [0, period), each symmetric about a direction."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Ordered, where
from estimators.distributions.bessel import length_of, shortfall_of
from estimators.distributions.newton import rising_root
from estimators.distributions.real import StudentT
from estimators.numeric import EPSILON, Array, Numbers

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_NEGLIGIBLE = 36.0
"""A fall in log density beyond which nothing is added to a tail."""
_SAME_ANGLE = 16 * EPSILON
"""In radians: what an angle may lose on its way through a sine and back."""


def wrap(angle: Numbers, period: float) -> Numbers:
    # The remainder of a tiny negative angle rounds up to the period itself.
    return angle % period % period


@dataclass(eq=False)
class Circular(Ordered):
    """The cdf and quantiles count from 0. An interval lies about the direction, so `lower` may be above `upper`.

    Subclasses describe the offset from the direction, in radians from 0 to π.
    """

    circular = True
    direction: float
    period: float

    @abstractmethod
    def _log_height(self, offset: Numbers) -> Numbers: ...

    @abstractmethod
    def _beyond(self, offset: Numbers) -> Numbers:
        """The probability of a larger offset, to either side."""

    @abstractmethod
    def _offset_with(self, beyond: Numbers) -> Numbers:
        """The inverse of `_beyond`."""

    @property
    def radian(self) -> float:
        return self.period / math.tau

    def _offset(self, value: Numbers) -> Numbers:
        """Signed, the short way round."""
        gap = value % self.period - self.direction
        return (gap - self.period * np.round(gap / self.period)) / self.radian

    def _turns(self, value: Numbers) -> Numbers:
        """The mass from the point opposite the direction up to `value`, which grows by 1 with each turn."""
        offset = self._offset(value)
        half = self._beyond(abs(offset)) / 2
        turns = np.round((value - self.direction - offset * self.radian) / self.period)
        return turns + where(offset > 0, 1 - half, half)

    def log_density(self, value: Numbers) -> Numbers:
        return self._log_height(abs(self._offset(value))) - np.log(self.radian)

    def tail(self, value: Numbers) -> Numbers:
        return self._beyond(abs(self._offset(value)))

    def cdf(self, value: Numbers) -> Numbers:
        return np.clip(self._turns(np.clip(value, 0.0, self.period)) - self._turns(0.0), 0.0, 1.0)

    def survival(self, value: Numbers) -> Numbers:
        return 1 - self.cdf(value)

    def between(self, above: float | None, below: float | None) -> Numbers:
        """The arc that runs upward from one to the other."""
        if above is None or below is None:
            return super().between(above, below)
        arc = below - above if below >= above else (below - above) % self.period
        return min(self._turns(above + arc) - self._turns(above), 1.0)

    def quantile(self, probability: Numbers) -> Numbers:
        share = (probability + self._turns(0.0)) % 1
        offset = np.sign(share - 0.5) * self._offset_with(2 * np.minimum(share, 1 - share))
        return wrap(self.direction + offset * self.radian, self.period)

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        reach = self._offset_with(1 - level) * self.radian
        return wrap(self.direction - reach, self.period), wrap(self.direction + reach, self.period)

    def places(self, count: int) -> Array:
        """Places to plot: half around the whole circle, and half where the mass is."""
        near = np.linspace(-1, 1, count // 2) * self._offset_with(1e-4) * self.radian
        around = np.linspace(0, self.period, count - len(near), endpoint=False)
        return np.concatenate([around, wrap(self.direction + near, self.period)])


@dataclass(eq=False)
class VonMises(Circular):
    family = "von_mises"
    concentration: float

    def _log_height(self, offset: Numbers) -> Numbers:
        return -2 * self.concentration * np.sin(offset / 2) ** 2 - np.log(math.tau * special.i0e(self.concentration))

    def _beyond(self, offset: Numbers) -> Numbers:
        end = 2 * np.arcsin(np.sqrt(np.minimum(np.sin(offset / 2) ** 2 + _NEGLIGIBLE / 2 / self.concentration, 1.0)))
        width = np.maximum(end - offset, 0.0)
        nodes = np.asarray(offset)[..., None] + np.asarray(width)[..., None] * ((_NODES + 1) / 2)
        return np.minimum(np.exp(self._log_height(nodes)) @ _WEIGHTS * width, 1.0)

    def _offset_with(self, beyond: Numbers) -> Numbers:
        unit = min(1 / np.sqrt(self.concentration), 1.0)

        def excess(units: Numbers) -> tuple[Numbers, Numbers]:
            found = self._beyond(units * unit)
            return np.log(beyond / found), 2 * unit * np.exp(self._log_height(units * unit)) / found

        start = np.minimum(-special.ndtri(beyond / 2) / np.sqrt(self.concentration), np.pi * (1 - beyond))
        return unit * rising_root(excess, 0.0, min(np.pi / unit, 100.0), np.nan_to_num(start) / unit)

    def moments(self) -> tuple[Numbers, Numbers]:
        """The circular sd, √(−2 log R)."""
        if not self.concentration:
            return np.nan, np.nan
        large = self.concentration > 1
        log_length = np.log1p(-shortfall_of(self.concentration)) if large else np.log(length_of(self.concentration))
        return self.direction, np.sqrt(-2 * log_length) * self.radian

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        return super().interval(level) if self.concentration else (0.0, self.period)

    def sample(self, rng: Generator, count: int) -> Any:
        return wrap(self.direction + rng.vonmises(0.0, self.concentration, count) * self.radian, self.period)


@dataclass(eq=False)
class MeanDirection(Circular):
    """A confidence distribution: the sine of the error is Student-t (Fisher, 1993).

    What that leaves beyond ±1 is spread over the far half of the circle. An interval that reaches it is the whole.
    """

    family = "mean_direction"
    dof: float
    error: float
    """In radians."""

    @property
    def _sine(self) -> StudentT:
        return StudentT(self.dof, 0.0, self.error)

    def _log_height(self, offset: Numbers) -> Numbers:
        near = self._sine.log_density(np.sin(offset)) + np.log(np.cos(offset))
        return where(offset < np.pi / 2, near, np.log(2 * self._sine.survival(1.0) / np.pi))

    def _beyond(self, offset: Numbers) -> Numbers:
        far_share = np.clip(2 - 2 * offset / np.pi, 0.0, 1.0)
        return 2 * self._sine.survival(np.sin(np.minimum(offset, np.pi / 2))) * far_share

    def _offset_with(self, beyond: Numbers) -> Numbers:
        far = 2 * self._sine.survival(1.0)
        return where(beyond > far, np.arcsin(-self._sine.quantile(beyond / 2)), np.pi * (1 - beyond / far / 2))

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.direction, self.error * self.radian

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        return super().interval(level) if 2 * self._sine.survival(1.0) < 1 - level else (0.0, self.period)


class FixedAngle(Circular):
    """What constant angles give."""

    family = "point_mass"

    def parameters(self) -> dict[str, Any]:
        return {"value": self.direction}

    def _log_height(self, offset: Numbers) -> Numbers:
        return np.nan * offset

    def _beyond(self, offset: Numbers) -> Numbers:
        return (offset <= _SAME_ANGLE) * 1.0

    def _offset_with(self, beyond: Numbers) -> Numbers:
        return 0.0 * beyond

    def cdf(self, value: Numbers) -> Numbers:
        return (value >= self.direction - _SAME_ANGLE * self.radian) * 1.0

    def less_than(self, value: Numbers) -> Numbers:
        return (value > self.direction + _SAME_ANGLE * self.radian) * 1.0

    def _turns(self, value: Numbers) -> Numbers:
        return np.floor((value - self.direction) / self.period)

    def places(self, count: int) -> Array:
        return np.array([self.direction])

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.direction, 0.0
