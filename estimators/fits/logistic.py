"""Laplace's approximation to a logistic regression, from some rows as they are and a quadratic for the rest."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from estimators.numeric import Array, Numbers
from estimators.statistics.triangular import inverse_of

INTERCEPT_SD = 3.0
"""Of the Gaussian prior on the logit at the features' centre."""
_SLOPE_SD = 2.5
_OUTCOMES_A_FEATURE = 6.0
"""Of the rarer outcome. With fewer, the prior on the slopes is at its firmest."""
_COLLINEAR = 1e-10
FARTHEST = 1e6
"""In standard deviations. A feature beyond counts as being there."""
_MAX_STEPS = 100
_SETTLED = 1e-4
"""A step that moves no logit by more leaves an error of about its square."""
_SAFE = 0.2
"""A step that moves no logit by more cannot raise the loss."""


@dataclass(slots=True)
class Frame:
    """Standard units. Terms are a constant, which is 0 without an intercept, and the features, 0 while constant."""

    centre: Array
    spread: Array
    intercept: bool

    @property
    def inverse(self) -> Array:
        return (self.spread > 0) / np.where(self.spread > 0, self.spread, 1.0)

    def terms(self, features: Array) -> Array:
        terms = np.empty((*features.shape[:-1], len(self.centre) + 1))
        terms[..., 0] = self.intercept
        terms[..., 1:] = np.minimum(np.maximum((features - self.centre) * self.inverse, -FARTHEST), FARTHEST)
        return terms

    def from_terms_of(self, other: "Frame") -> Array:
        """The matrix that takes the other's terms to these."""
        inverse = self.inverse
        matrix = np.diag(np.concatenate([[1.0], other.spread * inverse]))
        matrix[1:, 0] = (other.centre - self.centre) * inverse
        return matrix


@dataclass(slots=True)
class Posterior:
    """Gaussian, with `root` times its transpose as covariance. All NaN where no mode was found."""

    mode: Array
    root: Array
    widening: float = 1.0
    """The most that doubt about the quadratic multiplies a standard deviation by."""


def chance_line(logits: Array, sds: Array) -> tuple[Array, Array]:
    """The height and slope of the logistic curve, averaged over where each logit may yet move.

    A tangent would err to the same side for every row, and with many features those errors add up to several standard
    errors. The average is MacKay's (Bishop, equation 4.153).
    """
    flattening = 1 / np.sqrt(1 + np.pi / 8 * sds**2)
    chances = special.expit(flattening * logits)
    return chances, flattening * chances * special.expit(-flattening * logits)


def quadratic_of(terms: Array, signs: Numbers, weights: Array, logits: Array, sds: Array) -> Array:
    """F such that the rows' loss near these logits is ½·bᵀFb, where b is the coefficients and then 1."""
    margins = signs * logits
    slopes, curvatures = weights * np.array(chance_line(-margins, sds))
    form = np.empty((terms.shape[1] + 1,) * 2)
    form[:-1, :-1] = terms.T * curvatures @ terms
    form[-1, :-1] = form[:-1, -1] = -(signs * (slopes + curvatures * margins)) @ terms
    form[-1, -1] = 2 * weights @ np.logaddexp(0.0, -margins) + (2 * slopes + curvatures * margins) @ margins
    return form


def prior_root(terms: Array, signs: Array, weights: Array) -> Array:
    """R such that each entry u of R·slopes has the prior exp(−√(1 + u²)): N(0, 1) near 0, with exponential tails.

    With few rows R is 1, a ridge, which predicts well. But correlated features, such as age and its square, need large
    slopes that nearly cancel, and a ridge holds those many standard errors too low. So as rows come, the prior moves to
    what each direction adds to the logit. Directions in which the features do not vary at all keep the ridge.
    """
    width, total = int(terms[:, 1:].any(axis=0).sum()), weights.sum()
    rarer, shares = (total - abs(weights @ signs)) / 2, weights / total
    if not rarer > _OUTCOMES_A_FEATURE * width > 0:
        return np.eye(terms.shape[1] - 1)
    # An outlier must not decide the correlations, so far rows are drawn in whole.
    scaled = terms[:, 1:] / np.maximum(np.sqrt(np.einsum("ij,ij->i", terms, terms) / (25 * width)), 1.0)[:, None]
    products = scaled.T * shares @ scaled
    sizes = np.sqrt(products.diagonal()) + 1e-150
    variances, directions = np.linalg.eigh(products / sizes / sizes[:, None])
    ridge = (_OUTCOMES_A_FEATURE * width / rarer) ** 3
    precisions = np.where(variances > _COLLINEAR, ridge + (1 - ridge) * variances / _SLOPE_SD**2, 1.0)
    root: Array = directions * np.sqrt(precisions) @ directions.T
    return root


def _value_of(form: Array, coefficients: Array) -> float:
    return float(coefficients @ (form[:-1, :-1] @ coefficients / 2 + form[-1, :-1]) + form[-1, -1] / 2)


def find_mode(terms: Array, signs: Array, weights: Array, form: Array, start: Array, prior: Array) -> Posterior:
    """The posterior at its mode, by damped Newton steps. `signs` are 1 and −1, and `prior` is from `prior_root`."""
    size, signed = len(start), terms * signs[:, None]
    form = form.copy()
    form[0, 0] += INTERCEPT_SD**-2
    to_prior = np.column_stack([np.zeros(size - 1), prior])
    fixed, linear = form[:-1, :-1], form[-1, :-1]

    def loss(coefficients: Array) -> float:
        rows = weights @ np.logaddexp(0.0, -(signed @ coefficients))
        return _value_of(form, coefficients) + float(rows + np.hypot(1.0, prior @ coefficients[1:]).sum())

    mode = start if loss(start) < loss(np.zeros(size)) else np.zeros(size)
    for _ in range(_MAX_STEPS):
        margins = signed @ mode
        slopes = weights * special.expit(-margins)
        hessian = signed.T * (slopes * special.expit(margins)) @ signed + fixed
        pull = 1 / np.hypot(1.0, at := to_prior @ mode)
        # Beside huge weights on collinear features the prior would be lost to rounding.
        hessian.flat[:: size + 1] *= 1 + 1e-12
        hessian += to_prior.T * pull**3 @ to_prior
        triangle, step, failed = lapack.dposv(hessian, slopes @ signed - fixed @ mode - linear - pull * at @ to_prior)
        if failed:
            break
        reach = max(abs(signed @ step).max(initial=0.0), abs(pull * (to_prior @ step)).max())
        if reach < _SETTLED:
            return Posterior(mode + step, inverse_of(np.triu(triangle)))
        if reach > _SAFE:
            before = loss(mode)
            while _SAFE < reach < np.inf and not loss(mode + step) <= before:
                step, reach = step / 2, reach / 2
        mode = mode + step
    return Posterior(np.full(size, np.nan), np.full((size, size), np.nan))
