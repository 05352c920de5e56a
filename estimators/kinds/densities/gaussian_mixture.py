from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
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
from estimators.fits.leading import STEPS, key_of, leading_of, steady_rows, stride
from estimators.fits.mixture import FAIR, FINE, MixtureFit, explains, fit_mixture, mixture_effort, polished
from estimators.fits.mixture_errors import MixtureErrors, mixture_errors
from estimators.kinds.sampled import OnSample, SampleParams, as_sent, constant
from estimators.numeric import Array
from estimators.schema import Whole
from estimators.statistics.sample import Sample

MAX_COMPONENTS = 32
MAX_WORK = 2**20
"""Capacity times components times the vectors' length."""
_FITTED_WHOLE = 1024
"""Up to this many rows, the fit is made afresh after each."""
_PREDICTED_WHOLE = 160
"""Below this many rows each still moves the fit, so predictions do not rest on the leading rows alone."""
_YOUNG_STEPS = 8
_QUICK_SEARCH = 3e5
"""Microseconds. A slower fit does not start from earlier ones, since each of those might need a search of its own."""


class Params(SampleParams):
    components: Annotated[Whole, Field(ge=1, le=MAX_COMPONENTS)]
    """How many Gaussians. Times `capacity` and the vectors' length, it may be up to 1,048,576."""


@dataclass(eq=False)
class _Fitted:
    fit: MixtureFit
    of_vectors: bool
    rows: int

    @cached_property
    def predictive(self) -> Distribution:
        # The fit of few rows is itself too rough to be worth finely ranked tails.
        ranking: dict[str, Any] = {"references": 1024} if self.rows < _PREDICTED_WHOLE else {}
        fit = self.fit
        if self.of_vectors:
            return VectorMixture(fit.weights, fit.means, fit.covariances, **ranking)
        return Blend(fit.weights, fit.means.ravel(), np.sqrt(fit.covariances.ravel()), **ranking)


def _fit_from(
    near: tuple[MixtureFit, int] | None, values: Array, shares: Array, count: int, tolerance: float
) -> MixtureFit | Undefined:
    """`near` is the fit of so many first rows. If it explains the rest, it spares the search."""
    if near and explains(near[0], values, near[1]):
        return polished(near[0], values, shares[None], tolerance)[0]
    return fit_mixture(values, shares, count, tolerance)


class GaussianMixture(OnSample):
    """Numbers or vectors as a blend of a few Gaussians, ordered by their first coordinate.

    EM is run from several seeded starts on a bounded sample. Predictions add `responsibilities`: the probability that
    the value came from each component. A floor on the variance, relative to the data's spread, keeps the density finite
    where a component collapses onto repeated values. `weights` and `means` have large-sample intervals once the
    components are told apart. From 160 rows on, predictions come from a fit that is renewed whenever the rows have
    grown by up to 6%. Vectors have up to 64 entries. Bishop, sections 2.3.9 and 9.2.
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
        needed = self._rows_needed(sample)
        if sample.weight + 1e-9 < needed:
            return Undefined(f"needs a total weight of {needed}: {length + 1} for each component")

        def work_out() -> _Fitted | Undefined:
            points = points_of(sample)
            fit = _fit_from(self._near(sample), points.values, points.shares, count, FINE)
            return fit if isinstance(fit, Undefined) else _Fitted(fit, sample.of_vectors, len(points.shares))

        return FITS.get((self.name, count, fingerprint(sample)), self._floats(length), work_out)

    def _floats(self, length: int) -> int:
        return 3000 + 6 * self.params.components * length**2

    def _near(self, sample: Sample) -> tuple[MixtureFit, int] | None:
        """The fit of the leading rows and their number, so that a run of rows shares one search from many starts."""
        count = self.params.components
        is_young = sample.count < _PREDICTED_WHOLE and steady_rows(sample)
        if (rows := leading_of(sample, _YOUNG_STEPS if is_young else STEPS)) is None:
            return None
        floats, tolerance = 3 * count * sample.width**2, FAIR if is_young else FINE
        key = "leading mixture", count, tolerance, rows.key
        fit = FITS.get(key, floats, lambda: fit_mixture(rows.values, rows.shares, count, tolerance))
        return (fit, len(rows.values)) if isinstance(fit, MixtureFit) else None

    def _from_leading(self, sample: Sample) -> Distribution | None:
        if sample.count < _PREDICTED_WHOLE or not steady_rows(sample):
            return None
        rows = points_of(sample).values[: sample.count & -stride(sample.count, STEPS)]
        fitted = self._renewed(rows, sample.of_vectors) if len(rows) >= self._rows_needed(sample) else None
        return fitted.predictive if fitted and fitted.fit.covariances.diagonal(axis1=1, axis2=2).all() else None

    def _renewed(self, rows: Array, of_vectors: bool) -> _Fitted | None:
        """The fit of rows of weight 1. It starts from that of a rounder number of them, down to a power of 2."""
        count, size = self.params.components, len(rows)

        def work_out() -> _Fitted | None:
            fewer = size & (size - 1)
            is_quick = mixture_effort(size, rows.shape[1], count) < _QUICK_SEARCH
            earlier = self._renewed(rows[:fewer], of_vectors) if fewer and is_quick else None
            fit = _fit_from((earlier.fit, fewer) if earlier else None, rows, np.full(size, 1 / size), count, FAIR)
            return None if isinstance(fit, Undefined) else _Fitted(fit, of_vectors, size)

        return FITS.get(("renewed mixture", count, of_vectors, key_of(rows)), self._floats(rows.shape[1]), work_out)

    def _rows_needed(self, sample: Sample) -> int:
        return self.params.components * (max(sample.width, 1) + 1)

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
        if leading := self._from_leading(statistic):
            return leading
        fitted = self._fitted(statistic)
        if isinstance(fitted, Undefined):
            return (constant(statistic) if statistic.weight > 1 else None) or fitted
        return fitted.predictive

    def score_ahead(self, statistic: Sample, values: Array) -> tuple[Array, Array] | None:
        if leading := self._from_leading(statistic):
            values = values[: steady_rows(statistic)]
            return leading.tail(values), leading.log_density(values)
        rows = zip(self._coming_predictives(statistic, values), values, strict=False)
        scores = np.array([(predictive.tail(value), predictive.log_density(value)) for predictive, value in rows])
        return (scores[:, 0], scores[:, 1]) if len(scores) else None

    def _coming_predictives(self, sample: Sample, values: Array) -> list[Distribution]:
        """Those before each of a young sample's next few rows, polished side by side from the fit that they share."""
        held = sample.count
        if held >= _PREDICTED_WHOLE or held < self._rows_needed(sample) or not steady_rows(sample):
            return []
        if (near := self._near(sample)) is None:
            return []
        rows = np.concatenate([points_of(sample).values, values.reshape(len(values), -1)])
        counts = range(held, min(len(rows), near[1] + stride(held, _YOUNG_STEPS), sample.capacity + 1))
        if not (sizes := list(takewhile(lambda size: explains(near[0], rows[:size], near[1]), counts))):
            return []
        shares = np.tri(len(sizes), sizes[-1], held - 1) / np.array(sizes)[:, None]
        fits = polished(near[0], rows[: sizes[-1]], shares)
        return [_Fitted(fit, sample.of_vectors, size).predictive for fit, size in zip(fits, sizes, strict=True)]

    def notes(self, statistic: Sample) -> list[str]:
        fitted = self._fitted(statistic)
        if isinstance(fitted, Undefined) or not fitted.fit.has_collapsed:
            return super().notes(statistic)
        collapsed = "a component has collapsed onto tied, collinear or lone rows, so its width is the variance floor's"
        return [*super().notes(statistic), collapsed]

    def effort(self, statistic: Sample) -> float:
        return super().effort(statistic) + 4 * mixture_effort(statistic.held, statistic.width, self.params.components)
