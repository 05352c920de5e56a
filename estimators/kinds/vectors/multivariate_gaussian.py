from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.multivariate import Elliptical
from estimators.distributions.wishart import Wishart
from estimators.estimate import Estimate
from estimators.fits.recent import keep_recent
from estimators.kinds.base import Nothing
from estimators.kinds.matrices import Entries, Matrix, agreed_size
from estimators.kinds.shared import shrunk_mean, unused_mean_notes
from estimators.kinds.vectors.shared import (
    OnVectors,
    covariance_estimate,
    flat_notes,
    needs_more,
    prior_scatter,
    wishart_parameters,
)
from estimators.numeric import Array
from estimators.schema import NonNegative, Schema
from estimators.statistics.moments import VectorMoments


class GaussianWishartPrior(Schema):
    mean: Entries | None = None
    """The mean expected beforehand. It counts only with a `strength`."""
    strength: NonNegative = 0.0
    """How many observations that expectation is worth."""
    scale: Matrix | None = None
    """Bishop's W: the precision expected beforehand, divided by `dof`. Without it the prior has no scale."""
    dof: Annotated[float, Field(ge=-1, le=1e100)] = -1.0
    """Of the Wishart prior on the precision: about how many observations `scale` is worth."""

    @model_validator(mode="after")
    def _has_mean(self) -> Self:
        if self.strength and self.mean is None:
            raise ValueError("a `strength` needs a `mean`")
        return self


class MultivariateGaussian(OnVectors):
    """The mean and covariance of Gaussian vectors of up to 256 entries.

    The posterior is Gaussian-Wishart and the prediction a multivariate Student-t, whose `tail` goes by Mahalanobis
    distance. To fill in a dead sensor from the others, predict a `value` with null in its place. With the default
    prior the prediction is the classical one, and vectors of one entry give the results of `gaussian`. Intervals off
    the covariance's diagonal are close approximations. Bishop, sections 2.3.1, 2.3.2 and 2.3.6.
    """

    name = "multivariate_gaussian"
    use = "how several measurements vary together, and whether a set of readings is odd"
    example: ClassVar = {
        "observations": {
            "values": [
                [20.1, 48.0], [21.4, 44.5], [19.2, 52.3], [22.8, 41.0], [20.7, 47.9], [18.5, 53.1],
                [23.3, 42.2], [21.0, 45.1], [19.8, 51.6], [22.1, 44.8], [20.4, 46.7], [21.7, 46.0],
            ]
        }
    }  # fmt: skip
    posterior_family = "gaussian_wishart"
    prior: GaussianWishartPrior
    params: Nothing

    def __init__(self, prior: GaussianWishartPrior, params: Nothing) -> None:
        super().__init__(prior, params)
        self.prior_scatter = prior_scatter(prior.scale)
        self.prior_mean = 0.0 if prior.mean is None else np.array(prior.mean)
        self.size = agreed_size({"prior.scale": prior.scale, "prior.mean": prior.mean})

    def _mean_and_strength(self, statistic: VectorMoments) -> tuple[Array, float]:
        return shrunk_mean(statistic, self.prior_mean, self.prior.strength), self.prior.strength + statistic.weight

    @keep_recent
    def _wishart(self, statistic: VectorMoments) -> Wishart | None:
        strength, scatter = self.prior.strength + statistic.weight, self.prior_scatter + statistic.scatter
        if self.prior.strength:
            gap = statistic.gap_to(self.prior_mean)
            scatter += np.outer(gap, gap) * (self.prior.strength / strength * statistic.weight)
        wishart = Wishart(scatter, self.prior.dof + statistic.weight)
        return wishart if strength > 0 and wishart.marginal_dof > 0 else None

    def _lacking(self, statistic: VectorMoments) -> str:
        return needs_more(len(statistic.mean), len(statistic.mean) + 1)

    def _student_t(self, statistic: VectorMoments, wishart: Wishart, noise: float) -> Elliptical:
        """The distribution of the mean plus `noise` times the covariance of one observation."""
        (mean, strength), dof = self._mean_and_strength(statistic), wishart.marginal_dof
        return Elliptical(mean, wishart.scatter / dof * (noise + 1 / strength), dof)

    def posterior(self, statistic: VectorMoments) -> dict[str, Any] | None:
        if (parameters := wishart_parameters(self._wishart(statistic))) is None:
            return None
        mean, strength = self._mean_and_strength(statistic)
        return {"mean": mean, "strength": strength, **parameters}

    def estimates(self, statistic: VectorMoments) -> dict[str, Estimate]:
        if (wishart := self._wishart(statistic)) is None:
            return {name: Estimate(note=self._lacking(statistic)) for name in ("mean", "covariance")}
        mean = self._student_t(statistic, wishart, noise=0.0)
        return {"mean": Estimate(mean.marginals(), draw=mean.sample), "covariance": covariance_estimate(wishart)}

    def predictive(self, statistic: VectorMoments, extra: None) -> Distribution | Undefined:
        if (wishart := self._wishart(statistic)) is None:
            return Undefined(self._lacking(statistic))
        return self._student_t(statistic, wishart, noise=1.0)

    def notes(self, statistic: VectorMoments) -> list[str]:
        unused = unused_mean_notes(self.prior.mean, self.prior.strength, "strength")
        return super().notes(statistic) + unused + flat_notes(self._wishart(statistic))
