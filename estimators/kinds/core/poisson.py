from typing import Any, ClassVar

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.counting import NegativeBinomial
from estimators.distributions.positive import Gamma
from estimators.estimate import Estimate
from estimators.inputs.fields import Number
from estimators.kinds.base import Nothing, require
from estimators.kinds.shared import OnTally, gamma_posterior, require_count
from estimators.numeric import Numbers
from estimators.schema import NonNegative, Schema
from estimators.statistics.base import RETRACTION_PRECISION, never_held
from estimators.statistics.tally import Tally

_LACKING = "needs some exposure and, if the prior's `shape` is 0, an event"


class RatePrior(Schema):
    shape: NonNegative = 0.5
    """Events imagined beforehand. The default is Jeffreys's prior."""
    rate: NonNegative = 0.0
    """The exposure over which they were imagined."""


class Poisson(OnTally):
    """The rate of events, from counts that each cover an `exposure` such as hours or kilometres.

    The posterior is Gamma and the prediction negative binomial.
    """

    name = "poisson"
    use = "how often something happens, such as errors an hour"
    example: ClassVar = {"observations": {"values": [3, 0, 7, 2, 4], "exposure": [1, 0.5, 2, 1, 1]}}
    posterior_family = "gamma"
    prior: RatePrior
    params: Nothing
    extra = Number("exposure", default=1.0)

    def check(self, value: Numbers, extra: Numbers) -> None:
        require_count(value)
        require((extra > 0) | ((extra == 0) & (value == 0)), "exposure", extra, "above 0, or 0 with no events")

    def split(self, value: Numbers, extra: Numbers) -> tuple[Numbers, Numbers]:
        return value, extra

    def remove(self, statistic: Tally, value: float, extra: float, weight: float) -> Tally:
        left = super().remove(statistic, value, extra, weight)
        if not left.against and left.events > RETRACTION_PRECISION * max(statistic.events, 1.0):
            raise never_held()
        return left

    def posterior(self, statistic: Tally) -> dict[str, Any] | None:
        return gamma_posterior(self.prior.shape, self.prior.rate, statistic)

    def estimates(self, statistic: Tally) -> dict[str, Estimate]:
        posterior = self.posterior(statistic)
        return {"rate": Estimate(Gamma(**posterior)) if posterior else Estimate(note=_LACKING)}

    def predictive(self, statistic: Tally, extra: Numbers) -> Distribution | Undefined:
        posterior = self.posterior(statistic)
        return NegativeBinomial(**posterior, exposure=extra) if posterior else Undefined(_LACKING)
