"""Wishart and inverse-Wishart matrices: the distribution of each entry, and draws of the whole."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Ordered, where
from estimators.distributions.ellipsoid import Ellipsoid
from estimators.distributions.positive import Gamma, InverseGamma
from estimators.distributions.real import PointMass
from estimators.distributions.tabulated import Tabulated
from estimators.numeric import Array, Numbers

_SCORES = np.linspace(-7.5, 7.5, 1500)


@dataclass(eq=False)
class _Entries(Ordered):
    """An entry is a·U − b·V, where U and V are alike and b is 0 on the diagonal.

    Moments and the diagonal are exact. Off it, the two terms' distances from their medians add in squares, as in
    the modified large-sample method (Ting et al., 1990). The cdf and density are for one entry at a time.
    """

    dof: Numbers
    """Of a diagonal entry's chi-square."""
    cross: Numbers
    """The scale matrix's entry."""
    bound: Numbers
    """The geometric mean of the scale matrix's diagonal in that row and column."""

    @abstractmethod
    def _diagonal(self, scale: Numbers) -> Ordered: ...

    def quantile(self, probability: Numbers) -> Numbers:
        unit = self._diagonal(1.0)
        median = unit.quantile(0.5)
        own, opposite = unit.quantile(probability) - median, unit.quantile(1 - probability) - median
        a, b = (self.bound + self.cross) / 2, (self.bound - self.cross) / 2
        return self.cross * median + np.sign(probability - 0.5) * np.hypot(a * own, b * opposite)

    @cached_property
    def _table(self) -> Tabulated:
        values = self.quantile(special.ndtr(_SCORES))
        finite = np.isfinite(values) if np.isfinite(values).any() else slice(None)
        return Tabulated(values[finite], _SCORES[finite])

    def log_density(self, value: Numbers) -> Numbers:
        return self._table.log_density(value)

    def cdf(self, value: Numbers) -> Numbers:
        return self._table.cdf(value)

    def survival(self, value: Numbers) -> Numbers:
        return self._table.survival(value)

    def entry(self, index: tuple[int, ...]) -> Ordered:
        cross, bound = self.cross[index], self.bound[index]
        if not bound:
            return PointMass(0.0)
        return self._diagonal(cross) if cross >= bound else type(self)(self.dof, cross, bound)


class WishartEntries(_Entries):
    family = "wishart"

    def _diagonal(self, scale: Numbers) -> Ordered:
        return Gamma(self.dof / 2, 0.5 / scale)

    def moments(self) -> tuple[Numbers, Numbers]:
        return self.dof * self.cross, np.sqrt(self.dof) * np.hypot(self.cross, self.bound)


class InverseWishartEntries(_Entries):
    family = "inverse_wishart"

    def _diagonal(self, scale: Numbers) -> Ordered:
        return InverseGamma(self.dof / 2, scale / 2)

    def moments(self) -> tuple[Numbers, Numbers]:
        dof, fixed = self.dof, where(self.bound == 0, 0.0)
        spread = np.hypot(np.sqrt(dof / (dof - 1)) * self.cross, np.sqrt((dof - 2) / (dof - 1)) * self.bound)
        return where(dof > 2, self.cross / (dof - 2), fixed), where(
            dof > 4, spread / (dof - 2) / np.sqrt(dof - 4), fixed
        )


def _bounds(matrix: Array) -> Array:
    spreads = np.sqrt(matrix.diagonal())
    bounds = spreads[:, None] * spreads
    np.fill_diagonal(bounds, matrix.diagonal())
    return bounds


@dataclass
class Wishart:
    """The posterior of a precision matrix. It holds the inverse of Bishop's W, which exists even for flat data."""

    scatter: Array
    dof: float

    @cached_property
    def ellipsoid(self) -> Ellipsoid:
        return Ellipsoid(self.scatter)

    @cached_property
    def scale(self) -> Array | None:
        scale = self.ellipsoid.inverse() if self.ellipsoid.is_full else None
        return scale if scale is not None and np.isfinite(scale).all() else None

    @property
    def marginal_dof(self) -> float:
        """The degrees of freedom of a variance, and of this precision's Student-t. It is proper above 0."""
        return self.dof - len(self.scatter) + 1

    def precisions(self) -> Ordered:
        assert self.scale is not None
        return WishartEntries(self.dof, self.scale, _bounds(self.scale))

    def covariances(self) -> Ordered:
        return InverseWishartEntries(self.marginal_dof, self.scatter, _bounds(self.scatter))

    def _standard_roots(self, rng: Generator, count: int) -> Array:
        """Bartlett's decomposition."""
        size = len(self.scatter)
        roots, diagonal = np.tril(rng.standard_normal((count, size, size))), np.arange(size)
        roots[:, diagonal, diagonal] = np.sqrt(np.maximum(rng.chisquare(self.dof - diagonal, (count, size)), 1e-300))
        return roots

    def draw_precisions(self, rng: Generator, count: int) -> Array:
        roots = self.ellipsoid.whiten(np.eye(len(self.scatter))) @ self._standard_roots(rng, count)
        return roots @ roots.mT

    def draw_covariances(self, rng: Generator, count: int) -> Array:
        inverses = np.asarray(np.linalg.inv(self._standard_roots(rng, count).mT), float).mT
        roots = self.ellipsoid.colour(inverses[:, :, : self.ellipsoid.rank])
        return roots.mT @ roots
