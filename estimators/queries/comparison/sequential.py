"""Sequential tests of whether two arms differ, which stay valid however often they are made.

Each gives an e-value: a likelihood ratio, mixed over sizes of the difference. Between equal arms its chance of ever
reaching 1 / α is at most α (Ville's inequality; Howard, Ramdas, McAuliffe and Sekhon, 2021). Every field and result is
an array with an entry for each pair of arms, or a number for a single pair.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from estimators.numeric import Array, Numbers

_CHANGES = np.array([0.7, 0.12, 0.025, 0.004])[:, None]
"""The standard deviations of the changes looked for in each arm, as shares of a rate."""
_CHANGE_WEIGHTS = np.log([0.1, 0.75, 0.1, 0.05])[:, None]
_EFFECTS = np.array([1.5, 0.2, 0.03, 0.004])[:, None]
"""The same for a mean, as shares of its values' standard deviation."""
_EFFECT_WEIGHTS = np.log([0.15, 0.3, 0.4, 0.15])[:, None]
_RATES_TRIED = np.linspace(-3, 3, 13)[:, None, None]
"""In standard errors from the pooled rate."""
_SCORES_TRIED = np.geomspace(1, 100, 64)
_MOST_DOF = 1e9


@dataclass(frozen=True)
class Pairs:
    """The numbers of two arms' `Evidence`, along the first axis."""

    value: Array
    size: Array
    variance: Array
    dof: Array
    counts: Literal["binomial", "poisson"] | None

    def are_apart(self, log_threshold: float) -> NDArray[np.bool_]:
        """Counts must differ both by the dispersion observed and by their own model, which is exact."""
        apart = self._log_student(self.score()) >= log_threshold
        return apart & (self.log_exact() >= log_threshold) if self.counts and apart.any() else apart

    def score(self) -> Array:
        """The difference, in standard errors. Where the arms are identical and constant it is 0."""
        gap = abs(self.value[0] - self.value[1])
        score: Array = np.where(gap > 0, np.minimum(gap / self.error(), 1e150), 0.0)
        return score

    def error(self) -> Array:
        """Of the difference: Welch's or the pooled one, if larger, as a small arm may not have met a rare value yet."""
        dof = np.minimum(self.dof, self.size + 1) if self.counts == "binomial" else self.dof
        pooled = _both(self.variance * dof) / _both(dof)
        error: Array = np.sqrt(np.maximum(_both(self.variance / self.size), _both(pooled / self.size)))
        return error

    def boundary(self, log_threshold: float) -> float:
        """For a single pair: the score from which the arms would be told apart; infinite if it is out of reach."""
        return float(np.interp(log_threshold, self._log_student(_SCORES_TRIED), _SCORES_TRIED, right=np.inf))

    def _rate(self) -> Array:
        rate: Array = _both(self.value * self.size) / _both(self.size)
        return rate

    def _log_student(self, scores: Array) -> Array:
        """The log Bayes factor of a t-test, which is an e-value whatever the variance (Lai, 1976)."""
        shares = 1 / self.size / (inverse := _both(1 / self.size))
        dof = 1 / np.maximum(_both(shares * shares / self.dof), 1 / _MOST_DOF)
        if self.counts is None:
            priors, weights = _EFFECTS**2, _EFFECT_WEIGHTS
        else:
            rate = self._rate()
            priors, weights = _CHANGES**2 * (rate * (1 - rate) if self.counts == "binomial" else rate), _CHANGE_WEIGHTS
        # Each prior's variance of the difference, over the data's.
        ratios, squares = 2 * priors / inverse, scores * scores / dof
        logs = (dof + 1) / 2 * (np.log1p(squares) - np.log1p(squares / (1 + ratios))) - np.log1p(ratios) / 2
        mixed: Array = np.logaddexp.reduce(logs + weights)
        return mixed

    def log_exact(self) -> Array:
        """The least e-value over the rates that the arms might share.

        At each such rate it is a martingale however trials are dealt out, since each arm has a prior centred there.
        """
        rate, total, events = self._rate(), _both(self.size), self.value * self.size
        if self.counts == "poisson":
            rates = rate * np.exp(_RATES_TRIED / np.sqrt(rate * total))
            shape = _CHANGES**-2
            logs = sum(
                _log_rising(shape, count) - (shape + count) * np.log1p(rates * size / shape) + rates * size
                for count, size in zip(events, self.size, strict=True)
            )
        else:
            logits = special.logit(rate) + _RATES_TRIED / np.sqrt(rate * (1 - rate) * total)
            alpha, beta = _CHANGES**-2 * (1 + np.exp(logits)), _CHANGES**-2 * (1 + np.exp(-logits))
            logs = sum(
                _log_rising(alpha, count) + _log_rising(beta, size - count) - _log_rising(alpha + beta, size)
                for count, size in zip(events, self.size, strict=True)
            )
        # The least may lie a quarter of a standard error from those tried, where the log is up to 1/32 lower.
        least: Array = np.logaddexp.reduce(logs + _CHANGE_WEIGHTS, axis=1).min(axis=0) - 1 / 32
        return least


def _both(numbers: Array) -> Numbers:
    return numbers[0] + numbers[1]


def _log_rising(start: Numbers, count: Numbers) -> Numbers:
    """log Γ(start + count) / (Γ(start) start^count)."""
    return special.gammaln(start + count) - special.gammaln(start) - count * np.log(start)


def log_threshold(arms: int, level: float) -> float:
    """A winner must beat every rival, and so its partner in any pairing of the arms: half as many tests as arms."""
    return float(np.log(-(-arms // 2) / (1 - level)))
