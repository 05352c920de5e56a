import math
from typing import Any, ClassVar

import numpy as np

from estimators.distributions.base import Distribution, where
from estimators.distributions.beta_binomial import beta_binomial
from estimators.distributions.positive import Beta
from estimators.estimate import Estimate, proportion
from estimators.evidence import Evidence
from estimators.fits.dispersion import LEAST_DOF, Dispersion, of_trials
from estimators.inputs.fields import Number
from estimators.kinds.base import Nothing, require
from estimators.kinds.shared import OnDispersedTally, require_count
from estimators.numeric import Numbers, everywhere, is_whole
from estimators.schema import Positive, Schema
from estimators.statistics.tally import Tally

_MOST_CORRELATION = 0.999


class BetaPrior(Schema):
    alpha: Positive = 1.0
    """Successes imagined beforehand."""
    beta: Positive = 1.0
    """Failures imagined beforehand."""


class Bernoulli(OnDispersedTally):
    """The probability of success, from 0/1 outcomes or from successes out of `trials`.

    The posterior is Beta and the prediction Beta-binomial. `probability_ml` is the plain share, with Wilson's
    interval. Rows of several trials may vary more than independent trials would. Once they clearly do (p < 1e-6),
    intervals and predictions widen to the spread observed, with a note. Bishop, section 2.1.1.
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

    def dispersion(self, statistic: Tally) -> Dispersion:
        return of_trials(statistic)

    def _widened(self, statistic: Tally, widening: Numbers) -> tuple[Numbers, Numbers]:
        """Alpha and beta with the posterior's mean, as sure as `widening` times fewer trials would leave them."""
        alpha, beta = self.posterior(statistic).values()
        if everywhere(widening == 1):
            return alpha, beta
        kept = (self.prior.alpha + self.prior.beta + (statistic.events + statistic.against) / widening) / (alpha + beta)
        return alpha * kept, beta * kept

    def estimates(self, statistic: Tally) -> dict[str, Estimate]:
        widening = self.widening(statistic)
        return {
            "probability": Estimate(Beta(*self._widened(statistic, widening))),
            "probability_ml": proportion(
                statistic.events / widening, (statistic.events + statistic.against) / widening
            ),
        }

    def predictive(self, statistic: Tally, extra: Numbers) -> Distribution:
        widening = 1.0 if everywhere(extra == 1) else self.widening(statistic)
        alpha, beta = self._widened(statistic, widening)
        if everywhere(widening == 1):
            return beta_binomial(alpha, beta, extra)
        # Each row has a probability of its own, so its trials are correlated as those of a typical row were.
        typical = (statistic.tracked_events + statistic.tracked_against) / (self.dispersion(statistic).dof + 1)
        within = np.minimum((widening - 1) / np.maximum(typical - 1, 1e-9), _MOST_CORRELATION)
        correlation = within + (1 - within) / (alpha + beta + 1)
        kept = where(widening > 1, (1 / correlation - 1) / (alpha + beta), 1.0)
        return beta_binomial(alpha * kept, beta * kept, extra)

    def evidence(self, statistic: Tally, name: str) -> Evidence:
        trials, dispersion = statistic.events + statistic.against, self.dispersion(statistic)
        share = statistic.events / (trials or 1.0)
        # One row of totals shows no dispersion, and is taken for independent trials.
        factor, dof = (dispersion.factor, dispersion.dof) if dispersion.dof >= LEAST_DOF else (1.0, math.inf)
        return Evidence(share, trials, factor * share * (1 - share), dof, "binomial", trials)
