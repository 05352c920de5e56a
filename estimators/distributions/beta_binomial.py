"""Successes in some trials, where the probability of each is Beta."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from estimators.distributions.base import where
from estimators.distributions.counting import Bernoulli, Counting, log_multiset
from estimators.distributions.large import (
    PLAIN_DENSITY,
    beta_below,
    by_cases,
    log_binomial,
)
from estimators.numeric import Numbers, everywhere
from estimators.pacing import checkpoint

_SUMMED_TRIALS = 2000
"""Up to this many trials a Beta-binomial's tail is summed; beyond, it is integrated."""
_SUMMED_TOGETHER = 200


@dataclass(eq=False)
class BetaBinomial(Counting):
    family = "beta_binomial"
    alpha: Numbers
    beta: Numbers
    trials: Numbers

    def _log_mass(self, count: Numbers) -> Numbers:
        alpha, beta, misses = self.alpha, self.beta, self.trials - count
        total = alpha + beta + self.trials
        if everywhere(total < PLAIN_DENSITY):
            ways = log_multiset(alpha, count) + log_multiset(beta, misses)
            return where(misses >= 0, ways - log_multiset(alpha + beta, self.trials), -np.inf)
        # Likelihood times prior over posterior holds at any probability. At the posterior's mean nothing cancels.
        hits, fails = alpha + count, beta + misses
        at = hits / total, fails / total
        masses = log_binomial(count, misses, *at) + log_binomial(alpha, beta, *at) - log_binomial(hits, fails, *at)
        factors = np.log(alpha / hits) + np.log(beta / fails) + np.log(total / (alpha + beta))
        return where(misses >= 0, masses + factors, -np.inf)

    def _at_most(self, count: Numbers) -> Numbers:
        return _beta_binomial_cdf(self.alpha, self.beta, self.trials, count)[()]

    def _more_than(self, count: Numbers) -> Numbers:
        return _beta_binomial_cdf(self.beta, self.alpha, self.trials, self.trials - count - 1)[()]

    def tail(self, value: Numbers) -> Numbers:
        """Twice the nearer tail. Only the side away from the mean is summed, since the other follows from it."""
        low = value * (self.alpha + self.beta) <= self.trials * self.alpha
        own, other = where(low, self.alpha, self.beta), where(low, self.beta, self.alpha)
        side = _beta_binomial_cdf(own, other, self.trials, np.floor(where(low, value, self.trials - value)))
        return np.minimum(1.0, 2 * np.minimum(side, 1 - side + np.exp(self.log_density(value))))

    def moments(self) -> tuple[Numbers, Numbers]:
        total = self.alpha + self.beta
        mean = self.trials * (self.alpha / total)
        return mean, np.sqrt(mean * (self.beta / total) * ((total + self.trials) / (total + 1)))

    def efforts(self) -> tuple[float, float]:
        # A quantile is found by bisection, with one sum of a tail for each binary digit of the spread.
        return 400.0, 100 * float(np.log2(2 + np.max(self.moments()[1])))

    def sample(self, rng: Generator, count: int) -> Any:
        return rng.binomial(int(self.trials), rng.beta(self.alpha, self.beta, count))


@dataclass(eq=False)
class _OneTrial(Bernoulli):
    """A Beta-binomial of one trial, by the Bernoulli's quicker formulas."""

    family = BetaBinomial.family
    alpha: Numbers
    beta: Numbers

    def parameters(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "beta": self.beta, "trials": 1.0}


def beta_binomial(alpha: Numbers, beta: Numbers, trials: Numbers) -> Counting:
    if everywhere(trials == 1):
        return _OneTrial(alpha / (alpha + beta), beta / (alpha + beta), alpha, beta)
    return BetaBinomial(alpha, beta, trials)


def _summed(distribution: BetaBinomial, first: float, last: float) -> float:
    """The mass from one count to another, each from its ratio to the one before."""
    counts = first + np.arange(last - first)
    misses = distribution.trials - counts
    ratios = np.log((distribution.alpha + counts) / (counts + 1)) - np.log((distribution.beta + (misses - 1)) / misses)
    start = distribution._log_mass(np.float64(first))
    return float(np.exp(start) + np.exp(start + ratios.cumsum()).sum())


def _one_beta_binomial_cdf(alpha: float, beta: float, trials: float, count: float) -> float:
    if not 0 <= count < trials:
        return float(count >= trials)
    checkpoint()
    distribution = BetaBinomial(alpha, beta, trials)
    if count < _SUMMED_TRIALS:
        return min(1.0, _summed(distribution, 0.0, count))
    if trials - count < _SUMMED_TRIALS:
        beyond = _summed(distribution, count + 1, trials)
        if beyond < 0.999:
            return 1.0 - beyond
    integrated = _beta_below_beta(alpha, beta, count + 1, trials - count)
    if integrated > 1e-9:
        return integrated
    # A steep tail can lie beyond the integral's nodes, and then its nearest terms are all of it.
    return max(integrated, _summed(distribution, count - _SUMMED_TRIALS, count))


_each_beta_binomial_cdf = np.vectorize(_one_beta_binomial_cdf, otypes=[float])


def _beta_binomial_cdf(alpha: Numbers, beta: Numbers, trials: Numbers, count: Numbers) -> Numbers:
    if np.size(count) < 10:
        return _each_beta_binomial_cdf(alpha, beta, trials, count)
    is_short = (count >= 0) & (count < np.minimum(trials, _SUMMED_TOGETHER))
    return by_cases(is_short, _short_sums, _each_beta_binomial_cdf, alpha, beta, trials, count)


def _short_sums(alpha: Numbers, beta: Numbers, trials: Numbers, count: Numbers) -> Numbers:
    """As `_summed` from 0, for many distributions at once."""
    log_mass = BetaBinomial(alpha, beta, trials)._log_mass(0.0 * count)
    total = np.exp(log_mass)
    for below in range(math.ceil(count.max(initial=0))):
        misses = np.maximum(trials - below, 1.0)
        log_mass = log_mass + np.log((alpha + below) / (below + 1)) - np.log((beta + (misses - 1)) / misses)
        total = total + np.exp(np.where(below < count, log_mass, -np.inf))
    return np.minimum(total, 1.0)


def _beta_below_beta(alpha: float, beta: float, other_alpha: float, other_beta: float) -> float:
    """P(X < Y) for two Beta variables. At most k of n trials succeed when p lies below the (k+1)th of n uniforms.

    The narrower one is integrated over in logit space, where it is smooth and the trapezoid rule converges quickly.
    """
    if 1 / alpha + 1 / beta < 1 / other_alpha + 1 / other_beta:
        alpha, beta, other_alpha, other_beta = other_beta, other_alpha, beta, alpha
    steps = np.linspace(-40, 40, 161) * math.sqrt(1 / other_alpha + 1 / other_beta)
    share, rest = other_alpha / (other_alpha + other_beta), other_beta / (other_alpha + other_beta)
    log_mass = -other_alpha * np.log1p(rest * np.expm1(-steps)) - other_beta * np.log1p(share * np.expm1(steps))
    mass = np.exp(log_mass - log_mass.max())
    logits = np.log(other_alpha) - np.log(other_beta) + steps
    return float(mass @ beta_below(alpha, beta, special.expit(logits), special.expit(-logits)) / mass.sum())
