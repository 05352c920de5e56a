from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.ellipsoid import Ellipsoid
from estimators.distributions.multivariate import Elliptical
from estimators.errors import BadSpecification
from estimators.estimate import Estimate
from estimators.fits.recent import keep_recent
from estimators.kinds.matrices import Entries, Matrix, agreed_size, positive_definite, rectangular
from estimators.kinds.shared import unused_mean_notes
from estimators.kinds.vectors.shared import OnVectors
from estimators.numeric import LARGEST, Array
from estimators.schema import Schema
from estimators.statistics.moments import VectorMoments
from estimators.statistics.triangular import COLLINEAR, inverse_of, lengths, triangle_of

_LACKING = "needs an observation, or a prior with a `covariance`"


class GaussianPrior(Schema):
    mean: Entries | None = None
    """The mean expected beforehand. It counts only with a `covariance`."""
    covariance: Matrix | None = None
    """How unsure that expectation is. Without it the prior is flat."""

    @model_validator(mode="after")
    def _has_mean(self) -> Self:
        if self.covariance and self.mean is None:
            raise ValueError("a `covariance` needs a `mean`")
        return self


class Params(Schema):
    noise_covariance: Matrix
    """The covariance of one vector of readings."""
    matrix: Matrix | None = None
    """A in y = Aμ + b + noise: a row for each reading, a column for each entry of μ. The identity by default."""
    offset: Entries | None = None
    """b in y = Aμ + b + noise: each reading's known bias. 0 by default."""


def _whitener(covariance: Array) -> Array:
    """The matrix that takes vectors with this covariance to standard ones."""
    return Ellipsoid(covariance).whiten(np.eye(len(covariance))).T


class MultivariateGaussianMean(OnVectors):
    """The mean μ behind vectors of up to 256 readings whose noise is known.

    With `matrix` and `offset` it fuses readings y = Aμ + b + noise, such as several instruments that measure one
    thing. The posterior and the prediction are Gaussian. Bishop, sections 2.3.3 and 2.3.6.
    """

    name = "multivariate_gaussian_mean"
    use = "a position or true value, fused from instruments whose noise is known"
    example: ClassVar = {
        "spec": {
            "params": {
                "noise_covariance": [[0.25, 0, 0], [0, 0.25, 0], [0, 0, 0.09]],
                "matrix": [[1, 0], [0, 1], [1, 1]],
                "offset": [0, 0, 1.5],
            }
        },
        "observations": {
            "values": [
                [4.2, 6.7, 12.4], [3.6, 7.3, 12.8], [4.5, 7.1, 12.3], [3.9, 6.4, 12.6], [4.1, 7.6, 12.2],
                [3.3, 6.9, 12.5], [4.7, 7.2, 12.9], [4.0, 6.5, 12.1], [3.8, 7.4, 12.7], [4.3, 6.8, 12.5],
            ]
        },
    }  # fmt: skip
    posterior_family = "gaussian"
    prior: GaussianPrior
    params: Params

    @np.errstate(all="ignore")
    def __init__(self, prior: GaussianPrior, params: Params) -> None:
        super().__init__(prior, params)
        self.noise = positive_definite(params.noise_covariance, "params.noise_covariance")
        readings = {"params.noise_covariance": self.noise, "params.offset": params.offset}
        self.size = agreed_size({**readings, "params.matrix": params.matrix})
        self.matrix = rectangular(params.matrix, "params.matrix") if params.matrix else np.eye(len(self.noise))
        unknowns = "the rows of params.matrix" if params.matrix else "params.noise_covariance"
        agreed_size({unknowns: self.matrix[0], "prior.mean": prior.mean, "prior.covariance": prior.covariance})
        self.offset = np.array(params.offset or 0.0)
        self.whitener = _whitener(self.noise)
        self.design = self.whitener @ self.matrix
        if not (abs(self.design) <= LARGEST).all():
            raise BadSpecification("params.noise_covariance: is so small beside the readings' scale that it overflows")
        width = self.matrix.shape[1]
        self.prior_mean, self.prior_rows = np.zeros(width), np.zeros((0, width))
        if prior.covariance:
            self.prior_mean = np.array(prior.mean)
            self.prior_rows = _whitener(positive_definite(prior.covariance, "prior.covariance"))
        elif (abs(triangle_of(self.design).diagonal()) <= COLLINEAR * lengths(self.design, 0)).any():
            raise BadSpecification(
                "params.matrix: its columns are not independent, so the readings cannot settle every entry of the "
                "mean; give a prior `mean` and `covariance`"
            )

    def _solve(self, statistic: VectorMoments, guess: Array) -> tuple[Array, Array]:
        """The mean and a root of its covariance, by least squares on the readings and the prior together."""
        gap = statistic.gap_to(self.matrix @ guess + self.offset)
        readings = np.sqrt(statistic.weight) * np.column_stack([self.design, self.whitener @ gap])
        prior = np.column_stack([self.prior_rows, self.prior_rows @ (self.prior_mean - guess)])
        triangle = triangle_of(np.vstack([readings, prior]))
        root = inverse_of(triangle[:-1, :-1])
        return guess + root @ triangle[:-1, -1], root

    @keep_recent
    def _fit(self, statistic: VectorMoments) -> tuple[Array, Array] | None:
        if not statistic.weight and not len(self.prior_rows):
            return None
        # A second round gives small entries back the digits that large ones took in the first.
        return self._solve(statistic, self._solve(statistic, self.prior_mean)[0])

    def posterior(self, statistic: VectorMoments) -> dict[str, Any] | None:
        if (fit := self._fit(statistic)) is None:
            return None
        mean, root = fit
        return {"mean": mean, "covariance": root @ root.T}

    def estimates(self, statistic: VectorMoments) -> dict[str, Estimate]:
        if (posterior := self.posterior(statistic)) is None:
            return {"mean": Estimate(note=_LACKING)}
        mean = Elliptical(posterior["mean"], posterior["covariance"])
        return {"mean": Estimate(mean.marginals(), draw=mean.sample)}

    def predictive(self, statistic: VectorMoments, extra: None) -> Distribution | Undefined:
        if (fit := self._fit(statistic)) is None:
            return Undefined(_LACKING)
        mean, root = self.matrix @ fit[0], self.matrix @ fit[1]
        return Elliptical(mean + self.offset, self.noise + root @ root.T)

    def notes(self, statistic: VectorMoments) -> list[str]:
        return unused_mean_notes(self.prior.mean, self.prior.covariance, "covariance")

    def effort(self, statistic: VectorMoments) -> float:
        return 400.0 + 0.5 * max(self.noise.size, self.prior_rows.size)
