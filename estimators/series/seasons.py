"""Seasonal profiles, and the slow baselines that they rest on: together, the usual value at a time.

`seasons` has a row for each, shortest first: its period, its first slot in `Memory.profile`, and its number of slots.
A profile holds what the shorter ones leave unexplained, and exactly 0 where it has not been. Times are on the wall
clock. `effects` and `known` have an entry for each model: its seasons' sum at a time, and whether it has been there.
"""

import math

import numpy as np

from estimators.numeric import LARGEST, Array
from estimators.series.detection import spread_of
from estimators.series.memory import Memory
from estimators.series.pace import DAY, clip, rows_in

_PROFILE_RATE = 0.2
_PROFILE_CLIP = 3.0
_SLOPE_SHARE = 0.3
_BASELINE_PERIODS = 1.3
_BASELINE_LOSS_DAYS = 4.0


def narrow(memory: Memory, amount: float) -> float:
    """An amount as the 32-bit tables hold it: never 0. The first amount that is not 0 sets their unit."""
    if memory.unit == 0:
        memory.unit = abs(amount)
    held = clip(amount / memory.unit, -1e36, 1e36) if amount else 0.0
    return held if abs(held) > 1e-36 else 1e-36


def is_resolved(memory: Memory, period: float) -> bool:
    """Whether rows come often enough to show a season."""
    return 0 < memory.interval < period / 2.5


def look_up_seasons(memory: Memory, seasons: Array, wall: float, effects: Array, known: Array) -> None:
    """Fills in `effects` and `known` for a time."""
    effects[0], known[0] = 0.0, 1
    for season in range(len(seasons)):
        period, first, slots = seasons[season, 0], int(seasons[season, 1]), int(seasons[season, 2])
        place = wall / period * slots
        nearest = math.floor(place + 0.5)
        here = np.float64(memory.profile[first + nearest % slots])
        beside = np.float64(memory.profile[first + (nearest + (1 if place > nearest else -1)) % slots])
        known[season + 1] = 1 if here != 0 and memory.closed[season] and is_resolved(memory, period) else 0
        if memory.interval < 0.75 * period / slots and beside != 0:
            here += abs(place - nearest) * (beside - here)
        effects[season + 1] = effects[season] + known[season + 1] * here * memory.unit


def weigh_models(memory: Memory, known: Array, weights: Array) -> None:
    """Fills in each model's share of the usual value, by how well its baseline has done over the last days."""
    best, total = memory.baseline_loss[0], 0.0
    for model in range(len(known)):
        if known[model]:
            best = min(best, memory.baseline_loss[model])
    for model in range(len(known)):
        weight = known[model] * (best / memory.baseline_loss[model] if memory.baseline_loss[model] > 0 else 1.0)
        weights[model] = (weight * weight) * (weight * weight)
        total += weights[model]
    for model in range(len(known)):
        weights[model] /= total


def usual_value(memory: Memory, effects: Array, weights: Array) -> float:
    excess = 0.0
    for model in range(1, len(weights)):
        excess += weights[model] * (memory.baseline[model] - memory.baseline[0] + effects[model])
    return float(memory.baseline[0] + excess)


def _is_free(memory: Memory, model: int) -> bool:
    """A baseline stays put in a first cycle, where what looks like a shift may be the season's shape."""
    return bool(model == 0 or memory.closed[model - 1] != 0 or memory.written[model - 1] == 0)


def move_baseline(memory: Memory, model: int, amount: float) -> None:
    if _is_free(memory, model):
        memory.baseline[model] += amount


def move_baselines(memory: Memory, amount: float) -> None:
    for model in range(len(memory.baseline)):
        move_baseline(memory, model, amount)


def tilt_baselines(memory: Memory, slope: float) -> None:
    for model in range(len(memory.baseline)):
        if _is_free(memory, model):
            memory.baseline_slope[model] += slope


def advance_baselines(memory: Memory, seconds: float) -> None:
    """Along their slopes, though not far beyond the time that those were learnt in."""
    seconds = min(seconds, 10 * memory.rows * memory.interval)
    for model in range(len(memory.baseline)):
        memory.baseline[model] = clip(
            memory.baseline[model] + memory.baseline_slope[model] * seconds, -LARGEST, LARGEST
        )


def learn_seasons(
    memory: Memory, seasons: Array, effects: Array, known: Array, wall: float, value: float, limit: float, rests: bool
) -> None:
    """Moves baselines, by Holt's method, and profiles toward a value. No error counts as larger than `limit`.

    While learning `rests`, as in an incident, only a first cycle is still taken down.
    """
    loss_rows = min(rows_in(memory, _BASELINE_LOSS_DAYS * DAY, 50.0, 1e6), memory.rows / 2)
    # A row of an incident that no model foresaw says nothing of which is best.
    is_telling = not memory.is_open
    for model in range(len(known)):
        if known[model] and abs(value - effects[model] - memory.baseline[model]) < 4 * spread_of(memory):
            is_telling = True
    for model in range(len(known)):
        period = seasons[model - 1, 0] if model else DAY
        if model and is_resolved(memory, period) and not (rests and known[model]):
            _gather(memory, seasons, model - 1, wall, value - memory.baseline[model] - effects[model - 1], limit)
        if not known[model]:
            # The baseline stays put in a first cycle, so that the profile takes the whole of its shape.
            memory.baseline_loss[model] = 3 * memory.baseline_loss[model - 1]
            continue
        reach = max(limit, 3 * math.sqrt(memory.baseline_loss[model]))
        error = clip(value - effects[model] - memory.baseline[model], -reach, reach)
        # A new season starts in disfavour, and is judged on its own rows from then on.
        judged = memory.closed[model - 1] + 50 if model else loss_rows
        if is_telling:
            memory.baseline_loss[model] += (error * error - memory.baseline_loss[model]) / min(loss_rows, judged)
        if model:
            memory.closed[model - 1] += 1
        if not rests:
            rate = 1 / min(rows_in(memory, _BASELINE_PERIODS * period, 24.0, 1e6), memory.rows / 4)
            memory.baseline[model] += rate * error
            if memory.interval > 0:
                memory.baseline_slope[model] += _SLOPE_SHARE * rate * rate * error / memory.interval


def _gather(memory: Memory, seasons: Array, season: int, wall: float, deviation: float, limit: float) -> None:
    """Averages the rows of a slot. On leaving it, writes it and the slots that rows at the usual pace step over."""
    period, first, slots = seasons[season, 0], int(seasons[season, 1]), int(seasons[season, 2])
    slot, left = math.floor(wall / period * slots + 0.5), int(memory.slot[season])
    # A row that is a little late, or an hour that the clocks repeat, joins the slot in hand.
    if slot <= left and memory.slot_rows[season] > 0:
        slot = left
    elif memory.slot_rows[season] > 0:
        mean = memory.slot_sum[season] / memory.slot_rows[season]
        if not memory.closed[season] and memory.profile[first + left % slots] != 0:
            drift = _close_cycle(memory, seasons, season, left, mean)
            mean, deviation = mean - drift, deviation - drift
        usual_gap = min(max(4 * memory.interval, min(1.5 * memory.long_gap, period / 12)), period / 2)
        span = slot - left if (slot - left) * period / slots <= usual_gap else 1
        for passed in range(span):
            _write(
                memory, season, first + (left + passed) % slots, slots, mean + (deviation - mean) * passed / span, limit
            )
        memory.slot_sum[season] = memory.slot_rows[season] = 0.0
    memory.slot[season] = slot
    memory.slot_sum[season] += deviation
    memory.slot_rows[season] += 1


def _write(memory: Memory, season: int, at: int, slots: int, deviation: float, reach: float) -> None:
    held = float(np.float64(memory.profile[at]) * memory.unit)
    change, cycles = deviation - held, memory.written[season] // slots
    if memory.profile[at] != 0:
        limit = max(_PROFILE_CLIP * math.sqrt(memory.baseline_loss[season + 1]), 0.3 * reach)
        change = clip(change, -limit, limit) * max(_PROFILE_RATE, 1 / max(cycles + 1, 2.0))
    memory.profile[at] = narrow(memory, held + change)
    memory.written[season] += 1


def _close_cycle(memory: Memory, seasons: Array, season: int, slot: int, deviation: float) -> float:
    """Takes out of a first cycle what the level drifted meanwhile, which would look like a step in every later one."""
    first, slots = int(seasons[season, 1]), int(seasons[season, 2])
    drift = float(deviation - np.float64(memory.profile[first + slot % slots]) * memory.unit)
    for passed in range(slots):
        at = first + (slot + passed) % slots
        if memory.profile[at] != 0:
            memory.profile[at] = narrow(memory, np.float64(memory.profile[at]) * memory.unit - drift * passed / slots)
    memory.baseline[season + 1] += drift
    if abs(drift) > 8 * memory.scales[2] and drift * memory.baseline_slope[season] > 0:
        memory.baseline_slope[season + 1] = drift / seasons[season, 0]
    memory.closed[season] = 1
    return drift
