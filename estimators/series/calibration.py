"""The distribution of the next error: a recent scale, times a fading histogram of errors over the scale of their day.

The histogram assumes no shape, so intervals hold for skewed, heavy-tailed and discrete noise alike.
"""

import math

import numpy as np

from estimators.numeric import Array
from estimators.series.memory import ERROR_BINS, Memory
from estimators.series.pace import HOUR, clip, rate_of, rows_in

_SIDE = np.array(
    [0.02, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 2.8, 3.1, 3.5, 4, 4.7, 5.6, 7, 9, 12,
     17, 26, 45, 100, 400, 4000]
)  # fmt: skip
EDGES = np.concatenate((-_SIDE[::-1], _SIDE))
"""Of the bins, in mean absolute errors."""
_PRIOR_CDF = 0.5 + EDGES / (2 * np.sqrt(2 + EDGES**2))
_PRIOR = np.diff(_PRIOR_CDF) / (_PRIOR_CDF[-1] - _PRIOR_CDF[0])
"""Student's t with two degrees of freedom."""
_PRIOR_ROWS = 20.0
_HISTOGRAM_ROWS = 700.0
_FAST_RATE = 0.6
_MIDDLE_RATE = 0.06
_SLOW_ROWS = 400.0
_FAST_SHARE = 0.35
_SLOW_SHARE = 0.12
_CHANCE = 0.5
"""The share by which the recent scale strays from the slow one in steady noise."""
_TRUST = 1.6
_LEAST_TRUST = 0.1
_TRUST_ROWS = 700.0
_HOURLY_RATE = 0.1
_HOURLY_SHARE = 0.85


def _hour(wall: float) -> int:
    return math.floor(wall / HOUR) % 24


def _hourly_factor(memory: Memory, wall: float) -> float:
    return float(1 + _HOURLY_SHARE * np.float64(memory.hourly_scale[_hour(wall)]))


def rounding_of(value: float) -> float:
    """Differences below this are the arithmetic's, not the series'."""
    return 4e-15 * abs(value) + 1e-150


def _recent_scale(memory: Memory, wall: float) -> float:
    """From the latest errors, and those usual at this hour."""
    fast, middle, slow = memory.scales[0], memory.scales[1], memory.scales[2]
    lasting = (1 - _FAST_SHARE - _SLOW_SHARE) * middle + _SLOW_SHARE * slow
    return float(_FAST_SHARE * fast + lasting * _hourly_factor(memory, wall))


def error_scale(memory: Memory, wall: float, centre: float) -> float:
    """The mean absolute error expected of the next row.

    In steady noise the recent scale moves by chance alone. So small moves count only as far as they have come true.
    """
    recent, slow, moments = _recent_scale(memory, wall), memory.scales[2], memory.scale_moments
    trust = clip(_TRUST * (moments[0] + 1) / (moments[1] + 1), _LEAST_TRUST, 1.0)
    by_chance = (1 - trust) * clip(recent - slow, -_CHANCE * slow, _CHANCE * slow)
    return float(max(recent - by_chance, rounding_of(centre)))


def learn_scale(memory: Memory, wall: float, size: float) -> None:
    factor, slow, moments = _hourly_factor(memory, wall), memory.scales[2], memory.scale_moments
    if slow > 0:
        # A regression of the errors' size on the recent scale.
        foretold, found = min(_recent_scale(memory, wall) / slow - 1, 2.0), min(size / slow - 1, 8.0)
        moments[0] += foretold * found - moments[0] / _TRUST_ROWS
        moments[1] += foretold * foretold - moments[1] / _TRUST_ROWS
    if memory.scales[2] > 0 and 0 < memory.interval < 6 * HOUR and memory.rows > 24:
        held = np.float64(memory.hourly_scale[_hour(wall)])
        # Against the other hours, so that the factors stay about 1 on average.
        others = 0.0
        for hour in range(24):
            others += np.float64(memory.hourly_scale[hour]) / 24
        ratio = min(size / memory.scales[2], 5.0) - 1 - others
        memory.hourly_scale[_hour(wall)] = max(
            held + _HOURLY_RATE * (ratio - held) / rows_in(memory, HOUR, 1.0, 1e6), -1.0
        )
    memory.scales[0] += _FAST_RATE * (size - memory.scales[0])
    memory.scales[1] += rate_of(memory, 1 / _MIDDLE_RATE) * (size / factor - memory.scales[1])
    memory.scales[2] += rate_of(memory, _SLOW_ROWS) * (size - memory.scales[2])


def judge_error(memory: Memory, error: float) -> tuple[float, float, float, float]:
    """For an error in scales: its two-sided tail, its log density, and the ends of the 95% interval of such errors."""
    total = _PRIOR_ROWS
    for at in range(ERROR_BINS):
        total += np.float64(memory.error_counts[at])
    below = share = density = lower = upper = 0.0
    low, high = 0.025 * total, 0.975 * total
    inside = clip(error, 0.999 * EDGES[0], 0.999 * EDGES[-1])
    for at in range(ERROR_BINS):
        count = np.float64(memory.error_counts[at]) + _PRIOR_ROWS * _PRIOR[at]
        left, width, above = EDGES[at], EDGES[at + 1] - EDGES[at], below + count
        if below < low <= above:
            lower = left + width * (low - below) / count
        if below < high <= above:
            upper = left + width * (high - below) / count
        if left <= inside < EDGES[at + 1]:
            share, density = (below + count * (inside - left) / width) / total, count / total / width
        below = above
    return 2 * max(min(share, 1 - share), 0.0), math.log(density), lower, upper


def error_cdf(memory: Memory) -> Array:
    """The distribution that `judge_error` uses, at `EDGES`. Not for compiled code."""
    cdf = np.zeros(len(EDGES))
    np.add.accumulate(memory.error_counts + _PRIOR_ROWS * _PRIOR, out=cdf[1:])
    return np.asarray(cdf / cdf[-1])


def learn_error(memory: Memory, error: float) -> None:
    found = 0
    for at in range(ERROR_BINS):
        memory.error_counts[at] = np.float64(memory.error_counts[at]) * (1 - 1 / _HISTOGRAM_ROWS)
        if error >= EDGES[at]:
            found = at
    memory.error_counts[found] = np.float64(memory.error_counts[found]) + 1


def learn_bounds(memory: Memory, value: float) -> None:
    """Counts how often the extremes were returned to exactly, as 0 is by a count, or 100 by a percentage."""
    if value == memory.previous:
        memory.times_lowest += 1 if memory.lowest == memory.highest else 0
        memory.times_highest += 1 if memory.lowest == memory.highest else 0
        return
    if value <= memory.lowest:
        memory.times_lowest = memory.times_lowest + 1 if value == memory.lowest else 1
        memory.lowest = value
    if value >= memory.highest:
        memory.times_highest = memory.times_highest + 1 if value == memory.highest else 1
        memory.highest = value


def bounds_of(memory: Memory) -> tuple[float, float]:
    """The floor and ceiling that the next reading is taken to keep to: extremes that were met again and again."""
    return (
        memory.lowest if memory.times_lowest >= 10 else -math.inf,
        memory.highest if memory.times_highest >= 10 else math.inf,
    )
