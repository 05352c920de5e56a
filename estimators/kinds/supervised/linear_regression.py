import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec.structs import replace
from pydantic import Field

from estimators.distributions.base import NEEDS_ONE, Ordered, Undefined
from estimators.distributions.real import PointMass, gaussian, student_t
from estimators.distributions.transformed import ScaledInverseChi
from estimators.errors import BadRow, BadSpecification
from estimators.estimate import Estimate
from estimators.fits.least_squares import LeastSquares
from estimators.fits.recent import keep_recent
from estimators.inputs.fields import MAX_VECTOR_LENGTH, Features
from estimators.kinds.base import Kind
from estimators.kinds.matrices import Entries, Matrix, agreed_size, positive_definite
from estimators.kinds.shared import unused_mean_notes
from estimators.kinds.supervised.shared import (
    TOO_FAR,
    RegressionParams,
    coefficient_estimate,
    coefficient_names,
    feature_moments,
)
from estimators.numeric import LARGEST, Array, Numbers
from estimators.schema import NonNegative, Positive, Real, Schema, Whole
from estimators.state import Layout
from estimators.statistics.factor import Factor

MAX_DEGREE = 16
MAX_TERMS = MAX_VECTOR_LENGTH
"""Features times degree."""
_NEEDS_MORE = "needs a total weight above the number of coefficients, to tell the noise"
_OPEN = (
    "the data does not settle every coefficient: there are too few rows, or a feature is constant or follows from "
    "the others; send more varied `x`, drop that feature, or give a prior"
)


class CoefficientPrior(Schema):
    mean: Real | Entries | None = None
    """The coefficients expected beforehand, or one number for all; 0 by default. It counts only with a `precision`."""
    precision: NonNegative | Matrix | None = None
    """Of every coefficient, in units of the noise's precision where that is unknown. Without it the prior is flat."""
    shape: NonNegative = 0.0
    """Of the Gamma prior on the noise's precision, where that is unknown."""
    rate: NonNegative = 0.0
    """Of the Gamma prior on the noise's precision, where that is unknown."""


class Params(RegressionParams):
    degree: Annotated[Whole, Field(ge=1, le=MAX_DEGREE)] = 1
    """The highest power of each feature. Coefficients run through the features, then their squares, and so on."""
    noise_variance: Positive | None = None
    """The variance of a value about the fit, if it is known."""


class LinearRegression(Kind[Factor]):
    """A number as a linear or polynomial function of features `x`, with Gaussian noise.

    With the default flat prior, coefficients and intervals are those of ordinary least squares. The prediction is
    Student-t, or Gaussian if the noise is known; its `response` bounds the fitted line itself. `noise_sd` is the
    residual standard deviation. While features are constant or collinear the coefficients are null, and predictions
    are given wherever the data settles them. Features times `degree` may be up to 256. Bishop, section 3.3.
    """

    name = "linear_regression"
    use = "how a number depends on others, such as a calibration curve or a trend"
    example: ClassVar = {
        "spec": {"params": {"features": ["temperature"]}},
        "observations": {
            "values": [31.2, 27.9, 25.1, 24.8, 20.6, 19.9, 16.2, 15.8, 11.7, 10.9, 29.5, 22.3],
            "x": [[-4.0], [-1.5], [1.0], [2.5], [5.0], [7.0], [9.5], [11.0], [13.5], [15.5], [-2.5], [4.0]],
        },
    }
    statistic = Factor
    posterior_family = "linear_gaussian"
    prior: CoefficientPrior
    params: Params
    extra = Features()
    is_regression = True
    row_effort = 3.0

    def __init__(self, prior: CoefficientPrior, params: Params) -> None:
        super().__init__(prior, params)
        if params.noise_variance and (prior.shape or prior.rate):
            raise BadSpecification("prior: `shape` and `rate` are about the noise, which params.noise_variance fixes")
        self.known_sd = math.sqrt(params.noise_variance or 0.0)
        self.prior_root: Numbers = None
        if isinstance(prior.precision, list):
            self.prior_root = np.linalg.cholesky(positive_definite(prior.precision, "prior.precision")).T
        elif prior.precision:
            self.prior_root = math.sqrt(prior.precision)
        self.width = self._width()
        self.largest = LARGEST ** (1 / params.degree)

    def _width(self) -> int | None:
        params, given = self.params, {"prior.mean": self.prior.mean, "prior.precision": self.prior.precision}
        parts: dict[str, Any] = {place: part for place, part in given.items() if isinstance(part, list)}
        if params.features:
            if len(params.features) * params.degree > MAX_TERMS:
                raise BadSpecification(f"params.degree: features times degree may be up to {MAX_TERMS}")
            parts = {"the coefficients": range(params.intercept + len(params.features) * params.degree), **parts}
        if (size := agreed_size(parts, MAX_TERMS + params.intercept)) is None:
            return None
        width, spare = divmod(size - params.intercept, params.degree)
        if spare or not width:
            needs = "one for the intercept and " * params.intercept + f"{params.degree} for each feature"
            raise BadSpecification(f"{next(iter(parts))}: has size {size}, and needs {needs}")
        return width

    def layout(self) -> Layout:
        return replace(self.params.layout(), width=self.width)

    def start(self) -> Factor:
        return Factor.empty(self.params.degree, self.width) if self.width else Factor(self.params.degree)

    def check(self, value: Any, extra: Array) -> None:
        if (degree := self.params.degree) == 1:
            return
        if extra.shape[-1] * degree > MAX_TERMS:
            raise BadRow("x", f"has {extra.shape[-1]} features; at degree {degree} the most is {MAX_TERMS // degree}")
        if abs(extra).max() > self.largest:
            raise BadRow("x", f"is too large: beyond ±{self.largest:.3g} its power {degree} would overflow")

    def add(self, statistic: Factor, value: float, extra: Array, weight: float) -> Factor:
        return statistic.add(np.concatenate([extra, [value]]), weight)

    def add_many(self, statistic: Factor, values: Array, extras: Array, weights: Array) -> Factor:
        return statistic.add_many(np.column_stack([extras, values]), weights)

    def remove(self, statistic: Factor, value: float, extra: Array, weight: float) -> Factor:
        return statistic.remove(np.concatenate([extra, [value]]), weight)

    @keep_recent
    def _fit(self, statistic: Factor) -> LeastSquares | None:
        root, intercept = self.prior_root, self.params.intercept
        if not len(statistic.origin) or (root is None and not statistic.weight):
            return None
        if root is None:
            return LeastSquares(statistic, intercept, None)
        size = len(statistic.triangle) - 2 + intercept
        rows = (root * np.eye(size) if isinstance(root, float) else root) * (self.known_sd or 1.0)
        return LeastSquares(statistic, intercept, (rows, np.zeros(size) + (self.prior.mean or 0.0)))

    def _noise(self, fit: LeastSquares) -> tuple[float, float] | None:
        """Degrees of freedom, infinite where the noise is known, and its standard deviation."""
        if self.known_sd:
            return math.inf, self.known_sd
        dof = 2 * self.prior.shape + fit.weight - (fit.rank if self.prior_root is None else 0)
        return (dof, math.hypot(fit.residual, math.sqrt(2 * self.prior.rate)) / math.sqrt(dof)) if dof > 0 else None

    def posterior(self, statistic: Factor) -> dict[str, Any] | None:
        if (fit := self._fit(statistic)) is None or not fit.is_full or (noise := self._noise(fit)) is None:
            return None
        (dof, sd), mean = noise, fit.coefficients()[0]
        if self.known_sd:
            return {"mean": mean, "precision": fit.precision() / sd / sd}
        return {"mean": mean, "precision": fit.precision(), "shape": dof / 2, "rate": dof / 2 * sd * sd}

    def estimates(self, statistic: Factor) -> dict[str, Estimate]:
        fit = self._fit(statistic)
        noise = None if fit is None else self._noise(fit)
        return {"coefficients": self._coefficients(fit, noise), "noise_sd": self._noise_sd(noise)}

    def _coefficients(self, fit: LeastSquares | None, noise: tuple[float, float] | None) -> Estimate:
        if fit is None or not fit.is_full:
            return Estimate(note=NEEDS_ONE if fit is None else _OPEN)
        mean, root = fit.coefficients()
        if noise is None:
            return Estimate(value=mean, note=f"its interval {_NEEDS_MORE if fit.weight else NEEDS_ONE}")
        return coefficient_estimate(mean, root * noise[1], noise[0])

    def _noise_sd(self, noise: tuple[float, float] | None) -> Estimate:
        if self.known_sd:
            return Estimate(PointMass(self.known_sd))
        if noise is None:
            return Estimate(note=_NEEDS_MORE if self.prior_root is None else NEEDS_ONE)
        return Estimate(ScaledInverseChi(*noise) if noise[1] else PointMass(0.0), noise[1])

    def _at(self, statistic: Factor, features: Array, noises: float) -> Ordered | Undefined:
        """The distribution of the fit at these features plus so many times one value's noise."""
        if not len(statistic.origin) and len(features) * self.params.degree <= MAX_TERMS:
            statistic = Factor.empty(self.params.degree, len(features))
        if (fit := self._fit(statistic)) is None:
            return Undefined(NEEDS_ONE)
        if (noise := self._noise(fit)) is None:
            return Undefined(_NEEDS_MORE if fit.weight else NEEDS_ONE)
        if (found := fit.at(features)) is None:
            return Undefined(_OPEN)
        (dof, sd), (mean, spread, rounding) = noise, found
        # On an exact fit, the rounding keeps a value that lies on the line from looking odd.
        scale = max(sd * math.hypot(spread, noises), rounding)
        if not math.isfinite(mean + (scale * scale if self.known_sd else scale)):
            return Undefined(TOO_FAR)
        return gaussian(mean, scale * scale) if self.known_sd else student_t(dof, mean, scale)

    def predictive(self, statistic: Factor, extra: Array) -> Ordered | Undefined:
        return self._at(statistic, extra, noises=1.0)

    def response(self, statistic: Factor, features: Array) -> Ordered | Undefined:
        return self._at(statistic, features, noises=0.0)

    def feature_details(self, statistic: Factor, names: Sequence[str]) -> dict[str, Any]:
        moments = feature_moments(names, *statistic.feature_moments()) if statistic.weight else {}
        return coefficient_names(names, self.params.intercept, self.params.degree) | moments

    def notes(self, statistic: Factor) -> list[str]:
        return unused_mean_notes(self.prior.mean, self.prior.precision, "precision")

    def effort(self, statistic: Factor) -> float:
        return 400.0 + 0.4 * statistic.triangle.size
