"""The level, the trend and the next row's prediction. Each batch ends by noting them, so a summary costs little."""

import math

import numpy as np

from estimators.numeric import Array
from estimators.series.bins import bin_value
from estimators.series.calibration import error_scale
from estimators.series.memory import BINS, Memory
from estimators.series.seasons import look_up_seasons, weigh_models
from estimators.series.smoothers import blend

_MOST_BLOCKS = 28


def note_outlook(memory: Memory, seasons: Array, wall: float, effects: Array, known: Array, weights: Array) -> None:
    """`wall` is the clock's. The other arrays are room to work in."""
    look_up_seasons(memory, seasons, wall + memory.interval, effects, known)
    memory.centre, memory.gain, _ = blend(memory, effects, known, memory.interval)
    memory.scale = error_scale(memory, wall + memory.interval, memory.centre)
    look_up_seasons(memory, seasons, wall, effects, known)
    weigh_models(memory, known, weights)
    memory.level = blend(memory, effects, known, 0.0)[0]
    offset = 0.0
    for season in range(len(seasons)):
        offset += known[season + 1] * _mean_of_profile(memory, int(seasons[season, 1]), int(seasons[season, 2]))
        memory.level -= weights[season + 1] * (effects[season + 1] - offset)
    memory.level_sd = 1.25 * memory.scales[2] * math.sqrt(memory.gain / (2 - memory.gain))
    _note_trend(memory, seasons)


def _mean_of_profile(memory: Memory, first: int, slots: int) -> float:
    total = filled = 0.0
    for at in range(first, first + slots):
        total += np.float64(memory.profile[at])
        filled += 1 if memory.profile[at] != 0 else 0
    return total / max(filled, 1.0) * memory.unit


def _note_trend(memory: Memory, seasons: Array) -> None:
    """The mean slope between blocks of bins, over as long a past as agrees with every shorter one (Lepski's method).

    A block is a whole cycle of a season where the past allows, so that the season cancels.
    """
    held = BINS
    while held and memory.bins[(memory.bin - held) % BINS] == 0:
        held -= 1
    size = max(held // 12, 1)
    for season in range(len(seasons) - 1, -1, -1):
        cycle = int(seasons[season, 0] / max(memory.bin_width, 1e-9) + 0.5)
        if 2 <= cycle <= held / 3 and (
            season == 0 or 2 * memory.baseline_loss[season + 1] < memory.baseline_loss[season]
        ):
            size = cycle * max(held // (_MOST_BLOCKS * cycle), 1)
            break
    slopes, count = np.zeros(2 * _MOST_BLOCKS), 0
    newer, newer_place = math.nan, 0.0
    for block in range(min(held // size, len(slopes))):
        total = places = filled = 0.0
        for age in range(block * size + 1, (block + 1) * size + 1):
            value = bin_value(memory, memory.bin - age)
            if not math.isnan(value):
                total, places, filled = total + value, places + age, filled + 1
        if filled >= 0.25 * size:
            if not math.isnan(newer):
                slopes[count] = (newer - total / filled) / (places / filled - newer_place)
                count += 1
            newer, newer_place = total / filled, places / filled
    memory.trend_blocks = count
    if count < 2:
        return
    variance = 0.0
    for at in range(1, count):
        variance += (slopes[at] - slopes[at - 1]) * (slopes[at] - slopes[at - 1]) / (2 * (count - 1))
    # In a random walk, neighbouring slopes share a block, which halves this estimate of what counts in their mean.
    total, low, high = 0.0, -math.inf, math.inf
    for at in range(count):
        total += slopes[at]
        mean, sd = total / (at + 1), math.sqrt(2 * variance / (at + 1))
        if not low <= mean <= high:
            memory.trend_sd *= 2  # It was chosen for standing out.
            break
        memory.trend, memory.trend_sd = mean / memory.bin_width, sd / memory.bin_width
        low, high = max(low, mean - 2.5 * sd), min(high, mean + 2.5 * sd)
