"""The series' past as a ring of means over equal bins of wall-clock time, which forecasts are fitted to.

Bins start as narrow as the rows' interval, and widen as the ring fills, up to an hour under the default seasons.
An empty bin holds exactly 0.
"""

import math

import numpy as np

from estimators.numeric import Array
from estimators.series.memory import BINS, Memory
from estimators.series.pace import HOUR
from estimators.series.seasons import narrow

_WIDTHS = (1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400, 604_800, 2_419_200, 29_030_400)
"""In 3,600ths of the full width. Each divides the next."""


def full_width(seasons: Array) -> float:
    return float(max(seasons[0, 0] / 24, seasons[-1, 0] / 168)) if len(seasons) else HOUR


def _width_above(seasons: Array, least: float) -> float:
    """The narrowest width that is at least so many seconds, or else the widest."""
    width = 0.0
    for parts in _WIDTHS:
        width = full_width(seasons) * parts / 3600
        if width >= least:
            break
    return width


def bin_value(memory: Memory, number: int) -> float:
    """Its mean less `origin`, or NaN. The ring holds the `BINS` numbers before `memory.bin`."""
    held = np.float64(memory.bins[number % BINS])
    return float(held * memory.unit) if held != 0 else math.nan


def add_to_bins(memory: Memory, seasons: Array, wall: float, value: float, usual: float) -> None:
    if memory.bin_width == 0:
        memory.bin_width, memory.origin = _width_above(seasons, 0.75 * memory.interval), value
        memory.bin = math.floor(wall / memory.bin_width)
    if math.floor(wall / memory.bin_width) > memory.bin:
        while _must_widen(memory, seasons, wall):
            _widen(memory, _width_above(seasons, 1.5 * memory.bin_width))
        _close_bin(memory, math.floor(wall / memory.bin_width))
    rate = 1 / min(memory.rows - 4.0, max(100.0, 24 * memory.bin_width / max(memory.interval, 1e-3)))
    # How far rows lie from their bin's mean, apart from what seasons explain.
    share = min(2 * max(memory.interval, 1e-3) / (memory.bin_width + memory.interval), 1.0)
    memory.bin_gap += share * (value - usual - memory.bin_gap)
    scatter = min(abs(value - usual - memory.bin_gap), 10 * max(memory.bin_scatter, memory.scales[2]))
    memory.bin_scatter += rate * (scatter - memory.bin_scatter)
    memory.bin_phase += rate * (wall / memory.bin_width % 1 - memory.bin_phase)
    memory.bin_sum += value - memory.origin
    memory.bin_rows += 1


def _must_widen(memory: Memory, seasons: Array, wall: float) -> bool:
    if memory.bin_width >= _width_above(seasons, math.inf):
        return False
    if memory.bin_width < 0.5 * memory.interval:
        return True
    if memory.bin_width >= 0.999 * full_width(seasons):
        return False
    # Rather than lose a bin to the next one.
    passed = math.floor(wall / memory.bin_width) - memory.bin
    for ahead in range(min(passed, BINS)):
        if memory.bins[(memory.bin + ahead) % BINS] != 0:
            return True
    return passed > BINS


def _widen(memory: Memory, width: float) -> None:
    factor = int(width / memory.bin_width + 0.5)
    sums, counts, newest = np.zeros(BINS), np.zeros(BINS), memory.bin // factor
    rows_each = max(int(memory.bin_width / max(memory.interval, 1e-3)), 1)
    for number in range(memory.bin - BINS, memory.bin):
        value = bin_value(memory, number)
        if math.isnan(value):
            continue
        if number // factor == newest:
            memory.bin_sum += rows_each * value
            memory.bin_rows += rows_each
        else:
            sums[number // factor % BINS] += value
            counts[number // factor % BINS] += 1
    for at in range(BINS):
        memory.bins[at] = narrow(memory, sums[at] / counts[at]) if counts[at] else 0.0
    memory.bin_phase = (memory.bin_phase + (factor - 1) / 2) / factor
    memory.bin, memory.bin_width = newest, width


def _close_bin(memory: Memory, following: int) -> None:
    if following <= memory.bin:
        return
    mean = memory.bin_sum / memory.bin_rows if memory.bin_rows else 0.0
    if abs(mean) > 1e4 * memory.scales[2] and memory.bin_rows:
        # 32 bits are too few for noise so far from the origin.
        _add_to_ring(memory, memory.bin, -mean)
        memory.origin, mean = memory.origin + mean, 0.0
    memory.bins[memory.bin % BINS] = narrow(memory, mean) if memory.bin_rows else 0.0
    for number in range(max(memory.bin + 1, following - BINS), following):
        memory.bins[number % BINS] = 0.0
    memory.bin, memory.bin_sum, memory.bin_rows = following, 0.0, 0


def _add_to_ring(memory: Memory, before: int, amount: float) -> None:
    for number in range(memory.bin - BINS, before):
        if memory.bins[number % BINS] != 0:
            memory.bins[number % BINS] = narrow(memory, bin_value(memory, number) + amount)


def move_bins(memory: Memory, wall: float, amount: float) -> None:
    """Adds an amount to the past before a step. The bins that hold the step and its first rows are emptied."""
    first = min(math.floor(wall / memory.bin_width), memory.bin)
    last = math.floor((wall + 2 * memory.interval) / memory.bin_width)
    _add_to_ring(memory, first, amount)
    for number in range(max(first, memory.bin - BINS), min(last + 1, memory.bin)):
        memory.bins[number % BINS] = 0.0
    if last >= memory.bin:
        memory.bin_sum, memory.bin_rows = 0.0, 0
