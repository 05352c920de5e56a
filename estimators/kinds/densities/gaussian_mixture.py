from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.blend import Blend
from estimators.distributions.positive import Beta
from estimators.distributions.real import PointMass, student_t
from estimators.distributions.vector_mixture import VectorMixture
from estimators.errors import BadRow, BadSpecification
from estimators.estimate import Estimate
from estimators.fits.cache import FITS, fingerprint, points_of
from estimators.fits.leading import leading_of
from estimators.fits.mixture import MixtureFit, explains, fit_mixture, mixture_effort
from estimators.fits.mixture_errors import MixtureErrors, mixture_errors
from estimators.kinds.sampled import OnSample, SampleParams, as_sent, constant
from estimators.schema import Whole
from estimators.statistics.sample import Sample

MAX_COMPONENTS = 32
MAX_WORK = 2**20
"""Capacity times components times the vectors' length."""
_FITTED_WHOLE = 1024
"""Up to this many rows, the fit is made afresh after each."""


class Params(SampleParams):
    components: Annotated[Whole, Field(ge=1, le=MAX_COMPONENTS)]
    """How many Gaussians. Times `capacity` and the vectors' length, it may be up to 1,048,576."""


@dataclass(eq=False)
class _Fitted:
    fit: MixtureFit
    of_vectors: bool

    @cached_property
    def predictive(self) -> Distribution:
        fit = self.fit
        if self.of_vectors:
            return VectorMixture(fit.weights, fit.means, fit.covariances)
        return Blend(fit.weights, fit.means.ravel(), np.sqrt(fit.covariances.ravel()))


class GaussianMixture(OnSample):
    """Numbers or vectors as a blend of a few Gaussians, ordered by their first coordinate.

    EM is run from several seeded starts on a bounded sample. Predictions add `responsibilities`: the probability that
    the value came from each component. A floor on the variance, relative to the data's spread, keeps the density finite
    where a component collapses onto repeated values. `weights` and `means` have large-sample intervals once the
    components are told apart. Vectors have up to 64 entries. Bishop, sections 2.3.9 and 9.2.
    """

    name = "gaussian_mixture"
    use = "the separate modes of a signal, such as a machine's idle and working power"
    example: ClassVar = {
        "spec": {"params": {"components": 2}},
        "observations": {
            "values": [
                *(41.0, 38.5, 212.0, 198.5, 43.2, 205.1, 39.9, 221.4, 36.8, 190.3),
                *(40.4, 208.8, 44.6, 201.7, 37.7, 215.9, 42.1, 195.2, 39.1, 41.8),
            ]
        },
    }
    params: Params
    max_length = 64

    def __init__(self, prior: Any, params: Params) -> None:
        super().__init__(prior, params)
        self.rows_to_bound = 20 * params.components
        if params.capacity < 4 * params.components:
            raise BadSpecification(f"params.capacity: {params.components} components need {4 * params.components} rows")

    def start(self) -> Sample:
        return Sample(self.params.capacity, _FITTED_WHOLE)

    def check_length(self, length: int) -> None:
        super().check_length(length)
        if (least := self.params.components * (length + 1)) > self.params.capacity:
            raise BadRow("value", f"has {length} entries, which needs a `capacity` of at least {least:,}")
        if (most := MAX_WORK // length // self.params.components) < self.params.capacity:
            raise BadRow(
                "value", f"has {length} entries, which needs fewer `components`, or a `capacity` up to {most:,}"
            )

    def _fitted(self, sample: Sample) -> _Fitted | Undefined:
        count, length = self.params.components, max(sample.width, 1)
        needed = count * (length + 1)
        if sample.weight + 1e-9 < needed:
            return Undefined(f"needs a total weight of {needed}: {length + 1} for each component")

        def work_out() -> _Fitted | Undefined:
            points = points_of(sample)
            fit = fit_mixture(points.values, points.shares, count, self._near(sample))
            return fit if isinstance(fit, Undefined) else _Fitted(fit, sample.of_vectors)

        return FITS.get((self.name, count, fingerprint(sample)), 3000 + 6 * count * length**2, work_out)

    def _near(self, sample: Sample) -> MixtureFit | None:
        """The fit without the last few rows, so that a run of rows shares one search from many starts."""
        count = self.params.components
        if (rows := leading_of(sample, 16)) is None:
            return None
        floats = 3 * count * sample.width**2
        fit = FITS.get(
            ("leading mixture", count, rows.key), floats, lambda: fit_mixture(rows.values, rows.shares, count)
        )
        return (
            fit if isinstance(fit, MixtureFit) and explains(fit, points_of(sample).values, len(rows.values)) else None
        )

    def _errors(self, sample: Sample, fit: MixtureFit) -> tuple[MixtureErrors | Undefined, float]:
        points = points_of(sample)
        key = "mixture errors", self.params.components, fingerprint(sample)
        errors = FITS.get(key, 2 * fit.means.size, lambda: mixture_errors(fit, points.values, points.shares))
        size = points.effective_size(sample.weight)
        if isinstance(errors, MixtureErrors) and size < errors.rows_needed:
            return Undefined("has no interval until more rows tell the components apart"), size
        return errors, size

    def estimates(self, statistic: Sample) -> dict[str, Estimate]:
        fitted = self._fitted(statistic)
        if isinstance(fitted, Undefined):
            return {name: Estimate(note=fitted.reason) for name in ("weights", "means", "covariances")}
        fit = fitted.fit
        weights, means = fit.weights, as_sent(statistic, fit.means)
        covariances = {"covariances": Estimate(value=as_sent(statistic, fit.covariances, axes=2))}
        errors, size = self._errors(statistic, fit)
        if isinstance(errors, Undefined):
            return {
                "weights": Estimate(value=weights, note=errors.reason),
                "means": Estimate(value=means, note=errors.reason),
                **covariances,
            }
        trials = size * weights * (1 - weights) / errors.weights**2
        shares = Beta(trials * weights, trials * (1 - weights)) if len(weights) > 1 else PointMass(np.ones(1))
        dof = as_sent(statistic, size * weights[:, None] - 1)
        error = as_sent(statistic, errors.means) / np.sqrt(size)
        return {
            "weights": Estimate(shares, weights),
            "means": Estimate(student_t(dof, means, error), means, error),
            **covariances,
        }

    def predictive(self, statistic: Sample, extra: None) -> Distribution | Undefined:
        fitted = self._fitted(statistic)
        if isinstance(fitted, Undefined):
            return (constant(statistic) if statistic.weight > 1 else None) or fitted
        return fitted.predictive

    def notes(self, statistic: Sample) -> list[str]:
        fitted = self._fitted(statistic)
        if isinstance(fitted, Undefined) or not fitted.fit.has_collapsed:
            return super().notes(statistic)
        collapsed = "a component has collapsed onto tied, collinear or lone rows, so its width is the variance floor's"
        return [*super().notes(statistic), collapsed]

    def effort(self, statistic: Sample) -> float:
        return super().effort(statistic) + 2 * mixture_effort(statistic.held, statistic.width, self.params.components)
