"""Rising functions of a random number: a standard deviation from a variance, and a probability from its logit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Ordered, where
from estimators.distributions.positive import InverseGamma
from estimators.distributions.real import Gaussian
from estimators.numeric import Array, Numbers

# The trapezoid rule converges geometrically for these smooth integrands; this step gives 13 digits.
_STEP = 0.5
_SCORES = np.arange(-10, 10.1, _STEP)
_SCORE_WEIGHTS = _STEP * np.exp(-(_SCORES**2) / 2) / np.sqrt(2 * np.pi)
_LOGITS = np.arange(-70, 40.1, _STEP)
_LOGIT_WEIGHTS = _STEP * special.expit(_LOGITS) * special.expit(-_LOGITS)


@dataclass(eq=False)
class ScaledInverseChi(Ordered):
    """The posterior of a Gaussian's standard deviation, where the residuals' is `scale`."""

    family = "scaled_inverse_chi"
    dof: Numbers
    scale: Numbers

    @property
    def _variance(self) -> InverseGamma:
        """The variance's distribution, in units of the scale's square."""
        return InverseGamma(self.dof / 2, self.dof / 2)

    def _square(self, value: Numbers) -> Numbers:
        return (np.maximum(value, 0.0) / self.scale) ** 2

    def log_density(self, value: Numbers) -> Numbers:
        stretch = np.log(2 * np.maximum(value, 0.0)) - 2 * np.log(self.scale)
        return self._variance.log_density(self._square(value)) + stretch

    def cdf(self, value: Numbers) -> Numbers:
        return self._variance.cdf(self._square(value))

    def survival(self, value: Numbers) -> Numbers:
        return self._variance.survival(self._square(value))

    def quantile(self, probability: Numbers) -> Numbers:
        return self.scale * np.sqrt(self._variance.quantile(probability))

    def moments(self) -> tuple[Numbers, Numbers]:
        dof = self.dof
        mean = np.sqrt(dof / 2) / special.poch((dof - 1) / 2, 0.5)
        variance = where(dof < 1e4, dof / (dof - 2) - mean**2, (0.5 + 15 / 8 / dof) / dof)
        return where(dof > 1, self.scale * mean), where(dof > 2, self.scale * np.sqrt(variance))


def _probits(mean: float, sd: float) -> Array:
    found: Array = special.ndtr((mean - _LOGITS) / sd)
    return found


def _mean_share(mean: float, sd: float) -> float:
    """E σ(a) for a Gaussian a, to full precision however small. Whichever factor is the broader is integrated."""
    if sd <= 1:
        return float(special.expit(mean + sd * _SCORES) @ _SCORE_WEIGHTS)
    if mean < -sd * sd / 2:
        # σ(a) = eᵃ·σ(−a), and eᵃ only moves a Gaussian.
        return float(np.exp(mean + sd * sd / 2) * (_probits(-mean - sd * sd, sd) @ _LOGIT_WEIGHTS))
    return float(_probits(mean, sd) @ _LOGIT_WEIGHTS)


@dataclass(eq=False)
class LogitNormal(Ordered):
    """The distribution of a probability whose logit is Gaussian."""

    family = "logit_normal"
    location: float
    scale: float

    @property
    def _logit(self) -> Gaussian:
        return Gaussian(self.location, self.scale**2)

    def log_density(self, value: Numbers) -> Numbers:
        inside = self._logit.log_density(special.logit(value)) - np.log(value) - np.log1p(-value)
        return where((value > 0) & (value < 1), inside, -np.inf)

    def cdf(self, value: Numbers) -> Numbers:
        return self._logit.cdf(special.logit(np.clip(value, 0.0, 1.0)))

    def survival(self, value: Numbers) -> Numbers:
        return self._logit.survival(special.logit(np.clip(value, 0.0, 1.0)))

    def quantile(self, probability: Numbers) -> Numbers:
        return special.expit(self._logit.quantile(probability))

    def sample(self, rng: Generator, count: int) -> Any:
        return special.expit(rng.normal(self.location, self.scale, count))

    def chances(self) -> tuple[float, float]:
        """The mean and one minus it, each with all its digits."""
        lesser = min(_mean_share(-abs(self.location), self.scale), 0.5) if self.location else 0.5
        return (lesser, 1 - lesser) if self.location < 0 else (1 - lesser, lesser)

    def moments(self) -> tuple[Numbers, Numbers]:
        chances, low = self.chances(), -abs(self.location)
        if self.scale <= 1:
            variance = (special.expit(low + self.scale * _SCORES) - min(chances)) ** 2 @ _SCORE_WEIGHTS
        else:
            variance = 2 * (_probits(low, self.scale) * special.expit(_LOGITS)) @ _LOGIT_WEIGHTS - min(chances) ** 2
        return chances[0], np.sqrt(max(variance, 0.0))
