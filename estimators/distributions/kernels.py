"""Kernel densities: one small bump on each point."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from estimators.distributions.blend import BOX, BOX_EDGE, GAUSSIAN, Blend, Shape, in_blocks, log_sum
from estimators.distributions.density_ranks import SmoothRanks, SteppedRanks, gaussian_references, graded_strata
from estimators.distributions.distances import Cloud
from estimators.distributions.vector_blend import VectorBlend
from estimators.numeric import Array, Numbers

_REACH = 8
"""In bandwidths: where a Gaussian kernel is cut off when densities are ranked."""
_GRID_CELLS = 32_768


def reference_count(points: int, size: int) -> int:
    """How many draws rank the densities of vectors. Each is measured against every point."""
    return int(np.clip(2**23 / points / (1 + size / 4), 1024, 4096)) & -2


def log_densities_in_turn(points: Array, bandwidths: Array) -> Array:
    """Of each of the last points, under Gaussians on the points before it. Each has its own row of `bandwidths`."""
    columns, widths, first = points.T.copy(), np.sqrt(2) * bandwidths, len(points) - len(bandwidths)
    turns = np.arange(len(bandwidths))

    def log_sums(some: Any) -> Numbers:
        terms = np.zeros((len(some), len(points)))
        terms[:, first:][some[:, None] <= turns] = -np.inf
        for column, width in zip(columns, widths[some].T, strict=True):
            # In place, since fresh memory costs more than the arithmetic.
            gaps = column[first + some, None] - column
            gaps /= width[:, None]
            terms -= np.square(gaps, out=gaps)
        return log_sum(terms)

    log_volumes: Array = np.log(first + turns) + np.log(np.sqrt(np.pi) * widths).sum(axis=1)
    # A block holds two arrays at once.
    return in_blocks(log_sums, turns, 2 * len(points)) - log_volumes


def _closed_up(centres: Array, bandwidths: Numbers) -> Array:
    """Sorted centres in bandwidths from the first. Closing gaps that no kernel reaches across changes no density."""
    gaps: Array = np.minimum(np.diff(centres, axis=0, prepend=centres[:1]) / bandwidths, 2 * _REACH)
    return gaps.cumsum(axis=0)


def _half_squares(rows: Array) -> Array:
    halves: Array = np.einsum("ij,ij->i", rows, rows) / 2
    return halves


@lru_cache(maxsize=8)
def _draws(shape: Shape, count: int, size: int) -> tuple[Array, Array, Array]:
    """For each reference: the rank of its kernel, its offset from the centre, and its mass. To be read only."""
    ranks, masses = graded_strata(count, 2)
    if shape is BOX:
        return ranks, np.random.default_rng(0).random((count, size)) - 0.5, masses
    # Multiples of the golden ratio pair the two kinds of strata evenly.
    pairing = (np.arange(count) * (5**0.5 - 1) / 2 % 1).argsort().argsort()
    offsets, offset_masses = gaussian_references(count, size, 2)
    return ranks, offsets[pairing], masses * offset_masses[pairing]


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
        places = _closed_up(self.centres, self.scales)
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
    def _log_peak(self) -> float:
        return float((self.shape.log_density(np.zeros(1)) - np.log(self.bandwidths[self._varies])).sum())

    @cached_property
    def _log_heights(self) -> Array:
        heights: Array = np.log(self.weights) + self._log_peak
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
        ranks, offsets, masses = _draws(self.shape, reference_count(points, size), size)
        # In single precision, so that rounding does not decide the order of points that are equally far out.
        inward = (-np.linalg.norm(self._cloud.points, axis=1)).astype(np.float32).argsort(kind="stable")
        chosen = inward[self.weights[inward].cumsum()[:-1].searchsorted(ranks * (1 + 1e-9))]
        if self.shape is GAUSSIAN:
            return SmoothRanks(self._log_heights_beside(chosen, offsets), masses)
        references = self.centres[chosen][:, self._varies] + offsets * self.bandwidths[self._varies]
        return SteppedRanks(self._log_height(references), masses)

    def _log_heights_beside(self, chosen: Any, offsets: Array) -> Array:
        """The log density at an offset from each chosen Gaussian's centre, to single precision.

        One matrix product gives all the squared distances. Closed up, no points are so far out that it cancels.
        """
        centres = self.centres[:, self._varies]
        order, points = centres.argsort(axis=0), np.empty(centres.shape)
        np.put_along_axis(points, order, _closed_up(np.sort(centres, axis=0), self.bandwidths[self._varies]), axis=0)
        references, weights = points[chosen] + offsets, self.weights.astype(np.float32)
        # Terms are relative to that of the reference's own kernel, so their sum cannot underflow.
        own = _half_squares(offsets)
        rows = np.column_stack([references, own - _half_squares(references), np.ones(len(own))])
        columns = np.array([*points.T, np.ones(len(points)), -_half_squares(points)])
        sums = in_blocks(lambda block: np.exp(block @ columns, dtype=np.float32) @ weights, rows, len(points))
        heights: Array = np.log(sums, dtype=float) - own + self._log_peak
        return heights

    def sample(self, rng: Generator, count: int) -> Any:
        offsets = self.shape.quantile(rng.random((count, len(self.bandwidths))))
        return rng.choice(self.centres, count, p=self.weights) + offsets * self.bandwidths

    def _marginal(self, known: Any) -> "VectorKernels":
        return VectorKernels(self.weights, self.centres[:, known], self.bandwidths[known], self.shape)

    def _conditional(self, value: Array, known: Any, weights: Array) -> "VectorKernels":
        matter = ~(weights < 1e-17)
        centres = np.where(known, value, self.centres[matter])
        return VectorKernels(weights[matter], centres, self.bandwidths * ~known, self.shape)
