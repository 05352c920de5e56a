from typing import Any, ClassVar

import numpy as np

from estimators.distributions.base import NEEDS_ONE, NEEDS_TWO, Distribution, Undefined
from estimators.distributions.multivariate import Elliptical
from estimators.distributions.positive import inverse_gamma
from estimators.distributions.real import student_t
from estimators.estimate import Estimate
from estimators.inputs.fields import Vector
from estimators.kinds.base import Nothing
from estimators.kinds.shared import OnMoments
from estimators.numeric import Array, everywhere
from estimators.statistics.moments import Moments, VectorMoments


class Mean(OnMoments[Moments | VectorMoments]):
    """The running mean and variance of numbers or vectors, with no prior.

    Intervals are the classical Student-t and chi-square ones; those of the variance hold for Gaussian data only.
    Vectors add `covariance` and `covariance_ml`. Bishop, section 2.3.5.
    """

    name = "mean"
    use = "an average and its spread, such as a sensor's level"
    example: ClassVar = {"observations": {"values": [20.5, 20.7, 19.9, 21.2, 20.4]}}
    statistic = Moments | VectorMoments
    prior: Nothing
    params: Nothing
    value = Vector(or_number=True)
    is_vectorised = True

    def start(self) -> Moments:
        return Moments()

    def add(self, statistic: Any, value: Any, extra: None, weight: float) -> Any:
        return (statistic if statistic.weight or type(value) is float else VectorMoments()).add(value, weight)

    def add_many(self, statistic: Any, values: Array, extras: None, weights: Array) -> Any:
        return (statistic if statistic.weight or values.ndim == 1 else VectorMoments()).add_many(values, weights)

    def estimates(self, statistic: Moments | VectorMoments) -> dict[str, Estimate]:
        weight, dof = statistic.weight, statistic.weight - 1
        if not everywhere(weight > 0):
            return {name: Estimate(note=NEEDS_ONE) for name in ("mean", "variance", "variance_ml")}
        is_vector = isinstance(statistic, VectorMoments)
        scatter = np.diagonal(statistic.scatter) if is_vector else statistic.scatter
        if everywhere(dof > 0):
            error = np.sqrt(scatter / dof / weight)
            spread, relative_error = inverse_gamma(dof / 2, scatter / 2), np.sqrt(2 / dof)
            found = {
                "mean": Estimate(student_t(dof, statistic.mean, error), statistic.mean, error),
                "variance": Estimate(spread, scatter / dof, scatter / dof * relative_error),
                "variance_ml": Estimate(spread, scatter / weight, scatter / weight * relative_error),
            }
            if isinstance(statistic, VectorMoments):
                found["mean"].draw = Elliptical(statistic.mean, statistic.scatter / dof / weight, dof).sample
        else:
            found = {
                "mean": Estimate(value=statistic.mean, note=f"its interval {NEEDS_TWO}"),
                "variance": Estimate(note=NEEDS_TWO),
                "variance_ml": Estimate(value=scatter / weight, note=f"its interval {NEEDS_TWO}"),
            }
        if is_vector:
            found["covariance"] = Estimate(value=statistic.scatter / dof) if dof > 0 else Estimate(note=NEEDS_TWO)
            found["covariance_ml"] = Estimate(value=statistic.scatter / weight)
        return found

    def predictive(self, statistic: Moments | VectorMoments, extra: None) -> Distribution | Undefined:
        weight = statistic.weight
        size = len(statistic.mean) if isinstance(statistic, VectorMoments) else 1
        if not everywhere(weight > size):
            return Undefined(NEEDS_TWO if size == 1 else f"needs a total weight above {size}, the vectors' length")
        dof = weight - size
        shape = statistic.scatter / dof * (1 + 1 / weight)
        if isinstance(statistic, VectorMoments):
            return Elliptical(statistic.mean, np.asarray(shape), dof)
        return student_t(dof, statistic.mean, np.sqrt(shape))

    def effort(self, statistic: Moments | VectorMoments) -> float:
        return 50.0 + np.size(statistic.scatter)
