"""A bank of exponential smoothers that predicts the next row, each weighted by a high power of its recent errors.

Every seasonal model has the same smoothers, from one that follows each row to one that hardly moves. The first two
also follow a slope.
"""

import math

from estimators.numeric import LARGEST, Array
from estimators.series.memory import SMOOTHERS, Memory
from estimators.series.pace import DAY, clip, rate_of, rows_in, rows_skipped

_GAINS = (0.8, 0.12, 1.0, 0.4, 0.1, 0.01)
_SLOPE_GAINS = (0.3, 0.002)
_LOSS_ROWS = 150.0
_LOSS_DAYS = 4.0


def _ahead(memory: Memory, model: int, smoother: int, seconds: float) -> float:
    level: float = memory.levels[model, smoother]
    if smoother >= 2:
        return level
    # The quick slope says nothing of what happens in a long gap, so there the slow one takes over.
    seconds = clip(seconds, -10 * memory.rows * memory.interval, 10 * memory.rows * memory.interval)
    near = 0.0 if smoother else clip(seconds, -3 * memory.interval, 3 * memory.interval)
    return float(level + memory.slopes[model, 0] * near + memory.slopes[model, 1] * (seconds - near))


def blend(memory: Memory, effects: Array, known: Array, seconds: float) -> tuple[float, float, float]:
    """Predicts so many seconds after the clock.

    Also gives the share of an error that lasts, and the factor by which a gap of that length widens the errors.
    """
    best = memory.losses[0, 0]
    for model in range(len(known)):
        if known[model] and memory.known[model]:
            for smoother in range(SMOOTHERS):
                best = min(best, memory.losses[model, smoother])
    anchor = memory.levels[0, 2]
    total = gain = sloping = weights = 0.0
    for model in range(len(known)):
        if known[model] and memory.known[model]:
            for smoother in range(SMOOTHERS):
                loss = memory.losses[model, smoother]
                weight = best / loss if loss > 0 else 1.0
                for _ in range(4):
                    weight *= weight
                total += weight * (_ahead(memory, model, smoother, seconds) + effects[model] - anchor)
                gain += weight * _GAINS[smoother]
                sloping += weight if smoother < 2 else 0.0
                weights += weight
    skipped = rows_skipped(memory, seconds)
    wander, tilt = gain / weights, 0.01 * skipped * sloping / weights
    return (
        clip(anchor + total / weights, -LARGEST, LARGEST),
        wander,
        math.sqrt(1 + wander * wander * skipped + tilt * tilt),
    )


def learn_levels(memory: Memory, effects: Array, known: Array, seconds: float, value: float, limit: float) -> None:
    """Moves each smoother toward a value. No loss takes an error as larger than `limit`."""
    loss_rate = rate_of(memory, rows_in(memory, _LOSS_DAYS * DAY, 50.0, _LOSS_ROWS))
    skipped, youth = rows_skipped(memory, seconds), rate_of(memory, math.inf)
    per_second = 1 / max(seconds, memory.interval) if seconds > 0 else 0.0
    for smoother in range(SMOOTHERS):
        gain = max(_GAINS[smoother], youth)
        # As in a Kalman filter, a level grows less certain during a gap.
        doubt = gain * gain * skipped
        gain = (gain + doubt) / (1 + doubt)
        for model in range(len(known)):
            if not (known[model] and memory.known[model]):
                # A model that cannot predict yet shadows the plain one, and starts from there.
                memory.levels[model, smoother] = memory.levels[0, smoother] - effects[model]
                memory.losses[model, smoother] = 1.1 * memory.losses[0, smoother]
                continue
            level = _ahead(memory, model, smoother, seconds)
            error, loss = value - effects[model] - level, memory.losses[model, smoother]
            memory.losses[model, smoother] += loss_rate * (min(abs(error), max(limit, 4 * loss)) - loss)
            memory.levels[model, smoother] = level + gain * error
            if smoother < 2:
                slope_gain = max(_SLOPE_GAINS[smoother], min(6 * youth * youth, 0.2))
                memory.slopes[model, smoother] += slope_gain * error * per_second
    for model in range(len(known)):
        memory.known[model] = 1 if known[model] else 0


def restore_levels(memory: Memory, effects: Array, usual: float) -> None:
    """Puts every smoother back at the usual value, with no quick slope, when the series has returned there."""
    for model in range(len(effects)):
        memory.slopes[model, 0] = memory.slopes[model, 1] = memory.baseline_slope[model]
        for smoother in range(SMOOTHERS):
            memory.levels[model, smoother] = usual - effects[model]


def move_levels(memory: Memory, amount: float) -> None:
    """Moves every smoother at once, when the series has jumped."""
    for model in range(len(memory.levels)):
        for smoother in range(SMOOTHERS):
            memory.levels[model, smoother] += amount
