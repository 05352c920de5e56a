"""When readings will first pass a bound.

A forecast's error is taken as two parts: one that lasts, whose paths are simulated, and noise that each row draws anew.
"""

from functools import cache

import numpy as np
from scipy import special

from estimators.numeric import Array
from estimators.series.calibration import EDGES
from estimators.series.forecast import forecast_at
from estimators.series.memory import RECENT, VALUE, Memory

_PATHS = 400
_FEWEST_STEPS, _MOST_STEPS = 64, 720
_OUT_OF_REACH = 7.0
"""Standard deviations."""


@cache
def _draws() -> Array:
    """The same for every question, so that asking again gives the same answer."""
    half = np.random.default_rng(0).standard_normal((_MOST_STEPS + 1, _PATHS // 2))
    return np.hstack([half, -half])


@np.errstate(all="ignore")
def passing_chances(
    memory: Memory, seasons: Array, zone: str, bound: float, sign: float, horizon: float
) -> tuple[Array, Array]:
    """Seconds after the clock, from 0 to the horizon, and the chance that a reading has passed the bound by each.

    `sign` is 1 to pass above, and -1 to pass below.
    """
    steps = int(np.clip(4 * horizon / (memory.bin_width or horizon), _FEWEST_STEPS, _MOST_STEPS))
    steps = max(min(steps, int(horizon / memory.interval)), 1)
    seconds, rows_a_step = np.linspace(0, horizon, steps + 1), horizon / steps / memory.interval
    forecast = forecast_at(memory, seasons, zone, memory.clock + seconds)
    margins = sign * (bound - forecast.values)
    # Rows come so often that their far side counts. Of the lasting error it is the bulk, with no caution.
    sds = np.hypot(
        max(sign * np.interp(0.5 + sign * 0.475, forecast.cdf, EDGES), 1.0) / 1.96 * forecast.row_scales,
        0.4 * forecast.reaches,
    )
    log_survival = np.zeros((steps + 1, 1))
    if (margins < _OUT_OF_REACH * sds).any():
        log_survival = _simulate(margins / sds[0], sds / sds[0], memory.gain, rows_a_step)
    chances = -np.expm1(log_survival).mean(1)
    # Bursts lie far beyond what the intervals suggest, so a series that keeps passing the bound is taken to go on.
    habit = -np.expm1(-_passes_a_row(memory, bound, sign) * seconds / memory.interval)
    return seconds, np.maximum(chances, habit)


def _simulate(margins: Array, sds: Array, gain: float, rows_a_step: float) -> Array:
    """For each step and path, the log chance that no reading has passed yet. The next row's sd is 1."""
    noise = np.minimum(np.sqrt(max(1 - gain, 1e-4)), sds)
    lasting = sds**2 - noise**2
    # Where the variance grows more slowly than rows wander, the error is also returning to 0.
    fresh = np.minimum(np.maximum(np.diff(lasting, prepend=0.0), gain**2 * rows_a_step), lasting)
    fresh[0] = 0.0
    fresh[1] = lasting[1]
    carried = np.sqrt((lasting - fresh) / np.maximum(np.roll(lasting, 1), 1e-300))
    paths = np.sqrt(fresh)[:, None] * _draws()[: len(sds)]
    for step in range(2, len(sds)):
        paths[step] += carried[step] * paths[step - 1]
    # A path can pass between two steps and be back by the second (Broadie, Glasserman and Kou, 1997).
    between = 0.5826 * np.sqrt(fresh) * max(1 - rows_a_step**-0.5, 0.0)
    distances = ((margins - between)[:, None] - paths) / noise[:, None]
    log_survival, near = np.zeros(paths.shape), distances < _OUT_OF_REACH
    near[0] = False
    log_survival[near] = rows_a_step * special.log_ndtr(np.maximum(distances[near], -10.0))
    return np.cumsum(log_survival, 0)


def _passes_a_row(memory: Memory, bound: float, sign: float) -> float:
    """How often the recent readings went past the bound, if they did so again and again, up to the newest."""
    held = min(memory.kept, RECENT)
    past = sign * (np.roll(memory.recent[:held, VALUE], -memory.kept) - bound) > 0
    passes = np.flatnonzero(past[1:] & ~past[:-1])
    if len(passes) < 3 or held - passes[-1] > 3 * np.diff(passes).max():
        return 0.0
    return (len(passes) - 1) / held
