"""Views of a series, each with a bar. A row is alarming when the views together pass their bars.

A bar is the higher of two: a multiple of the view's root mean square, which keeps plain noise out, and a multiple of
its two highest peaks of the last days, which keeps out what this series often does. Peaks fade, and none counts for
much more than the bar that it passed, so one extreme event blinds nothing.
"""

import math

from estimators.numeric import Array
from estimators.series.calibration import rounding_of
from estimators.series.extremes import age_range, beyond_range
from estimators.series.memory import VIEWS, Memory
from estimators.series.pace import DAY, HOUR, MINUTE, clip, rate_of, rows_in
from estimators.series.repeats import stuckness

RISE, FALL = 0, 1
"""The error of the prediction: something happened just now."""
ABOVE, BELOW = 2, 3
"""The gap from the usual value at this time: it may have come slowly, or be an ordinary value at the wrong hour."""
SHORT_ABOVE, SHORT_BELOW, LONG_ABOVE, LONG_BELOW = 4, 5, 6, 7
"""That gap, averaged over minutes and over hours: too small for one row to show."""
NOISY = 8
"""The errors' recent size, less their usual size."""
SUDDEN = 9
"""The error over the recent size of errors: a leap out of a calm spell."""
SURPRISE = 10
"""The average of -log tail: several unlikely rows together."""
OUT_OF_RANGE, STUCK = VIEWS, VIEWS + 1
"""Stand for the alarms of `extremes` and `repeats`, which have bars of their own."""

# By view, in the order above. Chosen on labelled streams, within what simulated noise allows.
_SPREADS_TO_PASS = (4.6, 4.6, 4.6, 4.6, 5.0, 5.0, 5.4, 5.4, 5.8, 6.5, 9.0)
_PEAKS_TO_PASS = (1.1, 1.3, 1.2, 1.2, 1.12, 1.12, 1.25, 1.25, 1.1, 1.2, 0.85)
_THRESHOLD = 1.27
"""For the 4-norm of the views over their bars."""
_STEPS = 2.5
"""A count that moves by 1 has not done much, however seldom it moves. It gets a margin of so many steps."""
_FAR = 5.0
"""A peak of so many bars counts only if there was another within `_FAR_BLOCKS`."""
_FAR_BLOCKS = 60
_YOUTH_ROWS = 20
_RESTING_RATE = 0.25


def spread_of(memory: Memory) -> float:
    """The standard deviation of rows about the usual value."""
    return math.sqrt(memory.squares[ABOVE])


def _spans(memory: Memory) -> tuple[float, float, float]:
    """The rows in the short and long averages of the gap from the usual value, and in that of the errors' size."""
    return (
        rows_in(memory, 0.6 * HOUR, 2.0, 8.0),
        rows_in(memory, 2.5 * HOUR, 8.0, 48.0),
        rows_in(memory, 3 * HOUR, 8.0, 30.0),
    )


def _haste(memory: Memory) -> float:
    """The log of the rows in five minutes, down to -2.5 for hourly ones.

    Faster rows have more chances to pass a bar by luck. A slower row stands for more, so peaks hold it back less.
    """
    return math.log(rows_in(memory, 5 * MINUTE, 1 / 12, 3e5))


def _step_of(memory: Memory) -> float:
    """The least that the series moves by, if it moves by that again and again, as a count does by 1."""
    return memory.step if memory.steps >= 3 else 0.0


def set_bars(memory: Memory, bars: Array, is_noisier: bool) -> None:
    """Fills in each view's bar. After noise was reported to have grown, they follow it for as long as it lasts."""
    haste = _haste(memory)
    noise_factor, peak_factor = 1 + 0.04 * max(haste, 0.0), 1 + 0.11 * min(haste, 0.0)
    first = 0.65 + 0.18 * min(haste, 0.0)
    short, long, noise = _spans(memory)
    spans = (1.0, 1.0, 1.0, 1.0, short, short, long, long, noise)
    step, error_square = _STEPS * _step_of(memory), memory.squares[RISE]
    if is_noisier:
        error_square = max(error_square, 2 * memory.averages[5] * memory.averages[5])
    for view in range(VIEWS):
        # An average has few independent values to learn from, so it is taken to vary at least as it would in noise.
        if view <= NOISY:
            least, margin = (
                error_square / (2 * spans[view] - 1) * ((2.0 if is_noisier else 0.36) if view == NOISY else 0.8),
                step / spans[view],
            )
        else:
            least, margin = (1.5 if view == SUDDEN else 0.04), 0.0
        peak = first * memory.peaks[view, 1] + (1 - first) * memory.peaks[view, 2]
        spread = math.sqrt(max(memory.squares[view], least))
        bars[view] = max(
            noise_factor * _SPREADS_TO_PASS[view] * spread + margin, peak_factor * _PEAKS_TO_PASS[view] * peak
        )


def look(
    memory: Memory, views: Array, value: float, error: float, gap: float, held_back: float, tail: float, widening: float
) -> None:
    """Fills in the views of a row, from its error and its gap from the usual value.

    Averages leave out what is `held_back` of an outlier, so that a lone glitch does not linger in them.
    """
    short, long, noise = _spans(memory)
    averages, size = memory.averages, abs(error - held_back) / widening
    averages[0] += (gap - held_back - averages[0]) / short
    averages[1] += (gap - held_back - averages[1]) / long
    averages[2] += (size - averages[2]) * rate_of(memory, noise)
    averages[3] += (size - averages[3]) * rate_of(memory, min(rows_in(memory, 7 * DAY, 50.0, 1e6), memory.rows / 4))
    averages[4] += (-math.log(max(tail, 1e-4)) - 1 - averages[4]) / rows_in(memory, HOUR, 4.0, 12.0)
    averages[5] += (size - averages[5]) / 30
    calm = 0.85 * memory.scales[1] + 0.15 * memory.scales[2] + 0.3 * _step_of(memory)
    views[RISE], views[FALL] = error / widening, -error / widening
    views[ABOVE], views[BELOW] = gap, -gap
    views[SHORT_ABOVE], views[SHORT_BELOW] = averages[0], -averages[0]
    views[LONG_ABOVE], views[LONG_BELOW] = averages[1], -averages[1]
    views[NOISY] = averages[2] - averages[3]
    views[SUDDEN] = min(abs(views[RISE]) / max(calm, 1000 * rounding_of(value)), 1e4)
    views[SURPRISE] = averages[4]


def clear_averages(memory: Memory) -> None:
    """Takes out of the averages an incident that has been dealt with."""
    memory.averages[0] = memory.averages[1] = memory.averages[4] = 0.0
    memory.averages[2] = memory.averages[3]


def alarm_of(memory: Memory, views: Array, bars: Array, value: float) -> tuple[float, int]:
    """How alarming a row is, where 1 opens an incident, and the view that says most. Views that agree add up."""
    rounding = 1000 * rounding_of(value)
    has_moved = abs(views[RISE]) > 2 * _STEPS * _step_of(memory) + rounding
    total, highest, strongest = 0.0, 0.0, 0
    for view in range(VIEWS):
        if views[view] > 0 and (has_moved or view != SURPRISE):
            ratio = min(views[view] / (bars[view] + rounding if view <= NOISY else bars[view]), 1e6)
            total += (ratio * ratio) * (ratio * ratio)
            if ratio > highest:
                highest, strongest = ratio, view
    alarm = math.sqrt(math.sqrt(total)) / _THRESHOLD
    beyond = beyond_range(memory, value, math.sqrt(memory.squares[RISE]), 1.2 * _step_of(memory) + rounding)
    # These are named only when no view alarms, since views say more of what happened.
    if beyond > alarm and alarm < 1:
        alarm, strongest = min(beyond, 2.0), OUT_OF_RANGE
    stuck = stuckness(memory, value)
    if stuck > alarm and alarm < 1:
        alarm, strongest = min(stuck, 2.0), STUCK
    return alarm / (1 + _YOUTH_ROWS / memory.rows), strongest


def learn_views(memory: Memory, views: Array, bars: Array, value: float, rests: bool) -> None:
    """Adds a row to the root mean squares, each clipped short of its bar, and to the peaks.

    While learning `rests` the squares move slowly, or a long outage would raise the bars for weeks.
    """
    step = abs(value - memory.previous)
    if step > 0 and abs(step - memory.step) <= 1e-3 * step:
        memory.steps += 1
    elif step > 0 and (step < memory.step or memory.step == 0):
        memory.step, memory.steps = step, 1
    # The first days' errors, made before the seasons were known, are soon forgotten.
    rate = rate_of(memory, min(rows_in(memory, 14 * DAY, 1500.0, 1e6), max(memory.rows / 4, 100.0)))
    rate *= _RESTING_RATE if rests else 1.0
    for view in range(VIEWS):
        limit = 0.7 * max(bars[view], memory.peaks[view, 2])
        if memory.rows < 32 and view <= NOISY:
            limit = max(limit, 5 * memory.scales[2])
        size = min(abs(views[view]), limit)
        memory.squares[view] += rate * (size * size - memory.squares[view])
        memory.peaks[view, 0] = max(memory.peaks[view, 0], views[view])
    memory.block_rows += 1
    if memory.block_rows >= min(rows_in(memory, 8 * HOUR, 4.0, 240.0), memory.rows / 8):
        _end_block(memory, bars)


def _end_block(memory: Memory, bars: Array) -> None:
    """Each view's highest value of the last hours competes for its two peaks, so that one event fills only one."""
    half_life = rows_in(memory, clip(4000 * memory.interval, 3.5 * DAY, 18 * DAY), 100.0, 1e9)
    fade = math.exp(-math.log(2) * memory.block_rows / min(half_life, 4.0 * memory.rows))
    memory.block_rows = 0
    age_range(memory)
    # When a season has been learnt, the gaps from the usual value shrink, and their old peaks no longer apply.
    spread = spread_of(memory)
    shrinkage = spread / memory.block_spread if spread < 0.92 * memory.block_spread else 1.0
    memory.block_spread = spread
    for view in range(VIEWS):
        kept = fade * shrinkage if ABOVE <= view <= LONG_BELOW else fade
        peak, first = memory.peaks[view, 0], memory.peaks[view, 1] * kept
        is_far = peak > _FAR * bars[view]
        if is_far and not memory.far[view]:
            peak = 0.0
        elif bars[view] > 0:
            peak = min(peak, (2 + 0.24 * min(_haste(memory), 0.0)) * bars[view])
        memory.far[view] = _FAR_BLOCKS if is_far else max(int(memory.far[view]) - 1, 0)
        memory.peaks[view, 0], memory.peaks[view, 1] = 0.0, max(peak, first)
        memory.peaks[view, 2] = max(min(peak, first), memory.peaks[view, 2] * kept)
