"""A weighted mixture of Beta distributions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import Ordered
from estimators.distributions.newton import rising_root
from estimators.distributions.positive import Beta
from estimators.numeric import Array, Numbers

_LOGITS = -700.0, 36.0
"""Of the shares nearest to 0 and 1 that floats tell from them."""


def _across(value: Numbers) -> Array:
    return np.asarray(value, float)[..., None]


@dataclass(eq=False)
class BetaMixture(Ordered):
    """Components lie along the last axis of `alpha` and `beta`."""

    family = "beta_mixture"
    weights: Array
    alpha: Array
    beta: Array

    @property
    def _components(self) -> Beta:
        return Beta(self.alpha, self.beta)

    def log_density(self, value: Numbers) -> Numbers:
        return np.logaddexp.reduce(self._components.log_density(_across(value)) + np.log(self.weights), axis=-1)

    def cdf(self, value: Numbers) -> Numbers:
        return np.minimum(self._components.cdf(_across(value)) @ self.weights, 1.0)

    def survival(self, value: Numbers) -> Numbers:
        return np.minimum(self._components.survival(_across(value)) @ self.weights, 1.0)

    def quantile(self, probability: Numbers) -> Numbers:
        def excess(logit: Numbers) -> tuple[Numbers, Numbers]:
            share = special.expit(logit)
            return self.cdf(share) - probability, np.exp(self.log_density(share)) * share * (1 - share)

        # The mixture's quantile lies among those of its components.
        each = special.logit(self._components.quantile(_across(probability))).clip(*_LOGITS)
        return special.expit(rising_root(excess, each.min(-1), each.max(-1), each[..., self.weights.argmax()]))

    def moments(self) -> tuple[Numbers, Numbers]:
        means, sds = self._components.moments()
        mean = means @ self.weights
        return mean, np.sqrt((sds**2 + (means - _across(mean)) ** 2) @ self.weights)

    def sample(self, rng: Generator, count: int) -> Any:
        picks = rng.choice(len(self.weights), count, p=self.weights)
        return rng.beta(self.alpha[picks], self.beta[picks])

    def entry(self, index: tuple[int, ...]) -> Ordered:
        return BetaMixture(self.weights, self.alpha[index], self.beta[index])
