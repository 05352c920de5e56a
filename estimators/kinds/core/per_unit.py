import math
from typing import Any, ClassVar

import numpy as np

from estimators.distributions.base import NEEDS_ONE
from estimators.distributions.positive import Beta
from estimators.distributions.real import student_t
from estimators.errors import BadRow
from estimators.estimate import Estimate
from estimators.evidence import Evidence, evidence_of_mean
from estimators.inputs.fields import Number
from estimators.inputs.identifiers import Identifier
from estimators.kinds.base import HEADROOM, Capability, Kind, Nothing
from estimators.kinds.core.bernoulli import BetaPrior
from estimators.numeric import Array
from estimators.statistics.unit_totals import MAX_UNITS, UnitTotals


class PerUnit(Kind[UnitTotals]):
    """The total per user, or other `unit`, from raw events in any order: 0 for a visit, an amount for each order.

    A unit's values add up, and the units are the sample, so a repeat buyer counts once. A refund is a negative value.
    `mean` is the total per unit, with a Student-t interval. `probability` is the share of units whose total is above
    0, under the prior of `bernoulli`. It is exact for up to 5,000,000 units, at 16 bytes each. It keeps a 62-bit digest
    of each id and never the id, and a merge adds the totals of the units that both have.
    """

    name = "per_unit"
    use = "revenue or conversion per user, from visits and orders as they come"
    example: ClassVar = {
        "observations": {
            "values": [0, 0, 0, 24.5, 0, 0, 12.0, 0, 61.9],
            "unit": ["u17", "u22", "u31", "u17", "u40", "u22", "u17", "u58", "u40"],
        }
    }
    statistic = UnitTotals
    prior: BetaPrior
    params: Nothing
    value = Number(booleans=True)
    extra = Identifier("unit")
    capabilities = frozenset([Capability.MERGE])
    row_effort = 2.0

    def check(self, value: Any, extra: Any) -> None:
        if extra is None:
            raise BadRow("unit", "is not given; per_unit needs the id of the user, or other unit, that a row is about")

    def add(self, statistic: UnitTotals, value: float, extra: float, weight: float) -> UnitTotals:
        return statistic.add(np.array([extra]), np.array([value]))

    def add_many(self, statistic: UnitTotals, values: Array, extras: Array, weights: Array) -> UnitTotals:
        keys, places = np.unique(extras, return_inverse=True)
        amounts, turnovers = (np.bincount(places, each).astype(float) for each in (values, abs(values)))
        return statistic.add(keys, amounts, turnovers)

    def has_room(self, statistic: UnitTotals) -> bool:
        return statistic.moments.weight + HEADROOM <= MAX_UNITS and statistic.moments.faded(2.0**20).is_finite()

    def estimates(self, statistic: UnitTotals) -> dict[str, Estimate]:
        moments, units = statistic.moments, statistic.moments.weight
        if units > 1:
            error = math.sqrt(moments.scatter / (units - 1) / units)
            mean = Estimate(student_t(units - 1, moments.mean, error), moments.mean, error)
        else:
            mean = (
                Estimate(value=moments.mean, note="its interval needs two units") if units else Estimate(note=NEEDS_ONE)
            )
        share = Beta(self.prior.alpha + statistic.positive, self.prior.beta + units - statistic.positive)
        return {"mean": mean, "probability": Estimate(share)}

    def evidence(self, statistic: UnitTotals, name: str) -> Evidence:
        units = statistic.moments.weight
        if name == "mean":
            return evidence_of_mean(statistic.moments, units)
        share = statistic.positive / (units or 1.0)
        return Evidence(share, units, share * (1 - share), max(units - 1, 1.0), "binomial", units)

    def details(self, statistic: UnitTotals) -> dict[str, Any]:
        return {"units": int(statistic.moments.weight)}
