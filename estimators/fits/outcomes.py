"""Yes-or-no outcomes with their features, in bounded memory: a statistic that has to fit as it goes.

Rows gather in a block. When it fills, the model is fitted, and those that a quadratic about that fit
suits best are folded into one. The rest, such as outliers, rare features and rows near the boundary, are kept as they
are and fitted again.
A priority sample of the folded rows stays too, as controls to the quadratic's error.
"""

from dataclasses import dataclass

import numpy as np
from msgspec import field
from msgspec.structs import replace
from scipy import special

from estimators.fits.control_variates import ControlVariates, corrected_mode
from estimators.fits.logistic import Frame, Posterior, find_mode, prior_root, quadratic_of
from estimators.numeric import Array
from estimators.statistics.base import RESCALE_BELOW, Page, Statistic
from estimators.statistics.moments import DiagonalMoments
from estimators.statistics.row_log import RowLog

_MOST_FLOATS = 2**18
"""In the rows that are kept."""
_SMOOTHING = 0.75
"""Of a logit's sd. The fit is judged before it has moved all the way; in trials this share left the least bias."""
_NO_SPREAD = 1e-150
"""Below this a variance has underflowed."""


def _most_kept(width: int) -> int:
    """The error of folding a row grows with the features, and falls with the rows before it."""
    return min(max(40 * width, 128), _MOST_FLOATS // (width + 2))


def _block(width: int, is_first: bool) -> int:
    later = max(_most_kept(width) // 4, 256)
    return max(_most_kept(width) + later, 256 * min(256 // (width + 2), 16)) if is_first else later


def _best_controls(controls: Array) -> Page[Array]:
    width = controls.shape[1] - 4
    most = min(max(4096 // (width + 2), 128, 2 * width), 1024)
    return Page(controls[np.argsort(-controls[:, -1], kind="stable")[:most]])


class Folded(Statistic, frozen=True):
    """What is left of the blocks so far, in the standard units that `centre` and `spread` give."""

    moments: DiagonalMoments
    """Of the features of all those blocks, with outliers drawn in."""
    centre: Array
    spread: Array
    mode: Array
    form: Page[Array]
    """The folded rows' loss; see `quadratic_of`."""
    kept: Page[Array]
    controls: Page[Array]
    """By falling priority. Each is features, the logit that it was folded at and its sd, its weight and priority."""
    folds: int

    def faded(self, factor: float) -> "Folded":
        return replace(
            self,
            moments=self.moments.faded(factor),
            form=Page(self.form.content * factor),
            kept=Page(_reweighted(self.kept.content, factor)),
            controls=Page(_reweighted(self.controls.content, factor, columns=2)),
        )

    def in_units(self, frame: Frame) -> tuple[Array, Array]:
        """The form and the mode."""
        own, change = Frame(self.centre, self.spread, frame.intercept), np.eye(len(self.mode) + 1)
        change[:-1, :-1] = frame.from_terms_of(own)
        return change @ self.form.content @ change.T, self.mode @ own.from_terms_of(frame)

    def testimony(self, frame: Frame) -> ControlVariates:
        """The last control variate serves only as the threshold, which each of the others stands for at least."""
        rows, threshold = self.controls.content[:-1], self.controls.content[-1, -1]
        logits, sds, weights = rows[:, -4:-1].T
        return ControlVariates(frame.terms(rows[:, :-4]), logits, sds, weights, np.maximum(weights, threshold))


@dataclass(slots=True)
class Fit:
    frame: Frame
    moments: DiagonalMoments
    posterior: Posterior
    """In the frame's units."""


def _reweighted(rows: Array, factor: float, columns: int = 1) -> Array:
    rows = rows.copy()
    rows[:, -columns:] *= factor
    return rows


def _drawn_in(features: Array, earlier: DiagonalMoments) -> Array:
    """The features with outliers moved to about a dozen sds, so that one cannot set the prior's scale."""
    if len(features) >= 5:
        trimmed = max(len(features) // 8, 1)
        low, high = np.sort(features, axis=0)[[trimmed, -1 - trimmed]]
    elif earlier.weight:
        sd = np.sqrt(earlier.scatter / earlier.weight)
        low, high = earlier.mean - sd, earlier.mean + sd
    else:
        return features
    reach = np.where(high > low, 5 * (high - low), np.inf)
    drawn: Array = np.minimum(np.maximum(features, low - reach), high + reach)
    return drawn


class Outcomes(Statistic, frozen=True):
    """The statistic of a logistic regression. A row is the features, 1 or −1 for the outcome, and the weight."""

    intercept: bool = True
    scale: float = 1.0
    """What every weight held is multiplied by, so that fading touches no page."""
    width: int = 0
    block: RowLog = field(default_factory=RowLog)
    folded: Folded | None = None

    @property
    def held(self) -> int:
        """The rows in the block."""
        return self.block.floats // (self.width + 2)

    @property
    def fitted_rows(self) -> int:
        """How many rows a fit goes through one by one."""
        return self.held + (len(self.folded.kept.content) if self.folded else 0)

    def add(self, rows: Array) -> "Outcomes":
        """Blocks end at fixed counts of rows, so the result does not depend on how they were sent."""
        own, width = self, rows.shape[1] - 2
        while len(rows):
            room = max(_block(width, not own.folded) - own.held, 1)
            block = own.block.extended(rows[:room] if own.scale == 1 else _reweighted(rows[:room], 1 / own.scale))
            own = Outcomes(own.intercept, own.scale, width, block, own.folded)
            own, rows = own._fold() if len(rows) >= room else own, rows[room:]
        return own

    def _frame(self, moments: DiagonalMoments) -> Frame:
        spread = np.sqrt(moments.scatter / moments.weight)
        if not self.intercept:
            spread = np.hypot(spread, moments.mean)
        return Frame(moments.mean * self.intercept, spread * (spread > _NO_SPREAD), self.intercept)

    def fit(self) -> Fit | None:
        """The fit, or None while there is no data."""
        own = self if self.scale == 1 else self._rescaled(1.0)
        rows, folded = own._rows(), own.folded
        moments = folded.moments if folded else DiagonalMoments()
        if rows[:, -1].any():
            moments = moments.add_many(_drawn_in(rows[:, :-2], moments), rows[:, -1])
        if not moments.weight:
            return None
        frame, size = self._frame(moments), self.width + 1
        rows = np.concatenate([folded.kept.content, rows]) if folded else rows
        held = frame.terms(rows[:, :-2]), rows[:, -2], rows[:, -1]
        if not folded:
            return Fit(
                frame, moments, find_mode(*held, np.zeros((size + 1, size + 1)), np.zeros(size), prior_root(*held))
            )
        controls = folded.testimony(frame)
        # The controls stand for the folded rows, each with the outcome that was expected of it.
        sampled = controls.terms, np.tanh(controls.logits / 2), controls.stand_for
        prior = prior_root(*map(np.concatenate, zip(held, sampled, strict=True)))
        return Fit(frame, moments, corrected_mode(*held, *folded.in_units(frame), prior, controls))

    def _rows(self) -> Array:
        return self.block.rows(self.width + 2)

    def _fold(self) -> "Outcomes":
        own = self._rescaled(1.0)
        if (fit := own.fit()) is None:
            return Outcomes(self.intercept)
        frame, found, rows, earlier = fit.frame, fit.posterior, own._rows(), own.folded
        form, mode = np.zeros((self.width + 2,) * 2), np.zeros(self.width + 1)
        controls, folds = np.zeros((0, self.width + 4)), 0
        if earlier:
            (form, mode), controls, folds = earlier.in_units(frame), earlier.controls.content, earlier.folds
            rows = np.concatenate([earlier.kept.content, rows])
        mode, terms = mode if np.isnan(found.mode[0]) else found.mode, frame.terms(rows[:, :-2])
        logits, sds = terms @ mode, np.linalg.norm(terms @ np.nan_to_num(found.root), axis=1)
        # A quadratic's error grows with how far the logit may yet move, if that reaches where the curve bends.
        doubts = rows[:, -1] * sds * np.minimum(sds, 1.0) ** 2 * special.expit(3 * sds - abs(logits))
        kept, sure = np.split(np.argsort(-doubts, kind="stable"), [_most_kept(self.width)])
        logits, sds, (signs, weights) = logits[sure], _SMOOTHING * sds[sure], rows[sure, -2:].T
        priorities = weights / (1 - np.random.default_rng(folds).random(len(sure)))
        controls = np.concatenate([controls, np.column_stack([rows[sure, :-2], logits, sds, weights, priorities])])
        pages = Page(form + quadratic_of(terms[sure], signs, weights, logits, sds)), Page(rows[kept])
        folded = Folded(fit.moments, frame.centre, frame.spread, mode, *pages, _best_controls(controls), folds + 1)
        return Outcomes(self.intercept, 1.0, self.width, RowLog(), folded)

    def _rescaled(self, factor: float) -> "Outcomes":
        if (scale := self.scale * factor) == 1:
            return self
        block, folded = RowLog.of(_reweighted(self._rows(), scale)), self.folded and self.folded.faded(scale)
        return Outcomes(self.intercept, 1.0, self.width, block, folded)

    def faded(self, factor: float) -> "Outcomes":
        scale = self.scale * factor
        if scale < RESCALE_BELOW:
            return self._rescaled(factor)
        return Outcomes(self.intercept, scale, self.width, self.block, self.folded)

    def merged(self, other: "Outcomes") -> "Outcomes":
        own, other = self._rescaled(1.0), other._rescaled(1.0)
        first, second = (each if each and each.moments.weight else None for each in (own.folded, other.folded))
        if first is None or second is None:
            own, other = (other, own) if second else (own, other)
            return own.add(other._rows())
        moments = first.moments.merged(second.moments)
        frame = self._frame(moments)
        form, modes = (a + b for a, b in zip(first.in_units(frame), second.in_units(frame), strict=True))
        kept = Page(np.concatenate([first.kept.content, second.kept.content]))
        controls = _best_controls(np.concatenate([first.controls.content, second.controls.content]))
        folds = first.folds + second.folds
        folded = Folded(moments, frame.centre, frame.spread, modes / 2, Page(form), kept, controls, folds)
        return replace(own, block=own.block.joined(other.block), folded=folded)._fold()

    def is_finite(self) -> bool:
        # Only a fold, which empties the block, changes what could overflow.
        return self.block.floats > 0 or self.folded is None or self.folded.moments.is_finite()
