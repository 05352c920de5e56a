"""What the kinds for Gaussian vectors have in common."""

from typing import Any

import numpy as np

from estimators.distributions.ellipsoid import Ellipsoid
from estimators.distributions.wishart import Wishart
from estimators.errors import BadSpecification
from estimators.estimate import Estimate
from estimators.inputs.fields import Vector
from estimators.kinds.matrices import positive_definite
from estimators.kinds.shared import OnMoments
from estimators.numeric import Numbers
from estimators.state import Layout
from estimators.statistics.moments import VectorMoments

FLAT = "an entry is constant, or follows from the others to within rounding"


class OnVectors(OnMoments[VectorMoments]):
    statistic = VectorMoments
    value = Vector()
    row_effort = 1.0
    size: int | None
    """The vectors' length, where the specification fixes it."""

    def layout(self) -> Layout:
        return Layout(self.size)

    def start(self) -> VectorMoments:
        return VectorMoments.empty(self.size or 0)

    def effort(self, statistic: VectorMoments) -> float:
        return 500.0 + 1.5 * statistic.scatter.size


@np.errstate(all="ignore")
def prior_scatter(scale: list[list[float]] | None) -> Numbers:
    """The inverse of a Wishart prior's `scale`; 0 without one."""
    scatter: Numbers = 0.0 if scale is None else Ellipsoid(positive_definite(scale, "prior.scale")).inverse()
    if not np.all(abs(scatter) <= 1e300):
        raise BadSpecification("prior.scale: is so small that its inverse overflows")
    return scatter


def needs_more(size: int, default_needs: int) -> str:
    if not size:
        return "needs more observations than the vectors have entries"
    return f"needs more data; with the default prior, {default_needs} observations of {size} entries"


def covariance_estimate(wishart: Wishart) -> Estimate:
    return Estimate(wishart.covariances(), draw=wishart.draw_covariances)


def wishart_parameters(wishart: Wishart | None) -> dict[str, Any] | None:
    return None if wishart is None or wishart.scale is None else {"scale": wishart.scale, "dof": wishart.dof}


def flat_notes(wishart: Wishart | None) -> list[str]:
    flat = wishart is not None and wishart.scale is None
    return [f"posterior: {FLAT}, so `scale` is infinite and predictions have no density"] if flat else []
