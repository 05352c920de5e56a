"""The seasons' profiles as functions of wall-clock time, for many times at once. `season` is a row of `seasons`."""

from collections.abc import Sequence

import numpy as np

from estimators.numeric import Array
from estimators.series.memory import SLOTS, Memory
from estimators.series.seasons import weigh_models


def lay_out(periods: Sequence[float]) -> Array:
    """The table `seasons`. Under the defaults a day gets a slot for every five minutes, and a week for every hour."""
    slots = {0: [], 1: [288], 2: [288, 168], 3: [144, 144, 168]}[len(periods)]
    assert sum(slots) <= SLOTS
    return np.array([[period, sum(slots[:at]), slots[at]] for at, period in enumerate(sorted(periods))], float).reshape(
        -1, 3
    )


def season_shares(memory: Memory, count: int) -> Array:
    """How far each season is used, from 0 to 1."""
    weights = np.zeros(count + 1)
    weigh_models(memory, 1.0 * memory.known[: count + 1], weights)
    return np.cumsum(weights[::-1])[-2::-1] if count else np.zeros(0)


def _table(memory: Memory, season: Array) -> Array:
    """About its own mean, with the slots that were never visited filled in."""
    held: Array = memory.profile[int(season[1]) : int(season[1] + season[2])].astype(float)
    visited = np.flatnonzero(held)
    if not len(visited):
        return held
    table = np.interp(np.arange(len(held)), visited, held[visited], period=len(held))
    return np.asarray((table - table.mean()) * memory.unit)


def profile_at(memory: Memory, season: Array, walls: Array) -> Array:
    table = _table(memory, season)
    places = walls / season[0] % 1 * len(table)
    if memory.interval >= 0.75 * season[0] / len(table):
        places = np.floor(places + 0.5)
    return np.asarray(np.interp(places, np.arange(len(table) + 1), np.append(table, table[0])))


def bin_mean_of_profile(memory: Memory, season: Array, centres: Array) -> Array:
    """Over a bin's width about each centre."""
    table = _table(memory, season)
    slot_seconds = season[0] / len(table)
    integral = np.concatenate([[0.0], np.cumsum(table)]) * slot_seconds

    def up_to(walls: Array) -> Array:
        return np.asarray(np.interp((walls / slot_seconds + 0.5) % len(table), np.arange(len(integral)), integral))

    return np.asarray(
        (up_to(centres + memory.bin_width / 2) - up_to(centres - memory.bin_width / 2)) / memory.bin_width
    )
