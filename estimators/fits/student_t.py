"""The maximum-likelihood location and shape of a Student-t with known degrees of freedom."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from estimators.distributions.base import Undefined
from estimators.distributions.ellipsoid import Ellipsoid
from estimators.fits.spread import medians_and_mads
from estimators.numeric import Array

MAX_STEPS = 400
_TOLERANCE = 1e-10
_DRAGGED = 10.0
"""A scale, in robust spreads."""
_FARTHEST = 1e45
"""In spreads. A row's pull has long reached its limit there, and its square stays finite as the fit shrinks."""


@dataclass(frozen=True, eq=False)
class StudentFit:
    location: Array
    scales: Array
    correlation: Array
    location_errors: Array
    """Standard errors from one observation, which hold whatever the data's true shape."""
    scale_errors: Array
    """Likewise, relative to the scales."""
    is_dragged: bool
    """Whether outliers are so many that the scale follows them rather than the rest."""


@dataclass(frozen=True, eq=False)
class Collapse:
    """The likelihood grows without bound as the scale shrinks around this location."""

    location: Array


def fit_student_t(values: Array, shares: Array, dof: float) -> StudentFit | Collapse | Undefined:
    """EM from the medians and MADs, with the quicker update of Kent, Tyler and Vardi (1994).

    After each step the rows are whitened by the fit so far, so that nearly collinear data converges like any other.
    """
    medians, spreads = medians_and_mads(values, shares)
    varies = spreads > 0
    if not varies.any():
        return StudentFit(medians, spreads, np.diag(spreads), spreads, spreads, False)
    whitened = (values - medians)[:, varies] / spreads[varies]
    # Whole rows are drawn in, so that they keep their direction.
    whitened /= np.maximum(abs(whitened).max(axis=1, keepdims=True) / _FARTHEST, 1.0)
    centre, axes = np.zeros(len(spreads)), np.eye(len(spreads))[varies]
    if start := _head_start(whitened, shares, dof):
        whitened, centre, axes = start[0], start[1] @ axes, start[2] @ axes
    for _ in range(MAX_STEPS):
        pulls = shares / (dof + np.einsum("nd,nd->n", whitened, whitened))
        pulls /= pulls.sum()
        step = pulls @ whitened
        whitened -= step
        shape = whitened.T * pulls @ whitened
        ellipsoid = Ellipsoid(shape)
        centre += step @ axes
        whitened, axes = ellipsoid.whiten(whitened), ellipsoid.colour(np.eye(ellipsoid.rank)) @ axes
        sizes = np.linalg.norm(axes, axis=0)
        if not 1e-30 < sizes[varies].min() <= sizes.max() < 1e30:
            break
        if max(abs(step).max(), abs(shape - np.eye(len(shape))).max()) < _TOLERANCE:
            directions = axes / np.where(varies, sizes, 1.0)
            # A collapse onto a plane stops only at the rounding of the rows within it.
            if np.linalg.svdvals(directions)[-1] < 1e-11:
                break
            location_errors, scale_errors = _errors(whitened, directions, shares, dof)
            scales, is_dragged = sizes * spreads, bool(sizes.max() > _DRAGGED)
            correlation = directions.T @ directions
            return StudentFit(
                medians + centre * spreads, scales, correlation, location_errors * scales, scale_errors, is_dragged
            )
    if sizes.max() < 1e-3 and (values == medians).all(axis=1).any():
        return Collapse(medians)
    return Undefined("no Student-t fits: too many rows are far out, or tie, or lie in one plane; try another `dof`")


def _head_start(rows: Array, shares: Array, dof: float) -> tuple[Array, Array, Array] | None:
    """The rows whitened, the location and a root of the shape, by the same steps without their safeguards.

    That is several times as quick. None where the data is so thin in some direction that it needs them.
    """
    size = rows.shape[1]
    whitened, location, root, unit = np.ascontiguousarray(rows.T), np.zeros(size), np.eye(size), np.eye(size)
    for _ in range(MAX_STEPS // 8):
        pulls = shares / (dof + np.einsum("dn,dn->n", whitened, whitened))
        pulls /= pulls.sum()
        step = whitened.dot(pulls)
        whitened = whitened - step[:, None]
        change, failed = lapack.dpotrf((whitened * pulls).dot(whitened.T))
        location, root = location + step.dot(root), change.dot(root)
        if failed or not min(root.diagonal().tolist()) > 1e-3:
            return None
        whitened = lapack.dtrtri(change)[0].T.dot(whitened)
        if step.dot(step) + np.vdot(change - unit, change - unit) < _TOLERANCE**2:
            break
    return whitened.T, location, root


def _errors(whitened: Array, directions: Array, shares: Array, dof: float) -> tuple[Array, Array]:
    """Huber's sandwich errors of the location and the whitened shape's upper triangle, in units of the scales."""
    rank, length = directions.shape
    first, second = np.triu_indices(rank)
    pulls = (dof + rank) / (dof + np.einsum("nd,nd->n", whitened, whitened))
    terms = np.column_stack([whitened, whitened[:, first] * whitened[:, second]]) * pulls[:, None]
    repeats = np.append(np.full(rank, 2.0), np.where(first == second, 1.0, 2.0))
    slope = np.eye(len(repeats)) - terms.T * shares @ terms * repeats / (dof + rank)
    terms[:, rank:] -= first == second
    wanted = np.zeros((len(repeats), 2, length))
    wanted[:rank, 0] = directions
    wanted[rank:, 1] = directions[first] * directions[second] * repeats[rank:, None] / 2
    influences = terms @ np.linalg.lstsq(slope.T, wanted.reshape(len(repeats), -1))[0]
    location_errors, scale_errors = np.sqrt(shares @ influences**2).reshape(2, -1)
    return location_errors, scale_errors
