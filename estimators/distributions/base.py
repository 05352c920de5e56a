"""What every distribution offers.

Methods return NaN for what does not exist. They may overflow or divide by zero on the way, so callers silence NumPy.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from estimators.errors import Unanswerable
from estimators.numeric import Array, Numbers

_PLOTTED = np.concatenate([[0.0005], np.linspace(0.01, 0.99, 99), [0.9995]])

NEEDS_ONE = "needs an observation"
NEEDS_TWO = "needs a total weight above 1, such as two observations"


@dataclass(frozen=True)
class Undefined:
    """Stands for a distribution that does not exist, yet or at all."""

    reason: str


@dataclass(eq=False)
class Distribution(ABC):
    """Over numbers, vectors or labels. Subclasses are dataclasses whose fields are their parameters."""

    family: ClassVar[str]
    discrete: ClassVar[bool] = False
    """Over whole numbers."""
    circular: ClassVar[bool] = False
    """Over angles."""

    def __post_init__(self) -> None:
        # NumPy's floats give infinity or NaN where Python's would raise.
        for name, parameter in vars(self).items():
            if type(parameter) is float:
                setattr(self, name, np.float64(parameter))

    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _parameter_names(type(self))}

    def describe(self) -> dict[str, Any]:
        return {"family": self.family, **self.parameters()}

    @abstractmethod
    def log_density(self, value: Any) -> Numbers:
        """The log of the density or, if it is discrete, of the mass."""

    @abstractmethod
    def tail(self, value: Any) -> Numbers:
        """The probability of an outcome at least as extreme."""

    @abstractmethod
    def sample(self, rng: Generator, count: int) -> Any:
        """Draws, along the first axis."""

    def moments(self) -> tuple[Numbers, Numbers]:
        """Mean and standard deviation, entry by entry."""
        return np.nan, np.nan

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        """Equal-tailed, entry by entry."""
        return np.nan, np.nan

    def details(self, value: Any) -> dict[str, Any]:
        """Further fields of a prediction. `value` is None unless one was asked about."""
        return {}

    def given(self, value: Array) -> "tuple[Distribution, Distribution]":
        """All entries given the known ones, and the known ones' marginal. `value` has NaN for the unknown."""
        raise Unanswerable(f"a {self.family} prediction cannot fill in entries; give the whole `value`")

    def efforts(self) -> tuple[float, float]:
        """Roughly the microseconds for one value and for one quantile, where they are sums over many components."""
        return 0.0, 0.0

    def entries_shape(self) -> tuple[int, ...]:
        """The shape of one value: empty for a single number or a label."""
        return np.shape(self.moments()[0])

    def entry(self, index: tuple[int, ...]) -> "Ordered":
        """The distribution of one entry of a vector."""
        raise Unanswerable(f"of: the entries of a {self.family} distribution have no distributions of their own")

    def places(self, count: int) -> Array:
        """Up to `count` values at which to plot the density."""
        raise Unanswerable(f"of: a {self.family} distribution has no curve; use `predict` for its density at a value")


class Ordered(Distribution):
    """Over numbers. With arrays as parameters it is one distribution for each entry."""

    @abstractmethod
    def cdf(self, value: Numbers) -> Numbers:
        """P(X ≤ value)."""

    @abstractmethod
    def survival(self, value: Numbers) -> Numbers:
        """P(X > value), accurate far into the tail."""

    @abstractmethod
    def quantile(self, probability: Numbers) -> Numbers: ...

    def tail(self, value: Numbers) -> Numbers:
        return np.minimum(1.0, 2 * np.minimum(self.cdf(value), self.at_least(value)))

    def less_than(self, value: Numbers) -> Numbers:
        """P(X < value)."""
        return self.cdf(np.ceil(value) - 1 if self.discrete else value)

    def at_least(self, value: Numbers) -> Numbers:
        """P(X ≥ value)."""
        return self.survival(np.ceil(value) - 1 if self.discrete else value)

    def between(self, above: float | None, below: float | None) -> Numbers:
        """P(above < X < below), from the nearer tail, where small probabilities keep their digits."""
        if above is None or below is None:
            return self.less_than(below) if above is None else self.survival(above)
        beyond = self.survival(above)
        return beyond - self.at_least(below) if beyond < 0.5 else self.less_than(below) - self.cdf(above)

    def interval(self, level: float) -> tuple[Numbers, Numbers]:
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def places(self, count: int) -> Array:
        """Places to plot, spaced half evenly and half by mass, so that a narrow peak and a long tail show."""
        quantiles = np.nan_to_num(self.quantile(_PLOTTED), posinf=1e300, neginf=-1e300)
        # A heavy tail is cut where it would squeeze the bulk into a sliver.
        reach = (quantiles[-3] - quantiles[2]) / 2
        low, high = max(quantiles[0], quantiles[2] - reach), min(quantiles[-1], quantiles[-3] + reach)
        if not low < high:
            return np.array([low])
        # Likewise a pole, whose height would flatten the rest.
        ends = np.array([low, high])
        inner = ends + np.array([1, -1]) * (high - low) / 2000
        low, high = np.where(self.log_density(ends) > self.log_density(inner) + 0.5, inner, ends)
        quantiles = quantiles.clip(low, high)
        progress = (quantiles - low) / (high - low) + _PLOTTED * (quantiles > low)
        progress = progress[: quantiles.argmax() + 1]
        spare = count // 20
        steps = np.linspace(progress[0], progress[-1], count - 5 * spare)
        places: Array = np.interp(steps, progress, quantiles[: len(progress)])
        # The spare places go where a straight line strays most, as beside a small, distant mode.
        for _ in range(5 if spare else 0):
            strays = np.diff(places) * abs(np.diff(np.exp(self.log_density(places))))
            worst = np.argsort(-strays)[:spare]
            places = np.sort(np.append(places, (places[worst] + places[worst + 1]) / 2))
        return places

    def sample(self, rng: Generator, count: int) -> Any:
        return self.quantile(rng.random(count))

    def entry(self, index: tuple[int, ...]) -> "Ordered":
        """The distribution of one entry, where the parameters are arrays."""
        parameters = np.broadcast_arrays(*(getattr(self, field.name) for field in fields(self)))
        return type(self)(*(parameter[index] for parameter in parameters))


@cache
def _parameter_names(family: type[Any]) -> list[str]:
    return [field.name for field in fields(family)]


def shared_by_estimates(quantiles: Callable[[Numbers, float], Numbers]) -> Callable[[Numbers, float], Numbers]:
    """Remembers a family's standard quantiles for the last array of shapes. They are to be read only.

    A precision and a variance need the same ones, as do a mean and its prediction.
    """

    @lru_cache(maxsize=1)
    def of_bytes(shapes: bytes, axes: tuple[int, ...], level: float) -> Numbers:
        return quantiles(np.frombuffer(shapes).reshape(axes), level)

    def remembered(shape: Numbers, level: float) -> Numbers:
        if isinstance(shape, np.ndarray):
            return of_bytes(np.asarray(shape, float).tobytes(), shape.shape, level)
        return quantiles(shape, level)

    return remembered


def where(condition: Numbers, value: Numbers, otherwise: Numbers = np.nan) -> Numbers:
    """np.where, several times quicker for single numbers."""
    if isinstance(condition, np.ndarray) or isinstance(value, np.ndarray):
        return np.where(condition, value, otherwise)
    return value if condition else otherwise
