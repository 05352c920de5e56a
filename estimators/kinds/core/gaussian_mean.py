from typing import Any, ClassVar, Self

from pydantic import model_validator

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.real import Gaussian
from estimators.estimate import Estimate
from estimators.kinds.shared import OnMoments, shrunk_mean, unused_mean_notes
from estimators.numeric import everywhere
from estimators.schema import Positive, Real, Schema
from estimators.statistics.moments import Moments

_LACKING = "needs an observation, or a prior with a `variance`"


class GaussianPrior(Schema):
    mean: Real | None = None
    """The mean expected beforehand. It counts only with a `variance`."""
    variance: Positive | None = None
    """How unsure that expectation is. Without it the prior is flat."""

    @model_validator(mode="after")
    def _has_mean(self) -> Self:
        if self.variance and self.mean is None:
            raise ValueError("a `variance` needs a `mean`")
        return self


class Params(Schema):
    noise_variance: Positive
    """The variance of one reading about the mean."""


class GaussianMean(OnMoments[Moments]):
    """The mean of Gaussian data whose noise is known.

    The posterior and the prediction are Gaussian. Bishop, section 2.3.6.
    """

    name = "gaussian_mean"
    use = "a true value, from an instrument whose noise is known"
    example: ClassVar = {
        "spec": {"params": {"noise_variance": 0.04}},
        "observations": {"values": [9.9, 10.2, 10.1, 9.8, 10.3]},
    }
    statistic = Moments
    posterior_family = "gaussian"
    prior: GaussianPrior
    params: Params
    is_vectorised = True

    def posterior(self, statistic: Moments) -> dict[str, Any] | None:
        noise = self.params.noise_variance
        prior_weight = min(noise / self.prior.variance, 1e300) if self.prior.variance else 0.0
        weight = prior_weight + statistic.weight
        if not everywhere(weight > 0):
            return None
        return {"mean": shrunk_mean(statistic, self.prior.mean, prior_weight), "variance": noise / weight}

    def estimates(self, statistic: Moments) -> dict[str, Estimate]:
        posterior = self.posterior(statistic)
        return {"mean": Estimate(Gaussian(**posterior)) if posterior else Estimate(note=_LACKING)}

    def predictive(self, statistic: Moments, extra: None) -> Distribution | Undefined:
        posterior = self.posterior(statistic)
        if posterior is None:
            return Undefined(_LACKING)
        return Gaussian(posterior["mean"], posterior["variance"] + self.params.noise_variance)

    def notes(self, statistic: Moments) -> list[str]:
        return unused_mean_notes(self.prior.mean, self.prior.variance, "variance")
