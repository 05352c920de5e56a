"""Covariances and shapes that may be singular."""

import numpy as np

from estimators.numeric import EPSILON, Array, Numbers

_FLAT = 1e-13
"""A direction with less than this share of the largest variance, in units of each entry's own, has none."""


class Ellipsoid:
    """A positive semi-definite matrix, factored so that constant and collinear entries are found whatever the units."""

    def __init__(self, matrix: Array) -> None:
        self.spreads = np.sqrt(np.maximum(matrix.diagonal(), 0.0))
        self.units = np.where(self.spreads > 0, self.spreads, 1.0)
        correlations = matrix / self.units / self.units[:, None]
        # LAPACK raises at an entry that has overflowed.
        variances, axes = np.linalg.eigh(np.where(np.isfinite(correlations), correlations, 0.0))
        kept = variances > _FLAT * max(variances[-1], 0.0)
        self.variances, self.axes = variances[kept], axes[:, kept]
        self.rank = int(kept.sum())
        self.is_full = self.rank == len(matrix)

    def log_determinant(self) -> float:
        """NaN for a singular matrix, under which there is no density."""
        return float(np.log(self.variances).sum() + 2 * np.log(self.units).sum()) if self.is_full else np.nan

    def whiten(self, gaps: Array) -> Array:
        """Rows whose dot products are gapᵀ·matrix⁻¹·gap."""
        whitened: Array = gaps / self.units @ self.axes / np.sqrt(self.variances)
        return whitened

    def inverse(self) -> Array:
        """The inverse of a matrix that `is_full`."""
        root = self.axes / np.sqrt(self.variances) / self.units[:, None]
        inverse: Array = root @ root.T
        return inverse

    def colour(self, whitened: Array) -> Array:
        coloured: Array = whitened * np.sqrt(self.variances) @ self.axes.T * self.spreads
        return coloured

    def squared_distance(self, values: Array, centre: Array) -> Numbers:
        """Mahalanobis; infinite for a point off the plane in which a singular matrix's data lies."""
        gaps = values - centre
        whitened = self.whiten(gaps)
        distance = (whitened**2).sum(axis=-1)
        if self.is_full:
            return distance
        slack = 1e-5 * self.spreads + 16 * EPSILON * abs(centre)
        return np.where((abs(gaps - self.colour(whitened)) > slack).any(axis=-1), np.inf, distance)[()]
