from typing import Any, ClassVar

from estimators.distributions.base import Distribution
from estimators.distributions.beta_binomial import beta_binomial
from estimators.distributions.positive import Beta
from estimators.estimate import Estimate, proportion
from estimators.inputs.fields import Number
from estimators.kinds.base import Nothing, require
from estimators.kinds.shared import OnTally, require_count
from estimators.numeric import Numbers, is_whole
from estimators.schema import Positive, Schema
from estimators.statistics.tally import Tally


class BetaPrior(Schema):
    alpha: Positive = 1.0
    """Successes imagined beforehand."""
    beta: Positive = 1.0
    """Failures imagined beforehand."""


class Bernoulli(OnTally):
    """The probability of success, from 0/1 outcomes or from successes out of `trials`.

    The posterior is Beta and the prediction Beta-binomial. `probability_ml` is the plain share, with Wilson's
    interval. Bishop, section 2.1.1.
    """

    name = "bernoulli"
    use = "a success rate, such as conversions or defects"
    example: ClassVar = {"observations": {"values": [1, 0, 0, 1, 1, 0, 1, 1]}}
    posterior_family = "beta"
    prior: BetaPrior
    params: Nothing
    value = Number(booleans=True)
    extra = Number("trials", default=1.0)
    against_unit = 1.0

    def check(self, value: Numbers, extra: Numbers) -> None:
        if type(value) is float and extra == 1 and value in (0, 1):
            return
        require_count(extra, "trials")
        possible = (value >= 0) & (value <= extra) & is_whole(value)
        require(possible, "value", value, "a whole number from 0 to `trials`, which is 1 unless given")

    def split(self, value: Numbers, extra: Numbers) -> tuple[Numbers, Numbers]:
        return value, extra - value

    def posterior(self, statistic: Tally) -> dict[str, Any]:
        return {"alpha": self.prior.alpha + statistic.events, "beta": self.prior.beta + statistic.against}

    def estimates(self, statistic: Tally) -> dict[str, Estimate]:
        return {
            "probability": Estimate(Beta(**self.posterior(statistic))),
            "probability_ml": proportion(statistic.events, statistic.events + statistic.against),
        }

    def predictive(self, statistic: Tally, extra: Numbers) -> Distribution:
        return beta_binomial(**self.posterior(statistic), trials=extra)
