"""Runs of rows on one side of the usual value, by CUSUM. One that lasts through an incident is a shift."""

import math

from estimators.numeric import Array
from estimators.series.bins import move_bins
from estimators.series.detection import clear_averages, spread_of
from estimators.series.extremes import move_range
from estimators.series.memory import Memory
from estimators.series.pace import HOUR, clip, rows_in
from estimators.series.seasons import move_baseline

EVIDENCE, BEGAN, ROWS, SUM, SQUARES = range(5)
"""The columns of `Memory.runs`. Row 0 is the run above the usual value, and row 1 the one below."""
_SHIFT_HOURS = 3.0
_SHIFT_FEWEST = 12.0


def rows_of_a_shift(memory: Memory) -> int:
    return int(rows_in(memory, _SHIFT_HOURS * HOUR, _SHIFT_FEWEST, 60.0))


def follow_runs(memory: Memory, time: float, value: float, usual: float, effects: Array) -> None:
    """A run goes on while its rows lie nearer to its own mean than to the usual value."""
    spread, gap = spread_of(memory), value - usual
    for side in range(2):
        run, excess = memory.runs[side], -gap if side else gap
        mean = run[SUM] / run[ROWS] if run[ROWS] else 0.0
        # A leap is dated to its own row, not to the noise that happened to lead up to it.
        is_leap = excess > 3.5 * spread + mean * (1.0 if mean < 1.5 * spread else 3.0)
        if is_leap or run[ROWS] > 5 * rows_of_a_shift(memory):
            run[EVIDENCE] = run[ROWS] = mean = 0.0
        scale = max(spread, mean / 4, 1e-150)
        weight = clip((excess - max(0.6 * spread, mean / 2)) / scale, -3.0, 3.0)
        run[EVIDENCE] = clip(run[EVIDENCE] + weight, 0.0, 6.0)
        if run[EVIDENCE] == 0 or run[ROWS] == 0:
            run[BEGAN], run[ROWS], run[SUM], run[SQUARES] = time, 0.0, 0.0, 0.0
            for model in range(len(effects)):
                memory.run_leads[side, model] = 0.0
        if run[EVIDENCE] > 0:
            for model in range(len(effects)):
                memory.run_leads[side, model] += memory.baseline[model] + effects[model] - usual
            run[ROWS] += 1
            run[SUM] += excess
            run[SQUARES] += excess * excess


def longest_run(memory: Memory) -> int:
    """Its side."""
    return 0 if memory.runs[0, ROWS] >= memory.runs[1, ROWS] else 1


def is_shift(memory: Memory, side: int) -> bool:
    """Whether a run is long enough, still goes on, and stands clear of the noise as it now is."""
    run, noise = memory.runs[side], 1.25 * memory.averages[2]
    least = max(0.8 * spread_of(memory), noise * (2.0 if min(memory.sides[0], memory.sides[1]) >= 2 else 0.8))
    return bool(run[EVIDENCE] > 3.5 and run[ROWS] >= rows_of_a_shift(memory) and run[SUM] > least * run[ROWS])


def adopt_run(memory: Memory, side: int, wall_offset: float) -> float:
    """Makes a run's level the usual one, and returns how far that moved."""
    run = memory.runs[side]
    mean = run[SUM] / run[ROWS]
    amount = float(-mean if side else mean)
    for model in range(len(memory.baseline)):
        # A season that foresaw the run, as the week does a weekend, keeps its baseline.
        foreseen = memory.run_leads[side, model] / run[ROWS] if model and memory.closed[model - 1] else 0.0
        move_baseline(memory, model, amount - clip(foreseen, min(amount, 0.0), max(amount, 0.0)))
    # After a clean step, forecasts see the past at the new level. A ramp or an odd day is left for them to judge.
    spread, scatter = spread_of(memory), math.sqrt(max(run[SQUARES] / run[ROWS] - mean * mean, 0.0))
    if amount * memory.shift <= 0 and mean > 3 * spread and scatter < max(1.4 * spread, 0.1 * mean):
        move_bins(memory, run[BEGAN] + wall_offset, amount)
        move_range(memory, amount)
    run[EVIDENCE] = run[ROWS] = run[SUM] = 0.0
    clear_averages(memory)
    return amount
