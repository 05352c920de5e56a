"""Weighted sums of shifted and scaled copies of one shape: what mixtures and kernel densities share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special

from estimators.distributions.base import Ordered
from estimators.distributions.density_ranks import SmoothRanks, SteppedRanks, gaussian_references
from estimators.distributions.empirical import Empirical
from estimators.distributions.weighted import mean_and_sd
from estimators.numeric import EPSILON, Array, Numbers

_BLOCK = 32_768
"""Pairs of a value and a component that are worked on at once, to stay within the processor's cache."""
_MAX_STEPS = 100


@dataclass(frozen=True)
class Shape:
    """A symmetric density about 0."""

    name: str
    sd: float
    reach: float
    """Beyond this there is no mass, to rounding."""
    log_density: Callable[[Array], Array]
    cdf: Callable[[Array], Array]
    quantile: Callable[[Array], Array]


BOX_EDGE = 0.5 + 1e-12
"""A point on the box's edge is inside, whatever the rounding."""
GAUSSIAN = Shape("gaussian", 1.0, 9.0, lambda z: -0.5 * (z * z + np.log(2 * np.pi)), special.ndtr, special.ndtri)
BOX = Shape(
    "box",
    12**-0.5,
    0.5,
    lambda z: np.where(abs(z) <= BOX_EDGE, 0.0, -np.inf),
    lambda z: np.clip(z + 0.5, 0.0, 1.0),
    lambda probability: probability - 0.5,
)


def log_sum(terms: Array) -> Numbers:
    """Log-sum-exp along the last axis. SciPy's takes several times as long."""
    top = np.maximum(terms.max(axis=-1), -1e308)
    gaps = terms - top[..., None]
    return top + np.log(np.exp(gaps, out=gaps).sum(axis=-1))


def normalised(log_weights: Array) -> Array:
    weights: Array = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights


def in_blocks(work: Callable[[Array], Array], values: NDArray[Any], components: int) -> Array:
    step = max(_BLOCK // components, 1)
    if len(values) <= step:
        return work(values)
    return np.concatenate([work(values[start : start + step]) for start in range(0, len(values), step)])


@dataclass(eq=False)
class Blend(Ordered):
    """Over numbers. `tail` is P(density ≤ the observed one), so a value in a gap between modes is rare."""

    family = "gaussian_mixture"
    weights: Array
    centres: Array
    scales: Numbers
    shape: Shape = GAUSSIAN
    references: int = field(default=4096, kw_only=True)
    """About how many points the tails are ranked among."""

    def parameters(self) -> dict[str, Any]:
        return {"weights": self.weights, "means": self.centres, "covariances": self.scales**2}

    def _over_components(self, value: Numbers, work: Callable[[Array], Array]) -> Numbers:
        def standardised(block: Array) -> Array:
            # NumPy is slow along a short last axis, unless the longer one is the one that is contiguous.
            order: Any = "F" if len(block) > len(self.centres) else "C"
            return work(np.subtract(block[:, None], self.centres, order=order) / self.scales)

        found = in_blocks(standardised, np.ravel(value), len(self.centres))
        return found.reshape(np.shape(value))[()]

    @cached_property
    def _log_heights(self) -> Array:
        heights: Array = np.log(self.weights) - np.log(self.scales)
        return heights

    def log_density(self, value: Numbers) -> Numbers:
        return self._over_components(value, lambda z: log_sum(self.shape.log_density(z) + self._log_heights))

    def cdf(self, value: Numbers) -> Numbers:
        return np.minimum(self._over_components(value, lambda z: self.shape.cdf(z) @ self.weights), 1.0)

    def survival(self, value: Numbers) -> Numbers:
        return np.minimum(self._over_components(value, lambda z: self.shape.cdf(-z) @ self.weights), 1.0)

    @cached_property
    def _brackets(self) -> list[Empirical]:
        """Their quantiles lie below, near and above this one's."""
        reach = self.shape.reach * self.scales
        return [Empirical.of(self.centres + side * reach, self.weights) for side in (-1, 0, 1)]

    def quantile(self, probability: Numbers) -> Numbers:
        """Newton's method within a bracket. That is halved on a log scale, since components may differ by 1e100."""
        wanted = np.ravel(probability)
        low, start, high = (
            bracket.quantile(wanted + nudge) for bracket, nudge in zip(self._brackets, (-1e-12, 0, 1e-12), strict=True)
        )
        found, unit, open_ = start.copy(), np.min(self.scales), np.arange(len(wanted))
        for _ in range(_MAX_STEPS):
            at, target = found[open_], wanted[open_]
            excess = self.cdf(at) - target
            low[open_], high[open_] = np.where(excess < 0, at, low[open_]), np.where(excess < 0, high[open_], at)
            is_met = abs(excess) <= 1e-12 * np.minimum(target, 1 - target) + 4 * EPSILON * target
            unmet = ~is_met & (high[open_] - low[open_] > 2 * EPSILON * abs(at))
            open_, at, excess = open_[unmet], at[unmet], excess[unmet]
            if not len(open_):
                break
            newton = at - excess * np.exp(-self.log_density(at))
            ends = np.arcsinh((np.array([low[open_], high[open_]]) - start[open_]) / unit)
            middle = start[open_] + unit * np.sinh(ends.mean(axis=0))
            found[open_] = np.where((newton > low[open_]) & (newton < high[open_]) | (newton == at), newton, middle)
            open_ = open_[found[open_] != at]
        return found.reshape(np.shape(probability))[()]

    @cached_property
    def _intervals(self) -> dict[float, Array]:
        return {}

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        # Polls ask for the same level again and again.
        if (bounds := self._intervals.get(level)) is None:
            self._intervals.clear()
            bounds = self._intervals[level] = self.quantile(np.array([1 - level, 1 + level]) / 2)
        return bounds[0], bounds[1]

    def moments(self) -> tuple[Numbers, Numbers]:
        return mean_and_sd(self.centres, self.weights, self.shape.sd * self.scales)

    def efforts(self) -> tuple[float, float]:
        return 60 + 0.04 * len(self.weights), 5 + 0.25 * len(self.weights)

    def sample(self, rng: Generator, count: int) -> Any:
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        scales = np.broadcast_to(self.scales, len(self.weights))
        return self.centres[chosen] + scales[chosen] * self.shape.quantile(rng.random(count))

    @cached_property
    def _ranks(self) -> SmoothRanks | SteppedRanks:
        offsets, masses = gaussian_references(int(np.clip(self.references // len(self.weights), 512, 2048)) & -2, 1)
        references = self.centres + offsets * self.scales
        return SmoothRanks(self.log_density(references.ravel()), np.outer(masses, self.weights).ravel())

    def tail(self, value: Numbers) -> Numbers:
        return self._ranks.tail(self.log_density(value))

    def details(self, value: Any) -> dict[str, Any]:
        if value is None:
            return {}
        log_shapes = self.shape.log_density((value - self.centres) / self.scales)
        return {"responsibilities": normalised(log_shapes + self._log_heights)}
