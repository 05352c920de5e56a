"""How far rows of counts vary beyond what a binomial or a Poisson allows. Fields may be arrays, for many at once."""

from typing import NamedTuple

import numpy as np
from scipy import special

from estimators.distributions.base import where
from estimators.numeric import Numbers, everywhere
from estimators.statistics.tally import Tally

LEAST_DOF = 0.5
"""Below this one row makes up nearly all of the data, so nothing shows how rows vary."""
_REJECTED = 1e-6
_TINY = 1e-300


class Dispersion(NamedTuple):
    expected: Numbers
    """The variance of all tracked events together, by the model."""
    observed: Numbers
    """The same from the rows' residuals: the sandwich estimate, which holds for rows of any sizes."""
    dof: Numbers
    """One less than the number of equal rows that would tell as much."""

    @property
    def factor(self) -> Numbers:
        return self.observed / (self.expected + _TINY)

    def widening(self) -> Numbers:
        """What variances are multiplied by: 1 unless the data rejects the model at p < 1e-6."""
        factor, dof = self.factor, self.dof
        suspect = (factor > 1) & (dof >= LEAST_DOF) & (dof * (factor - 1) * (factor - 1) > 40)
        if everywhere(suspect ^ True):
            return 1.0
        # Sparse rows are far from chi-square. Their excess is that of pairs of events in one row, a Poisson count.
        pairs = self.expected * self.expected / (2 * (dof + 1))
        by_pairs = special.gammainc(pairs + (factor - 1) * self.expected / 2, pairs)
        by_squares = special.chdtrc(np.maximum(dof, 1.0), dof * factor)
        # With few rows the factor is itself unsure, as a variance is in a Student-t interval.
        unsure = (special.stdtrit(np.maximum(dof, 1.0), 0.975) / special.ndtri(0.975)) ** 2
        return where(suspect & (np.fmax(by_pairs, by_squares) < _REJECTED), factor * unsure, 1.0)


def _dispersion(expected: Numbers, squares: Numbers, size: Numbers, size_squares: Numbers) -> Dispersion:
    rows = size / (size_squares + _TINY) * size * (size_squares > 0)
    dof = (rows - 1) * (rows > 1)
    return Dispersion(expected, squares * (rows / (dof + (dof < LEAST_DOF))), dof)


def of_trials(tally: Tally) -> Dispersion:
    trials = tally.tracked_events + tally.tracked_against
    share, rest = tally.tracked_events / (trials + _TINY), tally.tracked_against / (trials + _TINY)
    trial_squares = tally.event_squares + 2 * tally.products + tally.against_squares
    return _dispersion(trials * share * rest, tally.residual_squares(rest, share), trials, trial_squares)


def of_counts(tally: Tally) -> Dispersion:
    squares = tally.residual_squares(1.0, tally.tracked_events / (tally.tracked_against + _TINY))
    return _dispersion(tally.tracked_events, squares, tally.tracked_against, tally.against_squares)


def of_waits(tally: Tally) -> Dispersion:
    squares = tally.residual_squares(1.0, tally.tracked_events / (tally.tracked_against + _TINY))
    return _dispersion(tally.tracked_events, squares, tally.tracked_events, tally.event_squares)
