"""Standard errors of a mixture's weights and means, from the outer product of its scores."""

from dataclasses import dataclass

import numpy as np

from estimators.distributions.base import Undefined
from estimators.distributions.vector_mixture import factored
from estimators.fits.mixture import MixtureFit, expected
from estimators.numeric import Array

MAX_PARAMETERS = 300
_MAX_INFLATION = 4.0
"""Of an error over what it would be if each row's component were known. Beyond it the likelihood is not quadratic."""


@dataclass(frozen=True, eq=False)
class MixtureErrors:
    """The standard errors of a mixture's parameters, from one observation."""

    weights: Array
    means: Array
    rows_needed: float
    """For the errors to be trusted."""


def mixture_errors(fit: MixtureFit, values: Array, shares: Array) -> MixtureErrors | Undefined:
    count, size = fit.means.shape
    first, second = np.triu_indices(size)
    each = size + len(first)
    if count * (each + 1) > MAX_PARAMETERS:
        return Undefined(f"has no interval in a mixture of over {MAX_PARAMETERS} parameters")
    if fit.has_collapsed or not fit.covariances[0].diagonal().all():
        return Undefined("has no interval while a component has no spread of its own in some direction")
    gaps = values.T - fit.means[..., None]
    owned = expected(fit, gaps, shares)[0] / shares
    roots, inverses, _ = factored(fit.covariances)
    whitened = np.where(owned[:, None] > 0, inverses @ gaps, 0.0)
    squares = whitened[:, first] * whitened[:, second] - (first == second)[:, None]
    own_scores = np.concatenate([whitened, squares], axis=1) * owned[:, None]
    scores = np.concatenate([*own_scores, (owned - fit.weights[:, None])[1:]])
    precisions, axes = np.linalg.eigh(scores * shares @ scores.T)
    spread = axes / np.sqrt(np.maximum(precisions, 1e-14 * precisions[-1]))
    by_component = spread[: count * each].reshape(count, each, -1)
    means = np.linalg.norm(roots @ by_component[:, :size], axis=-1)
    by_log_odds = np.diag(fit.weights) - np.outer(fit.weights, fit.weights)
    weights = np.linalg.norm(by_log_odds[:, 1:] @ spread[count * each :], axis=-1)
    inflations = means / np.sqrt(fit.covariances.diagonal(axis1=1, axis2=2) / fit.weights[:, None])
    if not inflations.max() <= _MAX_INFLATION:
        return Undefined("has no interval, since the components overlap too much or have too few rows")
    return MixtureErrors(weights, means, float((5 * each * inflations.max(axis=1) ** 4 / fit.weights).max()))
