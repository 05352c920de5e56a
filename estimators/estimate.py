"""One entry of `estimates`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from estimators.distributions.base import NEEDS_ONE, Distribution, Ordered
from estimators.distributions.positive import Beta
from estimators.distributions.wilson import Wilson
from estimators.numeric import Array, Numbers, everywhere, plain
from estimators.pacing import by_key

FIELDS = ("value", "sd", "lower", "upper")


@dataclass(slots=True)
class Estimate:
    """A posterior, a fitted value with or without an interval, or only a `note` that says why there is neither.

    For a vector, a matrix or results by label, everything here is an array, entry by entry.
    """

    distribution: Ordered | None = None
    """The posterior or, beside a fitted `value`, its confidence distribution. Questions are answered from it."""
    value: Numbers = None
    """In place of the distribution's mean."""
    sd: Numbers = None
    """In place of the distribution's standard deviation."""
    interval: Callable[[float], tuple[Numbers, Numbers]] | None = None
    """From a level to lower and upper, in place of the distribution's interval."""
    labels: Sequence[str] | None = None
    note: str | None = None
    draw: Callable[[Generator, int], Array] | None = None
    """Joint draws of all entries, along the first axis, where they depend on each other."""

    def numbers(self, level: float) -> tuple[Numbers, Numbers, Numbers, Numbers]:
        """Value, sd, lower and upper. NaN is what should exist and does not; None is what this estimate never has."""
        mean, sd = self.distribution.moments() if self.distribution else (None, None)
        interval = self.interval or (self.distribution.interval if self.distribution else None)
        lower, upper = interval(level) if interval else (None, None)
        return mean if self.value is None else self.value, sd if self.sd is None else self.sd, lower, upper

    def likeliest(self, most: int) -> "Estimate":
        """The largest of many labels' shares, so that nobody works out a million intervals to show twelve."""
        shares, labels = self.distribution, self.labels
        if labels is None or len(labels) <= most or self.value is not None or not isinstance(shares, Beta | Wilson):
            return self
        kept: Any = np.argsort(-shares.moments()[0], kind="stable")[:most]
        return Estimate(shares.entry((kept,)), labels=[labels[index] for index in kept.tolist()])

    def to_fields(self, numbers: Sequence[Numbers]) -> dict[str, Any]:
        entries = map(plain, numbers)
        if self.labels is None:
            return dict(zip(FIELDS, entries, strict=True))
        return {
            field: None if entry is None else by_key(self.labels, entry)
            for field, entry in zip(FIELDS, entries, strict=True)
        }


def predicted(distribution: Distribution, is_bounded: bool) -> Estimate:
    """A prediction's mean, sd and interval. Unless it `is_bounded`, the interval is NaN."""
    # Vectors' distributions have all that `Estimate.numbers` asks of one.
    estimate = Estimate(cast(Ordered, distribution))
    if not is_bounded:
        estimate.interval = lambda _: (distribution.moments()[0] * np.nan,) * 2
    return estimate


def proportion(successes: Numbers, trials: Numbers, labels: Sequence[str] | None = None) -> Estimate:
    """The maximum-likelihood share, with its standard error and Wilson's interval."""
    if not everywhere(trials > 0):
        return Estimate(note=NEEDS_ONE)
    return Estimate(Wilson(successes, trials), labels=labels)
