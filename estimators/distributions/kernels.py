"""Kernel densities: one small bump on each point."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from estimators.distributions.blend import BOX, BOX_EDGE, GAUSSIAN, Blend, Shape
from estimators.distributions.density_ranks import SmoothRanks, SteppedRanks, gaussian_references, graded_strata
from estimators.distributions.distances import Cloud
from estimators.distributions.vector_blend import VectorBlend
from estimators.numeric import Array, Numbers

_REACH = 8
"""In bandwidths: where a Gaussian kernel is cut off on the grid that ranks densities."""
_GRID_CELLS = 32_768


def reference_count(points: int, size: int) -> int:
    """How many draws rank the densities of vectors. Each is measured against every point."""
    return int(np.clip(2**23 / points / (1 + size / 4), 1024, 4096)) & -2


@dataclass(eq=False)
class Kernels(Blend):
    """`centres` are in order, and `scales` is the one bandwidth."""

    family = "kernel_density"
    ranked_as: "Kernels | None" = None
    """All but the same density, whose ranks serve for this one."""

    def parameters(self) -> dict[str, Any]:
        return {"kernel": self.shape.name, "bandwidth": self.scales, "points": len(self.weights)}

    def details(self, value: Any) -> dict[str, Any]:
        return {}

    def tail_at_density(self, log_density: Array) -> Numbers:
        return self._ranks.tail(log_density)

    @cached_property
    def _ranks(self) -> SmoothRanks | SteppedRanks:
        if self.ranked_as:
            return self.ranked_as._ranks
        # In bandwidths. Closing the gaps that no kernel reaches across changes no density, and bounds the grid.
        places = np.append(0.0, np.minimum(np.diff(self.centres) / self.scales, 2 * _REACH).cumsum())
        ranks, (heights, widths) = (
            (SteppedRanks, self._between_edges(places)) if self.shape is BOX else (SmoothRanks, self._on_grid(places))
        )
        return ranks(np.log(heights) - np.log(self.scales), heights * widths)

    def _between_edges(self, places: Array) -> tuple[Array, Array]:
        edges = np.concatenate([places - 0.5, places + 0.5])
        order = edges.argsort(kind="stable")
        heights, widths = np.concatenate([self.weights, -self.weights])[order].cumsum()[:-1], np.diff(edges[order])
        return heights[heights > 0], widths[heights > 0]

    def _on_grid(self, places: Array) -> tuple[Array, Array]:
        cells = int(np.clip(_GRID_CELLS / (places[-1] + 2 * _REACH + 0.1), 3, 64))
        parts, lefts = np.modf(places * cells)
        binned = np.bincount(
            np.append(lefts, lefts + 1).astype(int), np.append(1 - parts, parts) * np.tile(self.weights, 2)
        )
        # Sharing a point between two cells widens it, which a narrower kernel makes up for.
        variance = cells**2 - self.weights @ (parts * (1 - parts))
        kernel = np.exp(-(np.arange(-_REACH * cells, _REACH * cells + 1) ** 2) / (2 * variance))
        heights = np.convolve(binned, kernel * (cells / kernel.sum()))
        return heights.astype(np.float64, copy=False), np.ones(1)


@dataclass(eq=False)
class VectorKernels(VectorBlend):
    """A kernel is the product of one for each entry."""

    family = "kernel_density"
    weights: Array
    centres: Array
    bandwidths: Array
    shape: Shape = GAUSSIAN
    ranked_as: "VectorKernels | None" = None
    """All but the same density, with the same first point, whose ranks serve for this one."""

    def parameters(self) -> dict[str, Any]:
        return {"kernel": self.shape.name, "bandwidth": self.bandwidths, "points": len(self.weights)}

    @property
    def entry_scales(self) -> Array:
        return self.bandwidths[None]

    @cached_property
    def _cloud(self) -> Cloud:
        return Cloud(self.centres[:, self._varies], self.bandwidths[self._varies])

    @cached_property
    def _log_heights(self) -> Array:
        peaks = self.shape.log_density(np.zeros(1)) - np.log(self.bandwidths[self._varies])
        heights: Array = np.log(self.weights) + peaks.sum()
        return heights

    def _log_terms(self, values: Array) -> Array:
        if self.shape is BOX:
            return np.where(self._cloud.distances(values, "chebyshev") <= BOX_EDGE, self._log_heights, -np.inf)
        terms = self._cloud.distances(values, "sqeuclidean")
        terms *= -0.5
        terms += self._log_heights
        return terms

    def tail_at_density(self, log_density: Array) -> Numbers:
        """Where every entry varies."""
        return self._rank(log_density)

    def _rank(self, log_heights: Array) -> Numbers:
        if (other := self.ranked_as) is None:
            return super()._rank(log_heights)
        # A stack of boxes must still tie with one of as many there.
        shift = other._log_heights[0] - self._log_heights[0] + 1e-6 if self.shape is BOX else 0.0
        return other._rank(log_heights + shift)

    def _make_ranks(self) -> SmoothRanks | SteppedRanks:
        """Draws favour the outer points and, of a Gaussian kernel, its outer parts, since small tails matter most."""
        points, size = self._cloud.points.shape
        count, rng = reference_count(points, size), np.random.default_rng(0)
        # In single precision, so that rounding does not decide the order of points that are equally far out.
        inward = (-np.linalg.norm(self._cloud.points, axis=1)).astype(np.float32).argsort(kind="stable")
        ranks, masses = graded_strata(count, 2)
        chosen = inward[self.weights[inward].cumsum()[:-1].searchsorted(ranks * (1 + 1e-9))]
        if self.shape is BOX:
            offsets = rng.random((count, size)) - 0.5
        else:
            # Multiples of the golden ratio pair the two kinds of strata evenly.
            pairing = (np.arange(count) * (5**0.5 - 1) / 2 % 1).argsort().argsort()
            offsets, offset_masses = gaussian_references(count, size, 2)
            offsets, masses = offsets[pairing], masses * offset_masses[pairing]
        references = self.centres[chosen][:, self._varies] + offsets * self.bandwidths[self._varies]
        if self.shape is BOX:
            return SteppedRanks(self._log_height(references), masses)
        # Nothing has to tie here, and single precision takes half the time.
        return SmoothRanks(self._log_height(references, np.float32), masses)

    def sample(self, rng: Generator, count: int) -> Any:
        offsets = self.shape.quantile(rng.random((count, len(self.bandwidths))))
        return rng.choice(self.centres, count, p=self.weights) + offsets * self.bandwidths

    def _marginal(self, known: Any) -> "VectorKernels":
        return VectorKernels(self.weights, self.centres[:, known], self.bandwidths[known], self.shape)

    def _conditional(self, value: Array, known: Any, weights: Array) -> "VectorKernels":
        matter = ~(weights < 1e-17)
        centres = np.where(known, value, self.centres[matter])
        return VectorKernels(weights[matter], centres, self.bandwidths * ~known, self.shape)
