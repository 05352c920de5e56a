"""The first rows are only kept. All then starts from their median, so that a wild first reading does no harm."""

import math

from estimators.series.memory import VALUE, Memory
from estimators.series.pace import advance_clock
from estimators.series.seasons import move_baselines
from estimators.series.smoothers import move_levels

FIRST_ROWS = 5


def _median_gap(memory: Memory, centre: float, signed: bool) -> float:
    """Of the first rows from a centre. Sorting would take longer to compile than all the rest."""
    found = math.inf
    for row in range(FIRST_ROWS):
        gap, below = memory.recent[row, VALUE] - centre, 0
        for other in range(FIRST_ROWS):
            rival = memory.recent[other, VALUE] - centre
            below += 1 if (rival <= gap if signed else abs(rival) <= abs(gap)) else 0
        if below > FIRST_ROWS // 2:
            found = min(found, gap if signed else abs(gap))
    return found


def begin(memory: Memory, time: float) -> None:
    """Counts one of the first rows, which is in `recent` already."""
    if memory.rows == 0:
        memory.clock = memory.changed_at = time
    advance_clock(memory, time)
    memory.rows += 1
    if memory.rows < FIRST_ROWS:
        return
    median = _median_gap(memory, 0.0, True)
    move_levels(memory, median)
    move_baselines(memory, median)
    memory.mean = memory.previous = memory.lowest = memory.highest = median
    memory.scales[0] = memory.scales[1] = memory.scales[2] = 2 * _median_gap(memory, median, False)
    for smoother in range(len(memory.losses[0])):
        memory.losses[0, smoother] = memory.scales[0]
    for age in range(3):
        memory.extremes[0, age] = memory.extremes[1, age] = median
    memory.known[0] = 1
