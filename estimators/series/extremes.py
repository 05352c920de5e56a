"""The range that a series has kept to for weeks. Leaving it is alarming, however slowly the series slid there."""

import math

from estimators.series.memory import Memory
from estimators.series.pace import DAY, rate_of, rows_in

_RECORD_MARGIN = 1.1
_RECORD_SPREADS = 2.5
_RECORD_ERRORS = 4.7
_RECORD_ROWS = 12000.0
_RECORD_EXTRA = 2.0
_COLLAPSE = 0.25
"""A series that keeps well above 0 has left its range at this share of its lowest value."""


def beyond_range(memory: Memory, value: float, error_spread: float, margin: float) -> float:
    """A value's distance from the long mean, as a share of a bar that a record in plain noise seldom passes."""
    side, distance = 0 if value > memory.mean else 1, abs(value - memory.mean)
    reach = abs(memory.extremes[side, 0] - memory.mean)
    if distance <= reach:
        return 0.0
    record = _RECORD_MARGIN * reach + _RECORD_EXTRA * error_spread
    bar, lowest = max(record, _RECORD_SPREADS * math.sqrt(memory.variance)), memory.extremes[1, 0]
    if side and lowest > 0.05 * memory.mean > 0:
        # Traffic with a wide daily range would have its bar below 0, where no outage can reach it.
        bar = min(bar, memory.mean - _COLLAPSE * lowest)
    return float(distance / (max(bar, _RECORD_ERRORS * error_spread) + margin))


def learn_range(memory: Memory, value: float) -> None:
    rows = rows_in(memory, 30 * DAY, _RECORD_ROWS, 1e7)
    rate, extremes = rate_of(memory, rows), memory.extremes
    memory.mean += rate * (value - memory.mean)
    memory.variance += rate * ((value - memory.mean) * (value - memory.mean) - memory.variance)
    for side in range(2):
        extremes[side, 0] -= (extremes[side, 0] - memory.mean) * math.log(2) / rows
    extremes[0, 2], extremes[1, 2] = max(extremes[0, 2], value), min(extremes[1, 2], value)


def age_range(memory: Memory) -> None:
    """An extreme joins the range two calls later, so that a slide does not keep moving its own bar."""
    extremes = memory.extremes
    extremes[0, 0], extremes[1, 0] = max(extremes[0, 0], extremes[0, 1]), min(extremes[1, 0], extremes[1, 1])
    for side in range(2):
        extremes[side, 1], extremes[side, 2] = extremes[side, 2], memory.mean


def move_range(memory: Memory, amount: float) -> None:
    """After a step the range lies about the new level, and still reaches back to the old one."""
    side = 0 if amount > 0 else 1
    memory.mean += amount
    memory.extremes[side, 0] += amount


def widen_range(memory: Memory, value: float) -> None:
    """Takes in at once a value that a gap or a shift explains."""
    memory.extremes[0, 0], memory.extremes[1, 0] = max(memory.extremes[0, 0], value), min(memory.extremes[1, 0], value)
