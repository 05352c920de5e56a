from typing import Any, ClassVar

import numpy as np

from estimators.distributions.base import NEEDS_ONE, Distribution, Undefined
from estimators.distributions.real import student_t
from estimators.estimate import Estimate
from estimators.kinds.shared import GammaPrior, OnMoments, precision_and_variance
from estimators.numeric import everywhere
from estimators.schema import Real, Schema
from estimators.statistics.moments import Moments


class Params(Schema):
    known_mean: Real
    """The value that readings scatter about."""


class GaussianPrecision(OnMoments[Moments]):
    """The precision (1 / variance) of Gaussian data whose mean is known.

    The posterior is Gamma and the prediction Student-t. Bishop, section 2.3.6.
    """

    name = "gaussian_precision"
    use = "an instrument's noise, from readings of a known standard"
    example: ClassVar = {
        "spec": {"params": {"known_mean": 100}},
        "observations": {"values": [100.2, 99.7, 100.1, 99.9, 100.4, 99.8]},
    }
    statistic = Moments
    posterior_family = "gamma"
    prior: GammaPrior
    params: Params
    is_vectorised = True

    def posterior(self, statistic: Moments) -> dict[str, Any] | None:
        shape = self.prior.shape + statistic.weight / 2
        rate = self.prior.rate + statistic.scatter_about(self.params.known_mean) / 2
        return {"shape": shape, "rate": rate} if everywhere(shape > 0) else None

    def estimates(self, statistic: Moments) -> dict[str, Estimate]:
        return precision_and_variance(**self.posterior(statistic) or {"shape": 0, "rate": 0}, lacking=NEEDS_ONE)

    def predictive(self, statistic: Moments, extra: None) -> Distribution | Undefined:
        posterior = self.posterior(statistic)
        if posterior is None:
            return Undefined(NEEDS_ONE)
        shape, rate = posterior.values()
        return student_t(2 * shape, self.params.known_mean, np.sqrt(rate / shape))
