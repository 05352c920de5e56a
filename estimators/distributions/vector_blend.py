"""What mixtures and kernel densities of vectors share."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from estimators.distributions.base import Distribution, Ordered
from estimators.distributions.blend import GAUSSIAN, Blend, in_blocks, log_sum, normalised
from estimators.distributions.density_ranks import SmoothRanks, SteppedRanks
from estimators.distributions.real import PointMass
from estimators.distributions.weighted import mean_and_sd
from estimators.numeric import Array, Numbers


class VectorBlend(Distribution):
    """Over vectors. An entry without spread is the same in every component; then there is a tail but no density.

    Densities and tails take one vector, or one in each row.
    """

    weights: Array
    centres: Array
    shape = GAUSSIAN

    @property
    @abstractmethod
    def entry_scales(self) -> Array:
        """Broadcasts against `centres`."""

    @abstractmethod
    def _log_terms(self, values: Array) -> Array:
        """The log of each component's weight times its density, for each row of the entries that vary."""

    @abstractmethod
    def _make_ranks(self) -> SmoothRanks | SteppedRanks: ...

    @cached_property
    def _varies(self) -> Any:
        return (self.entry_scales > 0).any(axis=0)

    def _log_height(self, values: Array) -> Array:
        return in_blocks(lambda block: log_sum(self._log_terms(block)), values, len(self.weights))

    def log_density(self, value: Array) -> Numbers:
        if not self._varies.all():
            return np.full(value.shape[:-1], np.nan)[()]
        return self._log_height(np.atleast_2d(value)).reshape(value.shape[:-1])[()]

    @cached_property
    def _ranks(self) -> SmoothRanks | SteppedRanks:
        return self._make_ranks()

    def _rank(self, log_heights: Array) -> Numbers:
        return self._ranks.tail(log_heights)

    def tail(self, value: Array) -> Numbers:
        is_possible = ((value == self.centres[0]) | self._varies).all(axis=-1)
        if not self._varies.any():
            return is_possible * 1.0
        heights = self._log_height(np.atleast_2d(value)[:, self._varies])
        return is_possible * self._rank(heights).reshape(value.shape[:-1])

    def _responsibilities(self, value: Array) -> Array:
        """NaN where no component could have given the value."""
        return normalised(self._log_terms(value[None, self._varies])[0]) if self._varies.any() else self.weights

    def moments(self) -> tuple[Numbers, Numbers]:
        return mean_and_sd(self.centres, self.weights, self.shape.sd * self.entry_scales)

    def entry(self, index: tuple[int, ...]) -> Ordered:
        (at,) = index
        if not self._varies[at]:
            return PointMass(self.centres[0, at])
        return Blend(self.weights, self.centres[:, at].copy(), self.entry_scales[:, at], self.shape)

    def efforts(self) -> tuple[float, float]:
        components, size = self.centres.shape
        return 60 + components * (0.03 + 0.002 * size), size * (400 + 0.4 * components)

    @cached_property
    def _intervals(self) -> dict[float, Array]:
        return {}

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        if np.isnan(self.weights).any():
            return self.moments()
        if (bounds := self._intervals.get(level)) is None:
            bounds = np.array([self.entry((at,)).interval(level) for at in range(len(self._varies))]).T
            self._intervals.clear()
            self._intervals[level] = bounds
        return bounds[0], bounds[1]

    @abstractmethod
    def _marginal(self, known: Any) -> "VectorBlend": ...

    @abstractmethod
    def _conditional(self, value: Array, known: Any, weights: Array) -> "VectorBlend": ...

    @cached_property
    def _marginals(self) -> "dict[bytes, VectorBlend]":
        return {}

    def given(self, value: Array) -> "tuple[VectorBlend, VectorBlend]":
        known = ~np.isnan(value)
        # A run of questions usually leaves out the same entries, and a marginal's tail is costly to set up.
        if (marginal := self._marginals.get(known.tobytes())) is None:
            self._marginals.clear()
            marginal = self._marginals[known.tobytes()] = self._marginal(known)
        return self._conditional(value, known, marginal._responsibilities(value[known])), marginal
