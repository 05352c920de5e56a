import math
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from estimators.distributions.base import NEEDS_ONE, Distribution, Undefined
from estimators.distributions.counting import Bernoulli, Poisson
from estimators.distributions.positive import Exponential
from estimators.distributions.real import gaussian
from estimators.estimate import Estimate
from estimators.inputs.fields import Number
from estimators.kinds.base import Capability, Kind, Nothing, require
from estimators.kinds.core.robbins_monro import Schedule
from estimators.kinds.shared import require_count
from estimators.numeric import Numbers
from estimators.schema import Real
from estimators.statistics.path import Path

_RANGES = {
    "gaussian": (-math.inf, math.inf),
    "bernoulli": (0, 1),
    "poisson": (0, math.inf),
    "exponential": (0, math.inf),
}


class Params(Schedule):
    family: Literal["gaussian", "bernoulli", "poisson", "exponential"]
    """The distribution of the data."""
    start: Real = 0.0
    """The first guess of its mean."""

    @model_validator(mode="after")
    def _starts_in_range(self) -> Self:
        low, high = _RANGES[self.family]
        if not low <= self.start <= high:
            raise ValueError(f"`start` is not a possible mean of the {self.family} family")
        return self


class RobbinsMonroML(Kind[Path]):
    """The maximum-likelihood mean of an exponential family, by stochastic approximation.

    Each step follows the score over the Fisher information, which is value − θ, so the defaults give the running
    mean. The prediction is the fitted family, with no allowance for error in the fit. Bishop, section 2.3.5.
    """

    name = "robbins_monro_ml"
    use = "a mean by stochastic approximation, with step sizes of my own"
    example: ClassVar = {"spec": {"params": {"family": "poisson"}}, "observations": {"values": [2, 5, 3, 1, 4, 3]}}
    statistic = Path
    rows_to_bound = 25
    prior: Nothing
    params: Params
    capabilities = frozenset([Capability.PREDICT])
    depends_on_order = True
    row_effort = 4.0

    def __init__(self, prior: Nothing, params: Params) -> None:
        super().__init__(prior, params)
        self.value = Number(booleans=params.family == "bernoulli")

    def start(self) -> Path:
        return Path(self.params.start)

    def check(self, value: Numbers, extra: None) -> None:
        match self.params.family:
            case "bernoulli":
                require((value == 0) | (value == 1), "value", value, "0 or 1")
            case "poisson":
                require_count(value)
            case "exponential":
                require(value >= 0, "value", value, "a waiting time, which is at least 0")

    def add(self, statistic: Path, value: float, extra: None, weight: float) -> Path:
        steps = statistic.steps + 1
        step = self.params.step(steps)
        mean = value if step == 1 else statistic.level + step * (value - statistic.level)
        low, high = _RANGES[self.params.family]
        return Path(float(min(max(mean, low), high)), steps, statistic.seen.add(value, 1.0))

    def has_room(self, statistic: Path) -> bool:
        step = self.params.step(max(statistic.steps, 1))
        return abs(statistic.level) < 1e40 and statistic.seen.scatter < 1e200 and step <= 1

    def estimates(self, statistic: Path) -> dict[str, Estimate]:
        return {"mean": Estimate(value=statistic.level) if statistic.steps else Estimate(note=NEEDS_ONE)}

    def predictive(self, statistic: Path, extra: None) -> Distribution | Undefined:
        mean, family = statistic.level, self.params.family
        if statistic.steps < (2 if family == "gaussian" else 1):
            return Undefined("needs more data")
        if family == "gaussian":
            return gaussian(mean, statistic.seen.scatter_about(mean) / statistic.steps)
        if family == "exponential":
            return Exponential(1.0, 1 / mean) if mean else Undefined("needs a mean waiting time above 0")
        return Bernoulli(mean, 1 - mean) if family == "bernoulli" else Poisson(mean)
