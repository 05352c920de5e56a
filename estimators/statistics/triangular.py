"""Upper triangles R that stand for many rows Z, in that RᵀR = ZᵀZ, without the squaring that loses digits."""

import numpy as np
from scipy.linalg import lapack

from estimators.numeric import Array

COLLINEAR = 1e-11
"""A column follows from those before it when its pivot is below this share of its norm."""
_PANEL = 8


def with_rows(triangle: Array, rows: Array) -> Array:
    """The triangle with more rows rotated in. It is in C order, like a stored one, so that both round alike."""
    return np.ascontiguousarray(lapack.dtpqrt(0, min(len(triangle), _PANEL), triangle, rows)[0])


def triangle_of(rows: Array) -> Array:
    return with_rows(np.zeros((rows.shape[1],) * 2), rows)


def inverse_of(triangle: Array) -> Array:
    if not len(triangle):
        return triangle
    inverse, singular = lapack.dtrtri(triangle)
    return np.full_like(triangle, np.nan) if singular else inverse


def lengths(rows: Array, axis: int) -> Array:
    """Euclidean, and safe from overflow and underflow."""
    found: Array = np.hypot.reduce(rows, axis=axis, initial=0.0)
    return found
