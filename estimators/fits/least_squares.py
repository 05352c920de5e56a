"""Least squares from a QR factor, with or without a Gaussian prior, and with columns that may follow from others."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from estimators.numeric import EPSILON, Array
from estimators.statistics.factor import Factor
from estimators.statistics.powers import shift_matrix, terms_of
from estimators.statistics.triangular import COLLINEAR, inverse_of, lengths, triangle_of, with_rows


def _independent(columns: Array, floors: Array) -> NDArray[np.bool_]:
    """A mask of columns that span the rest, each to within its floor."""
    pivoted, order = lapack.dgeqp3(columns / floors)[:2]
    return np.isin(np.arange(len(floors)), order[abs(pivoted.diagonal()) > 1] - 1)


class LeastSquares:
    """Solved about the data's mean where there is an intercept. Spreads are in units of the noise's sd.

    `prior` is rows U and a mean m, which add |U(coefficients − m)|² to the squared residuals.
    """

    def __init__(self, factor: Factor, intercept: bool, prior: tuple[Array, Array] | None) -> None:
        self.degree, self.weight, self.first = factor.degree, factor.weight, int(not intercept)
        if intercept:
            self.origin, triangle, floors = factor.origin, factor.triangle, factor.floors()
        else:
            self.origin = np.zeros_like(factor.origin)
            rows = factor.about(self.origin)
            triangle, floors = triangle_of(rows[:, 1:]), factor.floors(lengths(rows, 0))[1:]
        if prior is not None:
            rows = np.column_stack([prior[0], prior[0] @ prior[1]]) @ self._shift(self.origin)
            triangle = with_rows(triangle, rows)
            floors = COLLINEAR * lengths(triangle, 0)
        self.triangle, self.floors = triangle, floors[:-1]
        self.kept = abs(triangle.diagonal()[:-1]) > self.floors
        self.is_full = bool(self.kept.all())
        if not self.is_full:
            self.kept = _independent(triangle[:, :-1], self.floors)
            triangle = triangle_of(triangle[:, np.append(np.argsort(~self.kept, kind="stable"), -1)])
        self.rank = rank = int(self.kept.sum())
        self.root = inverse_of(triangle[:rank, :rank])
        self.solution = self.root @ triangle[:rank, -1]
        self.dependence = self.root @ triangle[:rank, rank:-1]
        self.residual = math.hypot(*triangle[rank:, -1].tolist())

    def _shift(self, origin: Array) -> Array:
        return shift_matrix(origin, self.degree)[self.first :, self.first :]

    def coefficients(self) -> tuple[Array, Array]:
        """The coefficients of the features as given, and a root of their covariance. Needs `is_full`."""
        shift = self._shift(self.origin)
        return shift[:-1, :-1] @ self.solution - shift[:-1, -1], shift[:-1, :-1] @ self.root

    def precision(self) -> Array:
        rows = self.triangle[:-1, :-1] @ self._shift(-self.origin)[:-1, :-1]
        return rows.T @ rows

    def at(self, features: Array) -> tuple[float, float, float] | None:
        """The fitted value, its spread and its rounding error; None where the data leaves it open."""
        terms = terms_of(np.concatenate([features, [0.0]]) - self.origin, self.degree)[self.first : -1]
        kept = terms if self.is_full else terms[self.kept]
        spread = math.hypot(*(kept @ self.root).tolist())
        if not self.is_full:
            slack = 8 * self.floors[~self.kept] * (spread + 1 / math.sqrt(self.weight or 1.0))
            if not (abs(terms[~self.kept] - kept @ self.dependence) <= slack).all():
                return None
        size = float(abs(kept) @ abs(self.solution))
        return self.origin[-1] + kept @ self.solution, spread, size and 4 * EPSILON * (size + abs(self.origin[-1]))
