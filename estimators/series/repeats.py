"""Runs of one exact value. One far longer than any before means that a sensor is stuck."""

import math

from estimators.series.memory import Memory

_MEMORY_ROWS = 5000.0


def stuckness(memory: Memory, value: float) -> float:
    """The run that a value continues, as a share of its bar. A run of a quarter of the series' life is its nature."""
    if value != memory.previous or memory.repeats_excused or 4 * memory.repeats > memory.rows:
        return 0.0
    return float((memory.repeats + 1) / max(24 + 18 * math.sqrt(memory.repeats_square), 2.5 * memory.longest_repeats))


def learn_repeats(memory: Memory, time: float, value: float) -> None:
    """A run counts only once it is over, or it would outgrow its own bar."""
    if value == memory.previous:
        memory.repeats += 1
        return
    length = float(memory.repeats)
    rate = 1 - math.exp(-(length + 1) / min(_MEMORY_ROWS, memory.rows))
    memory.repeats_square += rate * (length * length / 3 - memory.repeats_square)
    memory.longest_repeats = max(length, memory.longest_repeats * (1 - rate))
    memory.repeats, memory.repeats_excused, memory.changed_at = 0, 0, time
