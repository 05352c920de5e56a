"""Weight, mean and centred sum of squares, of numbers and of vectors (Welford's update; Chan's rule for pooling)."""

import math
from typing import Self

import numpy as np
from msgspec import field
from msgspec.structs import astuple, replace

from estimators.numeric import EPSILON, Array, Numbers, are_ones, total_of
from estimators.statistics.base import (
    DRIFT,
    RETRACTION_PRECISION,
    Statistic,
    never_held,
    remainder,
    ruined_by_rounding,
)


def pool_means(
    weight: float, mean: Numbers, low: Numbers, other_weight: float, other_mean: Numbers, other_low: Numbers
) -> tuple[Numbers, Numbers, Numbers, float]:
    """The pooled mean, its low part, the gap between the two means, and the weight of that gap's square.

    A mean is held as the sum of two floats, so that data like 1e9 + 0.1 keeps the digits of its spread.
    """
    total = weight + other_weight
    gap = (other_mean - mean) + (other_low - low)
    # Step from the heavier side: a mean that has faded to nothing must leave no rounding error behind.
    if other_weight > weight:
        start, step = other_mean, other_low - gap * (weight / total)
    else:
        start, step = mean, low + gap * (other_weight / total)
    pooled = start + step
    return pooled, step - (pooled - start), gap, weight * (other_weight / total)


def centre_batch(values: Array, weights: Array) -> tuple[float, Numbers, Numbers, Array]:
    """A batch's weight, its mean in two parts, and its residuals, which are exactly 0 for constant data."""
    weight = total_of(weights)
    start = values[0 if are_ones(weights) else weights.argmax()]
    residuals = values - start
    step = weights.dot(residuals) / weight
    residuals -= step
    mean = start + step
    return weight, mean, step - (mean - start), residuals


def vouched_for(scatter: Numbers, noise: Numbers, mean: Numbers, weight: float) -> Numbers:
    """1 where a sum of squares can be trusted after a retraction, and 0 where the data left is constant."""
    if np.any(scatter < -noise / RETRACTION_PRECISION):
        raise never_held()
    trusted = noise <= RETRACTION_PRECISION * scatter
    # What is lost in the noise counts as no spread only if any such spread is a negligible share of the level.
    constant = (scatter <= noise) & (noise <= weight * (RETRACTION_PRECISION * mean) ** 2)
    if not np.all(trusted | constant):
        raise ruined_by_rounding()
    return trusted * 1.0


def check_is_last(mean: Numbers, value: Numbers, noise: Numbers, weight: float) -> None:
    if np.any(abs(mean - value) > DRIFT * abs(value) + np.sqrt(noise / weight)):
        raise never_held()


class Moments(Statistic, frozen=True):
    weight: float = 0.0
    mean: float = 0.0
    mean_low: float = 0.0
    scatter: float = 0.0
    """The weighted sum of squared distances from the mean."""
    noise: float = 0.0
    """A bound on the rounding error that retractions have left in `scatter`."""
    nonzero: float = 0.0
    """The weight of the values other than 0. A state from format 1 counts them from its upgrade on."""
    least: float = 0.0
    greatest: float = 0.0
    """Of those values. One that is taken back gives way to the mean, since the runner-up is not known."""

    @property
    def squares(self) -> float:
        return self.scatter

    def add(self, value: float, weight: float) -> "Moments":
        return self._pooled(weight, value, 0.0, 0.0, 0.0, weight if value else 0.0, value, value)

    def _pooled(
        self,
        weight: float,
        mean: float,
        low: float,
        scatter: float,
        noise: float,
        nonzero: float,
        least: float,
        greatest: float,
    ) -> "Moments":
        """These moments pooled with a group that has these fields."""
        mean, low, gap, share = pool_means(self.weight, self.mean, self.mean_low, weight, mean, low)
        if not nonzero or (self.nonzero and self.least < least):
            least = self.least
        if not nonzero or (self.nonzero and self.greatest > greatest):
            greatest = self.greatest
        scatter = self.scatter + scatter + gap * share * gap
        nonzero += self.nonzero
        return Moments(self.weight + weight, mean, low, scatter, self.noise + noise, nonzero, least, greatest)

    def add_many(self, values: Array, weights: Array) -> "Moments":
        weight, mean, low, residuals = centre_batch(values, weights)
        scatter, nonzero = residuals.dot(residuals if are_ones(weights) else weights * residuals), weight
        least, greatest = values[values.argmin()], values[values.argmax()]
        if least <= 0 <= greatest and not values.all():
            others = values[present := values != 0]
            nonzero, least, greatest = (
                (weights[present].sum(), others.min(), others.max()) if len(others) else (0, 0, 0)
            )
        return self._pooled(*map(float, (weight, mean, low, scatter, 0.0, nonzero, least, greatest)))

    def remove(self, value: float, weight: float) -> "Moments":
        if remainder(self.weight, weight) == 0:
            check_is_last(self.mean, value, self.noise, weight)
            return Moments()
        left = self.without(Moments().add(value, weight))
        return replace(left, scatter=abs(left.scatter * vouched_for(left.scatter, left.noise, left.mean, left.weight)))

    def without(self, group: "Moments") -> "Moments":
        """Less a part of the data, unchecked: `noise` says how far rounding may have moved `scatter`."""
        noise = 4 * EPSILON * self.scatter
        left = self._pooled(-group.weight, group.mean, group.mean_low, -group.scatter, noise, 0.0, 0.0, 0.0)
        return replace(
            left,
            nonzero=max(self.nonzero - group.nonzero, 0.0),
            least=left.mean if group.nonzero and group.least <= self.least else self.least,
            greatest=left.mean if group.nonzero and group.greatest >= self.greatest else self.greatest,
        )

    def faded(self, factor: float) -> "Moments":
        scatter, noise, nonzero = self.scatter * factor, self.noise * factor, self.nonzero * factor
        weight = self.weight * factor
        return Moments(weight, self.mean, self.mean_low, scatter, noise, nonzero, self.least, self.greatest)

    def merged(self, other: "Moments") -> "Moments":
        return self._pooled(*astuple(other)) if other.weight else self

    def is_finite(self) -> bool:
        return math.isfinite(self.scatter + self.weight)

    def gap_to(self, centre: Numbers) -> Numbers:
        """The mean less `centre`, to full precision."""
        return (self.mean - centre) + self.mean_low

    def scatter_about(self, centre: Numbers) -> Numbers:
        gap = self.gap_to(centre)
        return self.scatter + gap * self.weight * gap


def no_entries() -> Array:
    return np.zeros(0)


class VectorMoments(Statistic, frozen=True):
    """`Moments` of vectors. An empty one takes its length from the first it is given."""

    weight: float = 0.0
    mean: Array = field(default_factory=no_entries)
    mean_low: Array = field(default_factory=no_entries)
    scatter: Array = field(default_factory=no_entries)
    """The weighted sum of outer products of distances from the mean."""
    noise: Array = field(default_factory=no_entries)
    """A bound on the rounding error that retractions have left in the diagonal of `scatter`."""

    @classmethod
    def empty(cls, size: int) -> Self:
        zeros = np.zeros(size)
        return cls(0.0, zeros, zeros, cls._products(zeros), zeros)

    @staticmethod
    def _products(gaps: Array) -> Array:
        """The products of one vector's entries, or those summed over rows."""
        return gaps[:, None] * gaps if gaps.ndim == 1 else gaps.T @ gaps

    def _check_is_scatter(self) -> None:
        scale = np.sqrt(np.where(self.squares > 0, self.squares, 1.0))
        if np.linalg.eigvalsh(self.scatter / scale / scale[:, None])[0] < -len(scale) * RETRACTION_PRECISION:
            raise never_held()

    @property
    def squares(self) -> Array:
        """Each entry's own sum of squares."""
        return self.scatter.diagonal()

    def add(
        self, value: Array, weight: float, low: Numbers = 0.0, scatter: Array | None = None, noise: Array | None = None
    ) -> Self:
        """Add one vector or, with the later arguments, a group whose mean is `value`."""
        own = self if len(self.mean) else self.empty(len(value))
        mean, mean_low, gap, share = pool_means(own.weight, own.mean, own.mean_low, weight, value, low)
        pooled = self._products(gap)
        pooled *= share
        pooled += own.scatter if scatter is None else own.scatter + scatter
        return type(self)(
            own.weight + weight, mean, mean_low, pooled, own.noise if noise is None else own.noise + noise
        )

    def add_many(self, values: Array, weights: Array) -> Self:
        weight, mean, low, residuals = centre_batch(values, weights)
        residuals *= np.sqrt(weights)[:, None]
        return self.add(mean, weight, low, self._products(residuals))

    def remove(self, value: Array, weight: float) -> Self:
        if remainder(self.weight, weight) == 0:
            check_is_last(self.mean, value, self.noise, weight)
            return self.empty(len(value))
        left = self.add(value, -weight, noise=4 * EPSILON * self.squares)
        varies = vouched_for(left.squares, left.noise, left.mean, left.weight)
        left = replace(left, scatter=left.scatter * self._products(varies) + 0.0)
        left._check_is_scatter()
        return left

    def faded(self, factor: float) -> Self:
        return type(self)(self.weight * factor, self.mean, self.mean_low, self.scatter * factor, self.noise * factor)

    def merged(self, other: Self) -> Self:
        return self.add(other.mean, other.weight, other.mean_low, other.scatter, other.noise) if other.weight else self

    def is_finite(self) -> bool:
        return not len(self.mean) or math.isfinite(self.squares.sum() + self.weight)

    def gap_to(self, centre: Numbers) -> Array:
        """The mean less `centre`, to full precision."""
        gap: Array = (self.mean - centre) + self.mean_low
        return gap

    def scatter_about(self, centre: Numbers) -> Array:
        gap = self.gap_to(centre)
        return self.scatter + self.weight * self._products(gap)


class DiagonalMoments(VectorMoments, frozen=True):
    """`VectorMoments` without the products of different entries: `scatter` is a vector."""

    @staticmethod
    def _products(gaps: Array) -> Array:
        products: Array = gaps * gaps if gaps.ndim == 1 else np.einsum("ij,ij->j", gaps, gaps)
        return products

    def _check_is_scatter(self) -> None:
        pass

    @property
    def squares(self) -> Array:
        return self.scatter
