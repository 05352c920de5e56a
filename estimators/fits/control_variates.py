"""A quadratic misstates its rows' loss once the fit has moved, as on a sorted stream. A sample tells how far."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from estimators.fits.logistic import Posterior, chance_line, find_mode, quadratic_of
from estimators.numeric import Array
from estimators.statistics.triangular import lengths, triangle_of

_LEAST_A_TERM = 16
"""With fewer controls for each term, a correction adds more error than it removes."""
_CAUTION = 1.3
"""The controls' errors are skewed, so a sample that lacks the largest understates both their sum and their spread."""


@dataclass(slots=True)
class ControlVariates:
    """Sample rows that correct the quadratic. Its error is the same for either outcome, so they keep none."""

    terms: Array
    logits: Array
    sds: Array
    """Where each one's loss was expanded, and how unsure that was."""
    weights: Array
    stand_for: Array

    def pulls(self, found: Posterior) -> tuple[Array, Array]:
        """How far each one's error moves the mode, in standard deviations, and the part of that which is chance."""
        (chances, slopes), logits = chance_line(self.logits, self.sds), self.terms @ found.mode
        errors = special.expit(logits) - chances - slopes * (logits - self.logits)
        pulls = (errors * self.stand_for)[:, None] * self.terms @ found.root
        return pulls, pulls * np.sqrt(1 - self.weights / np.maximum(self.stand_for, 1e-300))[:, None]


def corrected_mode(
    terms: Array, signs: Array, weights: Array, form: Array, start: Array, prior: Array, controls: ControlVariates
) -> Posterior:
    """As `find_mode`, with the quadratic's error taken out where that can be done, and what is left as more spread."""
    if len(controls.terms) >= _LEAST_A_TERM * len(start):
        found = find_mode(
            np.concatenate([terms, controls.terms]),
            np.concatenate([signs, np.ones(len(controls.terms))]),
            np.concatenate([weights, controls.stand_for]),
            form - quadratic_of(controls.terms, 1.0, controls.stand_for, controls.logits, controls.sds),
            start,
            prior,
        )
        if not np.isnan(found.mode[0]):
            return _widened(found, _CAUTION * controls.pulls(found)[1])
    found = find_mode(terms, signs, weights, form, start, prior)
    pulls, by_chance = controls.pulls(found)
    bias = pulls.sum(axis=0)
    beyond_chance = np.sqrt(max(1 - np.vdot(by_chance, by_chance) / max(bias @ bias, 1e-300), 0.0))
    return _widened(found, bias[None] * beyond_chance)


def _widened(found: Posterior, errors: Array) -> Posterior:
    """`errors` are independent rows, in standard deviations."""
    root = triangle_of(np.concatenate([found.root.T, errors @ found.root.T])).T
    return Posterior(found.mode, root, float((lengths(root, 1) / lengths(found.root, 1)).max()))
