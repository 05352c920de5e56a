"""Runs of rows on one side of the usual value, by CUSUM. One that lasts through an incident is a shift."""

import math

from estimators.series.bins import move_bins
from estimators.series.detection import ABOVE
from estimators.series.memory import Memory
from estimators.series.pace import HOUR, clip, rows_in
from estimators.series.seasons import move_baselines

EVIDENCE, BEGAN, ROWS, SUM, EARLY_SUM = range(5)
"""The columns of `Memory.runs`. Row 0 is the run above the usual value, and row 1 the one below."""
SHIFT_HOURS = 3.0
SHIFT_FEWEST = 12.0


def spread_of(memory: Memory) -> float:
    """The standard deviation of rows about the usual value."""
    return math.sqrt(memory.squares[ABOVE])


def rows_of_a_shift(memory: Memory) -> int:
    return 2 * int(rows_in(memory, SHIFT_HOURS * HOUR, SHIFT_FEWEST, 60.0) / 2)


def follow_runs(memory: Memory, time: float, gap: float) -> None:
    """A run goes on while its rows lie nearer to its own mean than to the usual value."""
    spread = spread_of(memory)
    for side in range(2):
        run, excess = memory.runs[side], -gap if side else gap
        mean = run[SUM] / run[ROWS] if run[ROWS] else 0.0
        # A leap is dated to its own row, not to the noise that happened to lead up to it.
        if excess > 3.5 * spread + mean and mean < 2 * spread and run[ROWS] < 12:
            run[EVIDENCE] = run[ROWS] = mean = 0.0
        scale = max(spread, mean / 4, 1e-150)
        weight = clip((excess - max(0.6 * spread, mean / 2)) / scale, -3.0, 3.0)
        run[EVIDENCE] = clip(run[EVIDENCE] + weight, 0.0, 6.0)
        if run[EVIDENCE] == 0 or run[ROWS] == 0:
            run[BEGAN], run[ROWS], run[SUM], run[EARLY_SUM] = time, 0.0, 0.0, 0.0
        if run[EVIDENCE] > 0:
            run[ROWS] += 1
            run[SUM] += excess
            if run[ROWS] <= rows_of_a_shift(memory) // 2:
                run[EARLY_SUM] = run[SUM]


def longest_run(memory: Memory) -> int:
    """Its side."""
    return 0 if memory.runs[0, ROWS] >= memory.runs[1, ROWS] else 1


def adopt_run(memory: Memory, side: int, wall_offset: float) -> float:
    """Makes a run's level the usual one, and returns how far that moved."""
    run = memory.runs[side]
    mean, early_rows = run[SUM] / run[ROWS], min(run[ROWS], rows_of_a_shift(memory) // 2)
    amount = float(-mean if side else mean)
    move_baselines(memory, amount)
    # After a step, forecasts see the past at the new level. A ramp is left for them to find as a trend.
    if mean > 3 * spread_of(memory) and abs(run[EARLY_SUM] / early_rows - mean) < 0.2 * mean:
        move_bins(memory, run[BEGAN] + wall_offset, amount)
    run[EVIDENCE] = run[ROWS] = run[SUM] = memory.averages[0] = memory.averages[1] = 0.0
    return amount
