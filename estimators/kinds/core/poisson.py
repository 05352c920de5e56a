from typing import Any, ClassVar

import numpy as np

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.counting import NegativeBinomial
from estimators.distributions.positive import Gamma
from estimators.estimate import Estimate
from estimators.evidence import Evidence
from estimators.fits.dispersion import Dispersion, of_counts
from estimators.inputs.fields import Number
from estimators.kinds.base import Nothing, require
from estimators.kinds.shared import OnDispersedTally, evidence_of_rate, gamma_posterior, require_count
from estimators.numeric import Numbers, everywhere
from estimators.schema import NonNegative, Schema
from estimators.statistics.base import RETRACTION_PRECISION, never_held
from estimators.statistics.tally import Tally

_LACKING = "needs some exposure and, if the prior's `shape` is 0, an event"


class RatePrior(Schema):
    shape: NonNegative = 0.5
    """Events imagined beforehand. The default is Jeffreys's prior."""
    rate: NonNegative = 0.0
    """The exposure over which they were imagined."""


class Poisson(OnDispersedTally):
    """The rate of events, from counts that each cover an `exposure` such as hours or kilometres.

    The posterior is Gamma and the prediction negative binomial. Real counts often come in bursts. Once the rows clearly
    vary more than a Poisson allows (p < 1e-6), intervals and predictions widen to the spread observed, with a note.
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

    def dispersion(self, statistic: Tally) -> Dispersion:
        return of_counts(statistic)

    def _widened(self, statistic: Tally, widening: Numbers) -> tuple[Numbers, Numbers] | None:
        """A shape and rate with the posterior's mean, as sure as `widening` times less exposure would leave them."""
        if (posterior := self.posterior(statistic)) is None:
            return None
        rate = self.prior.rate + statistic.against / widening
        return posterior["shape"] * (rate / posterior["rate"]), rate

    def estimates(self, statistic: Tally) -> dict[str, Estimate]:
        widened = self._widened(statistic, self.widening(statistic))
        return {"rate": Estimate(Gamma(*widened)) if widened else Estimate(note=_LACKING)}

    def predictive(self, statistic: Tally, extra: Numbers) -> Distribution | Undefined:
        widening = self.widening(statistic)
        if (widened := self._widened(statistic, widening)) is None:
            return Undefined(_LACKING)
        shape, rate = widened
        if everywhere(widening == 1):
            return NegativeBinomial(shape, rate, extra)
        # The variance is the mean times `widening`, plus what the doubt about the rate adds.
        kept = np.maximum(extra / (extra + (widening - 1) * rate + 1e-300), 1e-100)
        return NegativeBinomial(shape * kept, rate * kept, extra)

    def evidence(self, statistic: Tally, name: str) -> Evidence:
        return evidence_of_rate(statistic, self.dispersion(statistic))
