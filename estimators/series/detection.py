"""Views of a series, each with a bar. A row is alarming when the views together pass their bars.

A bar is the higher of two: a multiple of the view's root mean square, which keeps plain noise out, and a multiple of
its two highest peaks of the last days, which keeps out what this series often does. Peaks fade, and none counts for
much more than the bar that it passed, so one extreme event blinds nothing.
"""

import math

from estimators.numeric import Array
from estimators.series.calibration import rounding_of
from estimators.series.memory import VIEWS, Memory
from estimators.series.pace import DAY, HOUR, MINUTE, clip, rate_of, rows_in

RISE, FALL, ABOVE, BELOW, SHORT_ABOVE, SHORT_BELOW, LONG_ABOVE, LONG_BELOW, NOISY, SUDDEN, SURPRISE, STUCK = range(
    VIEWS
)

K_RISE = 5.6
K_USUAL = 5.2
K_SHORT = 5.2
K_LONG = 5.5
K_NOISY = 6.0
K_SUDDEN = 7.0
K_SURPRISE = 7.0
M_RISE = 1.05
M_FALL = 1.3
M_USUAL = 1.1
M_SHORT = 1.15
M_LONG = 1.2
M_NOISY = 1.1
M_SUDDEN = 1.05
M_SURPRISE = 0.9
PACE_SLOPE = 0.06
THRESHOLD = 1.25
FIRST_SHARE = 0.65
PEAK_CLIP = 2.0
FAR = 5.0
SQUARE_CLIP = 0.6
PEAK_DAYS = 14.0
PEAK_ROWS = 5000.0
SQUARE_DAYS = 14.0
BLOCK_HOURS = 6.0
SHORT_HOURS = 0.5
LONG_HOURS = 3.0
NOISE_HOURS = 2.0
YOUTH = 20.0
STEPS = 2.0
SUDDEN_FAST = 0.0


def _spans(memory: Memory) -> tuple[float, float, float]:
    """The rows in the short and long averages of the gap from the usual value, and in that of the errors' size."""
    return (
        rows_in(memory, SHORT_HOURS * HOUR, 2.0, 8.0),
        rows_in(memory, LONG_HOURS * HOUR, 8.0, 48.0),
        rows_in(memory, NOISE_HOURS * HOUR, 8.0, 30.0),
    )


def set_bars(memory: Memory, bars: Array) -> None:
    K = (K_RISE, K_RISE, K_USUAL, K_USUAL, K_SHORT, K_SHORT, K_LONG, K_LONG, K_NOISY, K_SUDDEN, K_SURPRISE, 15.0)
    M = (M_RISE, M_FALL, M_USUAL, M_USUAL, M_SHORT, M_SHORT, M_LONG, M_LONG, M_NOISY, M_SUDDEN, M_SURPRISE, 2.0)
    # Faster rows have more chances to pass a bar by luck.
    haste = math.log(rows_in(memory, 5 * MINUTE, 1 / 12, 3e5))
    noise_factor, peak_factor = 1 + 0.04 * max(haste, 0.0), 1 + PACE_SLOPE * min(haste, 0.0)
    for view in range(VIEWS):
        peak = FIRST_SHARE * memory.peaks[view, 1] + (1 - FIRST_SHARE) * memory.peaks[view, 2]
        bars[view] = max(noise_factor * K[view] * math.sqrt(memory.squares[view]), peak_factor * M[view] * peak)


def look(
    memory: Memory, views: Array, value: float, cleaned: float, usual: float, centre: float, scale: float, tail: float
) -> None:
    """Fills in the views of a row. Averages take it `cleaned`, so that a lone glitch does not linger in them."""
    short, long, noise = _spans(memory)
    averages, size = memory.averages, abs(cleaned - centre)
    averages[0] += (cleaned - usual - averages[0]) / short
    averages[1] += (cleaned - usual - averages[1]) / long
    averages[2] += (size - averages[2]) * rate_of(memory, noise)
    averages[3] += (size - averages[3]) * rate_of(memory, rows_in(memory, 7 * DAY, 50.0, 1e6))
    averages[4] += (-math.log(max(tail, 1e-4)) - 1 - averages[4]) / rows_in(memory, HOUR, 4.0, 12.0)
    memory.repeats = memory.repeats + 1 if value == memory.previous else 0
    views[RISE], views[FALL] = value - centre, centre - value
    views[ABOVE], views[BELOW] = value - usual, usual - value
    views[SHORT_ABOVE], views[SHORT_BELOW] = averages[0], -averages[0]
    views[LONG_ABOVE], views[LONG_BELOW] = averages[1], -averages[1]
    views[NOISY] = averages[2] - averages[3]
    views[SUDDEN] = min(
        abs(value - centre)
        / max(
            SUDDEN_FAST * scale + (1 - SUDDEN_FAST) * (0.85 * memory.scales[1] + 0.15 * memory.scales[2]),
            rounding_of(centre),
        ),
        1e4,
    )
    views[SURPRISE] = averages[4]
    views[STUCK] = memory.repeats


def alarm_of(memory: Memory, views: Array, bars: Array, value: float, doubt: float) -> tuple[float, int]:
    """How alarming a row is, where 1 opens an incident, and the view that says most. `doubt` is what a gap adds."""
    short, long, noise = _spans(memory)
    # A count that moves by 1 has not done much, however seldom it moves.
    step = STEPS * memory.step if memory.steps >= 3 else 0.0
    rounding = 1000 * rounding_of(value)
    spans = (1.0, 1.0, 1.0, 1.0, short, short, long, long, noise)
    moved = max(views[RISE], views[FALL]) > 2 * step + rounding + 5 * doubt
    total, highest, strongest = 0.0, 0.0, 0
    for view in range(VIEWS):
        if views[view] <= 0 or (view in (SUDDEN, SURPRISE) and not moved):
            continue
        if view <= NOISY:
            bar = (
                max(bars[view], 5.5 * math.sqrt(memory.squares[view]) + step / spans[view])
                + rounding
                + 5 * doubt / spans[view]
            )
        else:
            bar = bars[view] + (10.0 if view == STUCK else 1e-9)
        ratio = min(views[view] / bar, 1e6)
        total += (ratio * ratio) * (ratio * ratio)
        if ratio > highest:
            highest, strongest = ratio, view
    return math.sqrt(math.sqrt(total)) / (THRESHOLD * (1 + YOUTH / memory.rows)), strongest


def learn_views(memory: Memory, views: Array, bars: Array, value: float) -> None:
    step = abs(value - memory.previous)
    if step > 0 and abs(step - memory.step) <= 1e-3 * step:
        memory.steps += 1
    elif step > 0 and (step < memory.step or memory.step == 0):
        memory.step, memory.steps = step, 1
    rate = rate_of(memory, rows_in(memory, SQUARE_DAYS * DAY, 200.0, 1e6))
    for view in range(VIEWS):
        limit = SQUARE_CLIP * max(bars[view], memory.peaks[view, 2])
        if memory.rows < 32:
            limit = max(limit, 5 * memory.scales[2] if view <= NOISY else 5.0)
        size = min(abs(views[view]), limit)
        memory.squares[view] += rate * (size * size - memory.squares[view])
        memory.peaks[view, 0] = max(memory.peaks[view, 0], views[view])
    memory.block_rows += 1
    if memory.block_rows >= min(rows_in(memory, BLOCK_HOURS * HOUR, 4.0, 240.0), memory.rows / 8):
        _end_block(memory, bars)


def _end_block(memory: Memory, bars: Array) -> None:
    """Each view's highest value of the last hours competes for its two peaks, so that one event fills only one."""
    half_life = rows_in(memory, clip(PEAK_ROWS * memory.interval, 3.5 * DAY, PEAK_DAYS * DAY), 100.0, 1e9)
    fade = math.exp(-math.log(2) * memory.block_rows / half_life)
    memory.block_rows = 0
    for view in range(VIEWS):
        peak, first = memory.peaks[view, 0], memory.peaks[view, 1] * fade
        # What is far beyond the bar counts only if it happens again within 255 blocks.
        is_far = peak > FAR * bars[view]
        if is_far and not memory.far[view]:
            peak = 0.0
        elif bars[view] > 0:
            peak = min(peak, PEAK_CLIP * bars[view])
        memory.far[view] = 255 if is_far else max(int(memory.far[view]) - 1, 0)
        memory.peaks[view, 0], memory.peaks[view, 1] = 0.0, max(peak, first)
        memory.peaks[view, 2] = max(min(peak, first), memory.peaks[view, 2] * fade)
