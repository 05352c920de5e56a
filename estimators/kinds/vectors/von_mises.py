import cmath
import math
from typing import Annotated, ClassVar

from pydantic import Field

from estimators.distributions.base import NEEDS_ONE, NEEDS_TWO, Distribution, Undefined
from estimators.distributions.bessel import length_of
from estimators.distributions.circular import FixedAngle, MeanDirection, VonMises, wrap
from estimators.distributions.real import PointMass
from estimators.distributions.tabulated import Tabulated
from estimators.estimate import Estimate
from estimators.fits.concentration import chance_if_uniform, concentration_posterior, fit_concentration
from estimators.kinds.base import Kind, Nothing
from estimators.numeric import LARGEST, Array, Numbers
from estimators.schema import Schema
from estimators.statistics.resultant import Resultant

_NO_DIRECTION = 1e-12
"""A resultant shorter than this is rounding error."""
_NO_SPREAD = 1e-140
"""Below this shortfall the concentration's square would overflow."""


class Params(Schema):
    period: Annotated[float, Field(ge=1 / LARGEST, le=LARGEST)] = math.tau
    """One full turn: 360 for degrees, 24 for hours of the day. Radians by default."""


def _fitted(posterior: Tabulated, value: float, if_uniform: float) -> Estimate:
    """The interval starts at 0 while uniform angles cannot be ruled out."""

    def interval(level: float) -> tuple[Numbers, Numbers]:
        lower, upper = posterior.interval(level)
        return 0.0 if if_uniform > (1 - level) / 2 else lower, upper

    return Estimate(posterior, value, interval=interval)


class VonMisesAngles(Kind[Resultant]):
    """The mean direction of angles or times of day, and how tightly they cluster.

    Values are the maximum-likelihood ones, with the exact root for `concentration`. `direction` lies in
    [0, period). Its interval may wrap, with `lower` above `upper`, and is the whole period while the angles could be
    uniform. The prediction is the fitted von Mises distribution, with the circular sd; its `cdf` and quantiles count
    from 0. Bishop, section 2.3.8.
    """

    name = "von_mises"
    use = "a typical direction or time of day, such as the wind's or a user's logins"
    example: ClassVar = {
        "spec": {"params": {"period": 360}},
        "observations": {"values": [62.0, 85.0, 41.0, 110.0, 73.0, 355.0, 58.0, 96.0, 24.0, 67.0, 79.0, 48.0]},
    }
    statistic = Resultant
    prior: Nothing
    params: Params
    rows_to_bound = 20
    row_effort = 0.1

    def _radians(self, angle: Numbers) -> Numbers:
        # The remainder is exact, so a Unix time keeps its time of day.
        return wrap(angle, self.params.period) / self.params.period * math.tau

    def add(self, statistic: Resultant, value: float, extra: None, weight: float) -> Resultant:
        return statistic.add(self._radians(value), weight)

    def add_many(self, statistic: Resultant, values: Array, extras: None, weights: Array) -> Resultant:
        return statistic.add_many(self._radians(values), weights)

    def remove(self, statistic: Resultant, value: float, extra: None, weight: float) -> Resultant:
        return statistic.remove(self._radians(value), weight)

    def _direction(self, statistic: Resultant) -> float:
        return float(wrap(cmath.phase(statistic.mean) / math.tau * self.params.period, self.params.period))

    def estimates(self, statistic: Resultant) -> dict[str, Estimate]:
        names = ("direction", "concentration", "resultant_length")
        if not statistic.weight:
            return {name: Estimate(note=NEEDS_ONE) for name in names}
        found = dict(zip(names, self._estimates(statistic), strict=True))
        if statistic.length < _NO_DIRECTION:
            found["direction"] = Estimate(note="the angles cancel out, so they have no mean direction")
        return found

    def _estimates(self, statistic: Resultant) -> tuple[Estimate, Estimate, Estimate]:
        weight, length, shortfall = statistic.weight, statistic.length, statistic.shortfall
        direction, period = self._direction(statistic), self.params.period
        if weight <= 1:
            note = f"its interval {NEEDS_TWO}"
            return Estimate(value=direction, note=note), Estimate(note=NEEDS_TWO), Estimate(value=length, note=note)
        if shortfall < _NO_SPREAD:
            infinite = Estimate(note="is infinite while the angles have no spread")
            return Estimate(FixedAngle(direction, period)), infinite, Estimate(PointMass(1.0))
        fitted = fit_concentration(length, shortfall)
        error = 1 / math.sqrt((weight - 1) * max(length * fitted, _NO_DIRECTION**2))
        posterior = concentration_posterior(weight, length, shortfall, fitted)
        if_uniform = chance_if_uniform(weight, shortfall, fitted)
        return (
            Estimate(MeanDirection(direction, period, weight - 1, error)),
            _fitted(posterior, fitted, if_uniform),
            _fitted(Tabulated(length_of(posterior.values), posterior.scores), length, if_uniform),
        )

    def predictive(self, statistic: Resultant, extra: None) -> Distribution | Undefined:
        if statistic.weight <= 1:
            return Undefined(NEEDS_TWO)
        direction, period = self._direction(statistic), self.params.period
        if statistic.shortfall < _NO_SPREAD:
            return FixedAngle(direction, period)
        if statistic.length < _NO_DIRECTION:
            return VonMises(0.0, period, 0.0)
        return VonMises(direction, period, fit_concentration(statistic.length, statistic.shortfall))

    def effort(self, statistic: Resultant) -> float:
        return 1000.0
