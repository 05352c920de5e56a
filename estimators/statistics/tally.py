"""Two running totals, which the Beta and Gamma posteriors need, and their rows' squares, which show the dispersion."""

import math

from msgspec.structs import astuple

from estimators.numeric import EPSILON, Array, Numbers
from estimators.statistics.base import DRIFT, RETRACTION_PRECISION, Statistic, remainder, ruined_by_rounding

_ROUNDING = 1e-13
"""The share of a long sum of squares that may be rounding, and so is no sign of dispersion."""


class Tally(Statistic, frozen=True):
    """Events, and what they are counted against: failures, exposure or time waited.

    The later fields are weighted sums over the tracked rows. Those are all the rows, unless the state comes from
    format 1 or a retraction has made the tracking start again.
    """

    events: float = 0.0
    against: float = 0.0
    tracked_events: float = 0.0
    tracked_against: float = 0.0
    event_squares: float = 0.0
    products: float = 0.0
    against_squares: float = 0.0

    def add(self, events: float, against: float, weight: float) -> "Tally":
        weighted_events, weighted_against = weight * events, weight * against
        return Tally(
            self.events + weighted_events,
            self.against + weighted_against,
            self.tracked_events + weighted_events,
            self.tracked_against + weighted_against,
            self.event_squares + weighted_events * events,
            self.products + weighted_events * against,
            self.against_squares + weighted_against * against,
        )

    def add_many(self, events: Array, against: Array, weights: Array) -> "Tally":
        weighted_events, weighted_against = weights * events, weights * against
        totals = weighted_events.sum(), weighted_against.sum()
        squares = weighted_events.dot(events), weighted_events.dot(against), weighted_against.dot(against)
        return self.merged(Tally(*map(float, (*totals, *totals, *squares))))

    def remove(self, events: float, against: float, weight: float, against_unit: float) -> "Tally":
        """`against_unit` is 1 where `against` is a count, and 0 where it has no natural size to judge rounding by."""
        left = Tally(remainder(self.events, weight * events), remainder(self.against, weight * against))
        if _blurred(self.events, left.events, 1.0):
            raise ruined_by_rounding()
        emptied = left.events == 0 and left.against <= self.against * DRIFT
        if not emptied and _blurred(self.against, left.against, against_unit):
            raise ruined_by_rounding()
        sums = list(zip(astuple(self)[2:], astuple(self.add(events, against, -weight))[2:], strict=True))
        # Below 0, the row was never tracked. Near 0, it dwarfed the others, whose squares are lost in its rounding.
        if any(after < -DRIFT * before for before, after in sums):
            return left
        tracked = Tally(left.events, left.against, *(after * (after > DRIFT * before) for before, after in sums))
        is_lost = tracked.tracked_events and not tracked.event_squares
        return left if is_lost or (tracked.tracked_against and not tracked.against_squares) else tracked

    def residual_squares(self, per_event: Numbers, per_against: Numbers) -> Numbers:
        """The sum over tracked rows of (per_event × events − per_against × against)², less what rounding could add."""
        squares = per_event * per_event * self.event_squares + per_against * self.against_squares * per_against
        left = squares * (1 - _ROUNDING) - 2 * per_event * per_against * self.products
        return left * (left > 0)

    def faded(self, factor: float) -> "Tally":
        return Tally(*[total * factor for total in astuple(self)])

    def merged(self, other: "Tally") -> "Tally":
        return Tally(*map(float.__add__, astuple(self), astuple(other)))

    def is_finite(self) -> bool:
        return self.events + self.against < 1e300 and math.isfinite(self.event_squares + self.against_squares)

    def is_spent(self) -> bool:
        return self.events + self.against < RETRACTION_PRECISION


def _blurred(before: float, after: float, unit: float) -> bool:
    whole = before < 2**53 and before % 1 == after % 1 == 0
    return not whole and EPSILON * before > RETRACTION_PRECISION * max(after, unit)
