from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.multivariate import Elliptical
from estimators.distributions.positive import inverse_gamma
from estimators.distributions.real import PointMass, student_t
from estimators.errors import BadRow
from estimators.estimate import Estimate
from estimators.fits.cache import FITS, fingerprint, points_of
from estimators.fits.leading import STEPS, leading_of, steady_rows
from estimators.fits.student_t import Collapse, StudentFit, fit_student_t
from estimators.kinds.sampled import OnSample, SampleParams, as_sent
from estimators.numeric import LARGEST, Array
from estimators.statistics.sample import Sample

_COLLAPSED = "so many rows tie that the best fit has no spread; a higher `dof`, or `quantiles`, suits such data"
_TOO_SMALL = "the data's spread is too small to square; send it in other units"


class Params(SampleParams):
    dof: Annotated[float, Field(ge=1, le=1e6)] = 4.0
    """Degrees of freedom. Fewer resist more outliers: up to 1 / (dof + the vectors' length) of the rows."""


class StudentT(OnSample):
    """The centre and spread of numbers or vectors, with outliers counting for little.

    A Student-t with fixed `dof` is fitted by EM to a bounded sample. The intervals hold for large samples whatever the
    data's true shape. For vectors, of up to 32 entries, `scale` is each entry's own and `shape` is the whole matrix.
    Predictions come from a fit that is renewed whenever the rows have grown by up to 6%. Bishop, section 2.3.7.
    """

    name = "student_t"
    use = "a level that outliers must not drag, such as a sensor's with glitches"
    example: ClassVar = {
        "observations": {"values": [20.5, 20.7, 19.9, 21.2, 20.4, 85.0, 20.1, 20.9, 19.6, 20.6, 20.3, 21.5, 20.0, 20.8]}
    }
    params: Params
    max_length = 32

    def check_length(self, length: int) -> None:
        super().check_length(length)
        if self.params.capacity < 2 * length:
            raise BadRow("value", f"has {length} entries, which needs a `capacity` of at least {2 * length}")

    def _fit(self, sample: Sample) -> tuple[StudentFit | Collapse | Undefined, float]:
        """The fit, and how many observations it rests on."""
        length = max(sample.width, 1)
        size = points_of(sample).effective_size(sample.weight) if sample.weight else 0.0
        if size <= length + 1e-9:
            return Undefined(f"needs a total weight above {length}"), size
        points, dof = points_of(sample), self.params.dof
        key = self.name, dof, fingerprint(sample)
        return FITS.get(key, length * (length + 4), lambda: fit_student_t(points.values, points.shares, dof)), size

    def estimates(self, statistic: Sample) -> dict[str, Estimate]:
        fit, size = self._fit(statistic)
        names = ["location", "scale", "shape"] if statistic.of_vectors else ["location", "scale"]
        if isinstance(fit, Undefined):
            return {name: Estimate(note=fit.reason) for name in names}
        location = as_sent(statistic, fit.location)
        if isinstance(fit, Collapse):
            unknown = location * np.nan
            tied = Estimate(PointMass(location), location, unknown, lambda _: (unknown, unknown), note=_COLLAPSED)
            return {name: Estimate(note=_COLLAPSED) for name in names} | {"location": tied}
        dof, scale = size - statistic.width, as_sent(statistic, fit.scales)
        error = as_sent(statistic, fit.location_errors) / np.sqrt(dof)
        # The error of a scale rests on fourth moments, which few rows understate; the model's own is the least taken.
        least = (self.params.dof + statistic.width + 2) / (2 * (self.params.dof + statistic.width - 1))
        relative = np.sqrt(np.maximum(as_sent(statistic, fit.scale_errors) ** 2, least) / dof)
        found = {
            "location": Estimate(student_t(dof, location, error), location, error),
            "scale": Estimate(inverse_gamma(relative**-2, scale / relative**2), scale, scale * relative),
        }
        if statistic.of_vectors:
            found["shape"] = Estimate(note=_TOO_SMALL) if _underflows(fit) else Estimate(value=_shape(fit))
        return found

    def predictive(self, statistic: Sample, extra: None) -> Distribution | Undefined:
        return self._from_leading(statistic) or self._predictive(statistic, *self._fit(statistic))

    def score_ahead(self, statistic: Sample, values: Array) -> tuple[Array, Array] | None:
        predictive, values = self._from_leading(statistic), values[: steady_rows(statistic)]
        return None if predictive is None else (predictive.tail(values), predictive.log_density(values))

    def _from_leading(self, sample: Sample) -> Distribution | None:
        if not steady_rows(sample) or not (rows := leading_of(sample, STEPS)) or len(rows.values) <= 2 * sample.width:
            return None
        dof, floats = self.params.dof, sample.width * (sample.width + 4)
        fit = FITS.get((self.name, dof, rows.key), floats, lambda: fit_student_t(rows.values, rows.shares, dof))
        found = self._predictive(sample, fit, len(rows.values))
        return found if isinstance(found, Distribution) and isinstance(fit, StudentFit) and fit.scales.all() else None

    def _predictive(
        self, statistic: Sample, fit: StudentFit | Collapse | Undefined, size: float
    ) -> Distribution | Undefined:
        if not isinstance(fit, StudentFit):
            return fit if isinstance(fit, Undefined) else Undefined(_COLLAPSED)
        # Widened for the fit's own error, as the prediction from a Gaussian's fit is.
        spare = size - statistic.width
        dof, widening = min(self.params.dof, spare), (size + 1) / spare
        if not statistic.of_vectors:
            return student_t(dof, fit.location[0], fit.scales[0] * np.sqrt(widening))
        return Undefined(_TOO_SMALL) if _underflows(fit) else Elliptical(fit.location, _shape(fit) * widening, dof)

    def notes(self, statistic: Sample) -> list[str]:
        fit = self._fit(statistic)[0]
        dragged = "location: far-out rows are too many for this `dof` and drag the fit; lower it, or set `valid`"
        return super().notes(statistic) + [dragged] * (isinstance(fit, StudentFit) and fit.is_dragged)


def _underflows(fit: StudentFit) -> bool:
    return bool(((fit.scales > 0) & (fit.scales < 1 / LARGEST)).any())


def _shape(fit: StudentFit) -> Array:
    return fit.correlation * np.outer(fit.scales, fit.scales)
