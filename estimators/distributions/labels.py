"""The next label, or the next counts by label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Distribution
from estimators.numeric import Array
from estimators.pacing import by_key

_TIE = 1 + 1e-12
"""Probabilities that differ only by rounding count as equal."""


@dataclass(eq=False)
class Categorical(Distribution):
    family = "categorical"
    labels: Sequence[str]
    probabilities: Array
    unseen: float | None = None
    """The probability of any other label, where the set is open."""

    @cached_property
    def by_label(self) -> dict[str, float]:
        return by_key(self.labels, self.probabilities.tolist())

    def parameters(self) -> dict[str, Any]:
        return {}

    def details(self, value: Any) -> dict[str, Any]:
        return {"probabilities": self.by_label} | ({} if self.unseen is None else {"unseen": self.unseen})

    def log_density(self, value: Any) -> Any:
        return np.log(self.by_label.get(value, self.unseen or 0.0)) if isinstance(value, str) else np.nan

    def tail(self, value: Any) -> Any:
        """The mass of the labels that are no likelier. An unseen one is rarer than any seen; counts have no tail."""
        if not isinstance(value, str):
            return np.nan
        rarer = self.probabilities <= self.by_label.get(value, 0.0) * _TIE
        return min(1.0, self.probabilities[rarer].sum() + (self.unseen or 0.0))

    def sample(self, rng: Generator, count: int) -> Any:
        """Draws of labels. None stands for an unseen label."""
        chances = np.append(self.probabilities, self.unseen or 0.0)
        outcomes = [*self.labels, None]
        return [outcomes[index] for index in rng.choice(len(outcomes), count, p=chances / chances.sum())]


class DirichletMultinomial(Categorical):
    family = "dirichlet_multinomial"

    def __init__(self, labels: Sequence[str], alpha: Array, unseen_alpha: float | None = None) -> None:
        self.alpha = alpha
        self.total = alpha.sum() + (unseen_alpha or 0.0)
        super().__init__(labels, alpha / self.total, None if unseen_alpha is None else unseen_alpha / self.total)

    def parameters(self) -> dict[str, Any]:
        return {"alpha": by_key(self.labels, self.alpha.tolist())}

    def log_density(self, value: Any) -> Any:
        if isinstance(value, str):
            return super().log_density(value)
        seen = {label: count for label, count in value.items() if count}
        if not seen:
            return 0.0
        counts = np.array(list(seen.values()))
        alpha = np.array([self.by_label.get(label, 0.0) for label in seen]) * self.total
        # A label new to a Dirichlet process takes the unseen mass once, and then its own count.
        new = np.log((self.unseen or 0.0) * self.total) if (alpha == 0).any() else 0.0
        each = np.where(alpha > 0, -special.betaln(alpha, counts), new) - np.log(counts)
        return each.sum() + special.betaln(self.total, counts.sum()) + np.log(counts.sum())


class DirichletMultinomialMixture(Categorical):
    """`alpha` has a row for each component."""

    family = "dirichlet_multinomial_mixture"

    def __init__(self, labels: Sequence[str], weights: Array, alpha: Array) -> None:
        self.weights, self.alpha = weights, alpha
        super().__init__(labels, weights / alpha.sum(axis=1) @ alpha)

    def parameters(self) -> dict[str, Any]:
        pairs = zip(self.weights.tolist(), self.alpha.tolist(), strict=True)
        return {"components": [{"weight": weight, "alpha": by_key(self.labels, row)} for weight, row in pairs]}

    def log_density(self, value: Any) -> Any:
        if isinstance(value, str):
            return super().log_density(value)
        each = [DirichletMultinomial(self.labels, row).log_density(value) for row in self.alpha]
        return np.logaddexp.reduce(np.log(self.weights) + each)
