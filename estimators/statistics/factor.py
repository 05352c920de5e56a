"""All that least squares needs of its rows: a streaming QR factor."""

import math

import numpy as np
from msgspec import field
from msgspec.structs import replace

from estimators.numeric import EPSILON, Array
from estimators.statistics.base import RETRACTION_PRECISION, Statistic, never_held, remainder, ruined_by_rounding
from estimators.statistics.moments import centre_batch, check_is_last, no_entries
from estimators.statistics.powers import shift_matrix, terms_of
from estimators.statistics.triangular import COLLINEAR, lengths, with_rows

_CHUNK = 2048
"""Rows whose terms are held at once."""
_UNDERFLOW = 1e-290


class Factor(Statistic, frozen=True):
    """The QR factor of rows of features and then the response. An empty one takes the width of its first row.

    Terms are taken about the running mean, so that a feature such as a Unix time keeps its digits.
    """

    degree: int = 1
    weight: float = 0.0
    origin: Array = field(default_factory=no_entries)
    triangle: Array = field(default_factory=no_entries)
    """R of the weighted `terms_of(row − origin)`."""
    blur: Array = field(default_factory=no_entries)
    """Its square bounds the rounding error that retractions have left in each pivot's square."""

    @staticmethod
    def empty(degree: int, width: int) -> "Factor":
        size = width * degree + 2
        return Factor(degree, 0.0, np.zeros(width + 1), np.zeros((size, size)), np.zeros(size))

    def about(self, origin: Array) -> Array:
        """The triangle of the terms about another origin."""
        if self.degree > 1:
            return self.triangle @ shift_matrix(origin - self.origin, self.degree)
        triangle = self.triangle.copy()
        triangle[0, 1:] -= triangle[0, 0] * (origin - self.origin)
        return triangle

    def _pooled_origin(self, origin: Array, weight: float) -> Array:
        # From the heavier side, so that a mean that has faded to nothing leaves no rounding error behind.
        if weight > self.weight:
            return origin + (self.origin - origin) * (self.weight / (self.weight + weight))
        return self.origin + (origin - self.origin) * (weight / (self.weight + weight))

    def _sized(self, row: Array) -> "Factor":
        return self if len(self.origin) else self.empty(self.degree, len(row) - 1)

    def add(self, row: Array, weight: float) -> "Factor":
        own = self._sized(row)
        origin = own._pooled_origin(row, weight)
        terms = terms_of(row - origin, self.degree)
        if weight != 1:
            terms *= math.sqrt(weight)
        return Factor(self.degree, own.weight + weight, origin, with_rows(own.about(origin), terms[None]), own.blur)

    def add_many(self, rows: Array, weights: Array) -> "Factor":
        own = self._sized(rows[0])
        weight, mean = centre_batch(rows, weights)[:2]
        origin = own._pooled_origin(mean, weight)
        triangle = own.about(origin)
        for start in range(0, len(rows), _CHUNK):
            terms = terms_of(rows[start : start + _CHUNK] - origin, self.degree)
            terms *= np.sqrt(weights[start : start + _CHUNK])[:, None]
            triangle = with_rows(triangle, terms)
        return Factor(self.degree, own.weight + weight, origin, triangle, own.blur)

    def remove(self, row: Array, weight: float) -> "Factor":
        left = remainder(self.weight, weight)
        if not left:
            check_is_last(self.origin, row, 0.0, weight)
            return self.empty(self.degree, len(row) - 1)
        origin = self._pooled_origin(row, -weight)
        triangle, blur, lost = self._downdated(terms_of(row - self.origin, self.degree) * math.sqrt(weight))
        result = Factor(self.degree, left, self.origin, triangle, blur)
        # A pivot lost in the noise counts as none only if any such spread is a negligible share of its term's level.
        levels = lengths(result.about(np.zeros_like(origin)), 0)
        if (blur[lost] > RETRACTION_PRECISION * levels[lost]).any():
            raise ruined_by_rounding()
        return replace(result, origin=origin, triangle=result.about(origin))

    def _downdated(self, terms: Array) -> tuple[Array, Array, list[int]]:
        """The factor less a row, its blur, and the pivots lost; by mixed hyperbolic rotations (Bojanczyk, 1987)."""
        triangle, blur = self.triangle.copy(), self.blur.copy()
        norms, floors = lengths(triangle, 0), self.floors()
        for at, line in enumerate(triangle):
            pivot, entry = line[at], terms[at]
            if abs(pivot) <= floors[at]:
                if abs(entry) > 4 * floors[at]:
                    raise never_held()
                # What an empty pivot's line holds of later columns belongs to their pivots.
                line[at] = 0.0
                if line.any():
                    triangle[at + 1 :, at + 1 :] = with_rows(triangle[at + 1 :, at + 1 :], line[None, at + 1 :])
                line[:] = 0.0
                continue
            blur[at] = math.hypot(blur[at], math.sqrt(8 * EPSILON * abs(pivot)) * math.sqrt(norms[at]))
            sine, noise = entry / pivot, (blur[at] / pivot) ** 2
            share = (1 - sine) * (1 + sine)
            if share < -min(noise / RETRACTION_PRECISION, 1.0):
                raise never_held()
            if abs(share) <= noise:
                # The row alone gave this pivot, so it is this line.
                if (abs(line - sine * terms)[at:] > np.maximum(RETRACTION_PRECISION * norms, floors)[at:]).any():
                    raise never_held()
                line[:] = 0.0
                return triangle, blur, [at]
            if noise > RETRACTION_PRECISION * share:
                raise ruined_by_rounding()
            cosine = math.sqrt(share)
            line[at:] = (line[at:] - sine * terms[at:]) / cosine
            terms[at:] = cosine * terms[at:] - sine * line[at:]
        return triangle, blur, []

    def floors(self, norms: Array | None = None) -> Array:
        """For each column, the pivot that rounding alone could give. `norms` are those of columns about 0."""
        floors: Array = np.maximum(self.blur, _UNDERFLOW)
        if norms is not None:
            return np.maximum(floors, COLLINEAR * norms)
        # A value is known only to its last digit, however narrow the spread about the origin.
        norms, width = lengths(self.triangle, 0), len(self.origin) - 1
        slopes = np.concatenate([[0.0], np.full(width, norms[0]), norms[1 : -1 - width], norms[:1]])
        levels = abs(np.concatenate([[0.0], *[self.origin[:-1]] * self.degree, self.origin[-1:]]))
        last_digits: Array = 2 * self.degree * EPSILON * levels * slopes
        return np.maximum(np.maximum(floors, COLLINEAR * norms), last_digits)

    def feature_moments(self) -> tuple[Array, Array]:
        """Each feature's mean and standard deviation."""
        return self.origin[:-1], lengths(self.triangle[1:, 1 : len(self.origin)], 0) / math.sqrt(self.weight)

    def faded(self, factor: float) -> "Factor":
        root = math.sqrt(factor)
        return Factor(self.degree, self.weight * factor, self.origin, self.triangle * root, self.blur * root)

    def merged(self, other: "Factor") -> "Factor":
        if not self.weight or not other.weight:
            return self if self.weight else other
        origin = self._pooled_origin(other.origin, other.weight)
        triangle = with_rows(self.about(origin), other.about(origin))
        return Factor(self.degree, self.weight + other.weight, origin, triangle, np.hypot(self.blur, other.blur))

    def is_finite(self) -> bool:
        return math.isfinite(self.triangle.sum() + self.weight)
