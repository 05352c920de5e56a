from typing import Any, ClassVar

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.positive import Gamma, InverseGamma, Lomax
from estimators.estimate import Estimate
from estimators.evidence import LEAST_VALUES, Evidence
from estimators.fits.dispersion import of_waits
from estimators.kinds.base import Nothing, require
from estimators.kinds.shared import GammaPrior, OnTally, evidence_of_rate, gamma_posterior
from estimators.numeric import Numbers
from estimators.statistics.base import RETRACTION_PRECISION, never_held
from estimators.statistics.tally import Tally

_LACKING = "needs a waiting time above 0"


class Exponential(OnTally):
    """The rate of events, and the mean wait, from the times between them.

    The posterior of the rate is Gamma and the prediction Lomax. The prior's `shape` counts waits imagined beforehand,
    and its `rate` is their total length.
    """

    name = "exponential"
    use = "the time between events, such as failures or arrivals"
    example: ClassVar = {"observations": {"values": [12.5, 3.1, 40.2, 7.7, 19.0, 1.4]}}
    posterior_family = "gamma"
    prior: GammaPrior
    params: Nothing

    def check(self, value: Numbers, extra: None) -> None:
        require(value >= 0, "value", value, "a waiting time, which is at least 0")

    def split(self, value: Numbers, extra: None) -> tuple[Numbers, Numbers]:
        return 1.0 + 0.0 * value, value

    def remove(self, statistic: Tally, value: float, extra: None, weight: float) -> Tally:
        left = super().remove(statistic, value, extra, weight)
        if not left.events and left.against > RETRACTION_PRECISION * statistic.against:
            raise never_held()
        return left

    def posterior(self, statistic: Tally) -> dict[str, Any] | None:
        return gamma_posterior(self.prior.shape, self.prior.rate, statistic)

    def estimates(self, statistic: Tally) -> dict[str, Estimate]:
        posterior = self.posterior(statistic)
        if posterior is None:
            return {"rate": Estimate(note=_LACKING), "mean": Estimate(note=_LACKING)}
        return {"rate": Estimate(Gamma(**posterior)), "mean": Estimate(InverseGamma(*posterior.values()))}

    def evidence(self, statistic: Tally, name: str) -> Evidence:
        dispersion = of_waits(statistic)
        if name == "rate":
            return evidence_of_rate(statistic, dispersion)
        wait = statistic.against / (statistic.events or 1.0)
        doubt = f"has fewer than {LEAST_VALUES} waits" if dispersion.dof < LEAST_VALUES - 1 else None
        return Evidence(wait, statistic.events, dispersion.factor * wait * wait, dispersion.dof, doubt=doubt)

    def predictive(self, statistic: Tally, extra: None) -> Distribution | Undefined:
        posterior = self.posterior(statistic)
        return Lomax(*posterior.values()) if posterior else Undefined(_LACKING)
