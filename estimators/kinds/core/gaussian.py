from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.real import student_t
from estimators.estimate import Estimate
from estimators.kinds.base import Nothing
from estimators.kinds.shared import OnMoments, precision_and_variance, shrunk_mean, unused_mean_notes
from estimators.numeric import everywhere
from estimators.schema import NonNegative, Real, Schema
from estimators.statistics.moments import Moments

_LACKING = "needs more data; with the default prior, two observations"


class GaussianGammaPrior(Schema):
    mean: Real | None = None
    """The mean expected beforehand. It counts only with a `strength`."""
    strength: NonNegative = 0.0
    """How many observations that expectation is worth."""
    shape: Annotated[float, Field(ge=-0.5, le=1e300)] = -0.5
    """Of the Gamma prior on the precision."""
    rate: NonNegative = 0.0
    """Of the Gamma prior on the precision."""

    @model_validator(mode="after")
    def _has_mean(self) -> Self:
        if self.strength and self.mean is None:
            raise ValueError("a `strength` needs a `mean`")
        return self


class Gaussian(OnMoments[Moments]):
    """The mean and precision of Gaussian data, both unknown.

    The posterior is Gaussian-Gamma and the prediction Student-t. With the default prior, intervals equal the
    classical ones. Bishop, section 2.3.6.
    """

    name = "gaussian"
    use = "a steady measurement's mean and noise"
    example: ClassVar = {"observations": {"values": [101325, 101310, 101342, 101298, 101331, 101319]}}
    statistic = Moments
    posterior_family = "gaussian_gamma"
    prior: GaussianGammaPrior
    params: Nothing
    is_vectorised = True

    def posterior(self, statistic: Moments) -> dict[str, Any] | None:
        prior = self.prior
        strength, shape = prior.strength + statistic.weight, prior.shape + statistic.weight / 2
        if not everywhere((strength > 0) & (shape > 0)):
            return None
        gap = statistic.gap_to(prior.mean or 0.0)
        scatter = statistic.scatter + gap * (prior.strength / strength * statistic.weight) * gap
        mean = shrunk_mean(statistic, prior.mean, prior.strength)
        return {"mean": mean, "strength": strength, "shape": shape, "rate": prior.rate + scatter / 2}

    def estimates(self, statistic: Moments) -> dict[str, Estimate]:
        posterior = self.posterior(statistic)
        if posterior is None:
            return {name: Estimate(note=_LACKING) for name in ("mean", "precision", "variance")}
        mean, strength, shape, rate = posterior.values()
        location = student_t(2 * shape, mean, np.sqrt(rate / shape / strength))
        return {"mean": Estimate(location), **precision_and_variance(shape, rate, _LACKING)}

    def predictive(self, statistic: Moments, extra: None) -> Distribution | Undefined:
        posterior = self.posterior(statistic)
        if posterior is None:
            return Undefined(_LACKING)
        mean, strength, shape, rate = posterior.values()
        return student_t(2 * shape, mean, np.sqrt(rate / shape * (1 + 1 / strength)))

    def notes(self, statistic: Moments) -> list[str]:
        return super().notes(statistic) + unused_mean_notes(self.prior.mean, self.prior.strength, "strength")
