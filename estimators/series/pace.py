"""The usual interval between rows, and spans of time as numbers of rows."""

from estimators.series.memory import Memory

MINUTE, HOUR, DAY, WEEK = 60.0, 3600.0, 86_400.0, 604_800.0


def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def rows_in(memory: Memory, seconds: float, fewest: float, most: float) -> float:
    """How many rows come in so many seconds, within bounds that keep a span useful at any pace."""
    return clip(seconds / memory.interval, fewest, most) if memory.interval > 0 else min(most, 10 * fewest)


def rate_of(memory: Memory, rows: float) -> float:
    """The rate of an average over so many rows, which is a plain mean until there have been that many."""
    return 1 / min(rows, memory.rows - 2.0)


def advance_clock(memory: Memory, time: float) -> None:
    """Learns the usual interval. A gap counts in full only if there was one like it lately."""
    gap = time - memory.clock
    if gap <= 0:
        return
    memory.clock = time
    memory.gaps += 1
    counted = gap if memory.gaps == 1 or gap <= 1.5 * max(memory.interval, memory.long_gap) else memory.interval
    before = memory.interval
    memory.interval += (counted - before) / min(memory.gaps, 32)
    if memory.interval > 1.5 * before:
        # A slope that was mere noise over short intervals must not be carried over long ones.
        for model in range(len(memory.slopes)):
            memory.slopes[model, 0] *= before / memory.interval
            memory.slopes[model, 1] *= before / memory.interval
            memory.baseline_slope[model] *= before / memory.interval
    if memory.gaps <= 4 and gap < memory.interval / 8:
        memory.interval = gap  # The first gap was the odd one.
    memory.long_gap = max(gap, 0.99 * memory.long_gap)


def rows_skipped(memory: Memory, seconds: float) -> float:
    """How many rows at the usual pace would have come in a gap."""
    return max(abs(seconds) / memory.interval - 1, 0.0) if memory.interval > 0 else 0.0
