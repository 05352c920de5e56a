"""One row after another into a memory: predict it, judge it, then learn from it."""

import math

import numpy as np

from estimators.numeric import LARGEST, Array
from estimators.series.bins import add_to_bins
from estimators.series.calibration import (
    bounds_of,
    error_scale,
    judge_error,
    learn_bounds,
    learn_error,
    learn_scale,
)
from estimators.series.detection import FALL, RISE, alarm_of, learn_views, look, set_bars, spread_of
from estimators.series.extremes import learn_range, widen_range
from estimators.series.habits import is_habit
from estimators.series.incidents import describe, follow_incident, is_noisier, is_unfolding
from estimators.series.memory import INCIDENT_COLUMNS, LOWER, RECENT, TIME, UPPER, VALUE, VIEWS, Memory
from estimators.series.outlook import note_outlook
from estimators.series.pace import WEEK, advance_clock, clip, rows_in, rows_skipped
from estimators.series.repeats import learn_repeats
from estimators.series.seasons import (
    advance_baselines,
    learn_seasons,
    look_up_seasons,
    move_baselines,
    usual_value,
    weigh_models,
)
from estimators.series.shifts import follow_runs
from estimators.series.smoothers import blend, learn_levels, move_levels, restore_levels
from estimators.series.start import FIRST_ROWS, begin

SCORES = 5
TAIL, LOG_DENSITY, SCORE_LOWER, SCORE_UPPER, OPENS = range(SCORES)
"""The columns of `scores`."""
_OUTLIER_SCALES = 14.0
_OUTLIER_PEAKS = 1.8
_OUTLIERS_IN_A_JUMP = 3
_LONGEST_LATE_RUN = 1000


def update(
    memory: Memory, seasons: Array, strictness: float, times: Array, offsets: Array, values: Array, scores: Array
) -> None:
    """Adds rows, and fills in their `scores`. A time plus its offset is on the wall clock."""
    models = len(seasons) + 1
    effects, known, weights = np.zeros(models), np.zeros(models), np.zeros(models)
    room = effects, known, weights, np.zeros(VIEWS), np.zeros(VIEWS), np.zeros(INCIDENT_COLUMNS)
    for row in range(len(values)):
        time, value, score = times[row], values[row], scores[row]
        score[TAIL] = score[LOG_DENSITY] = score[SCORE_LOWER] = score[SCORE_UPPER] = math.nan
        score[OPENS] = 0
        is_newest = memory.rows == 0 or time >= memory.clock
        if memory.rows >= FIRST_ROWS:
            _step(memory, seasons, strictness, time, offsets[row], value, score, room)
        kept = memory.recent[memory.kept % RECENT]
        kept[TIME], kept[VALUE], kept[LOWER], kept[UPPER] = time, value, score[SCORE_LOWER], score[SCORE_UPPER]
        memory.kept += 1
        if memory.rows < FIRST_ROWS:
            begin(memory, time)
        if is_newest:
            memory.last_tail, memory.wall_offset = score[TAIL], offsets[row]
    if memory.rows >= FIRST_ROWS:
        note_outlook(memory, seasons, memory.clock + memory.wall_offset, effects, known, weights)


def _step(
    memory: Memory,
    seasons: Array,
    strictness: float,
    time: float,
    offset: float,
    value: float,
    score: Array,
    room: tuple[Array, ...],
) -> None:
    effects, known, weights, views, bars, incident = room
    wall, seconds = time + offset, time - memory.clock
    # A late row is scored, but says little of the present. Only when no others come are such rows the present.
    is_late = seconds < -3 * memory.interval
    memory.late_run = memory.late_run + 1 if is_late else 0
    if not is_late or memory.late_run > _LONGEST_LATE_RUN:
        is_late, seconds = False, max(seconds, 0.0)

    look_up_seasons(memory, seasons, wall, effects, known)
    centre, _, widening = blend(memory, effects, known, seconds)
    scale = min(error_scale(memory, wall, centre) * widening, LARGEST)
    tail, density, lower, upper = judge_error(memory, (value - centre) / scale)
    floor, ceiling = bounds_of(memory)
    score[TAIL], score[LOG_DENSITY] = tail, density - math.log(scale)
    score[SCORE_LOWER] = clip(centre + scale * lower, floor, ceiling)
    score[SCORE_UPPER] = clip(centre + scale * upper, floor, ceiling)
    if is_late:
        return
    memory.rows += 1

    advance_baselines(memory, seconds)
    weigh_models(memory, known, weights)
    usual = usual_value(memory, effects, weights)
    if rows_skipped(memory, seconds) > 12:
        memory.baseline_doubt = _hypot(1.25 * scale * math.sqrt(1 - 1 / (widening * widening)), centre - usual)
    if memory.baseline_doubt > 0.1 * spread_of(memory):
        usual += _settle(memory, value - usual)
        widen_range(memory, usual)
    elif memory.shift and memory.quiet_rows < rows_in(memory, WEEK, 50.0, 1e9):
        # A shift that goes on as a trend has been told already.
        widen_range(memory, usual + math.copysign(4 * math.sqrt(memory.squares[RISE]), memory.shift))

    limit = max(
        _OUTLIER_SCALES * max(scale, memory.scales[2]),
        _OUTLIER_PEAKS * max(memory.peaks[RISE, 2], memory.peaks[FALL, 2]),
    )
    farthest = max(abs(value - usual), abs(value - centre))
    habitual = farthest > 3 * spread_of(memory) and is_habit(memory, seasons, time, farthest)
    limit = max(limit, 4 * farthest) if habitual else limit
    # An incident that ends as suddenly as it began is no new surprise, and must not widen the intervals again.
    is_back = memory.is_open and 5 * max(abs(value - usual), spread_of(memory)) < abs(value - centre)
    if is_back:
        restore_levels(memory, effects, usual)
    cleaned, size = _clean(memory, value, usual if is_back else centre, scale, limit)

    set_bars(memory, bars, is_noisier(memory))
    look(memory, views, value, value - centre, value - usual, value - cleaned, tail, widening)
    alarm, view = alarm_of(memory, views, bars, value)
    follow_runs(memory, time, value, usual, effects)
    describe(memory, incident, time, value, usual, centre, score[SCORE_LOWER], score[SCORE_UPPER], view)
    if follow_incident(memory, incident, views, 0.0 if habitual else alarm / strictness, view, offset):
        score[OPENS] = 1

    rests = is_unfolding(memory)
    learn_views(memory, views, bars, value, rests)
    learn_repeats(memory, time, value)
    learn_levels(memory, effects, known, seconds, cleaned, limit)
    learn_seasons(memory, seasons, effects, known, wall, cleaned, limit, rests)
    learn_error(memory, (value - centre) / scale)
    learn_scale(memory, wall, size / widening)
    learn_bounds(memory, value)
    advance_clock(memory, time)
    # Several wild readings in a row pass for a jump, but are no past to go by unless they become a shift.
    if not (memory.has_jumped and memory.is_open and abs(cleaned - usual) > 2 * limit):
        memory.has_jumped = 0
        learn_range(memory, cleaned)
        add_to_bins(memory, seasons, wall, cleaned, usual)
    memory.previous = value


def _hypot(first: float, second: float) -> float:
    """Python's own rounds otherwise than the compiled one."""
    return min(math.sqrt(first * first + second * second), LARGEST)


def _settle(memory: Memory, gap: float) -> float:
    """After a long silence the usual value is in doubt, and the first rows move it as in a Kalman filter: by this."""
    doubt, spread = memory.baseline_doubt, spread_of(memory)
    total = _hypot(doubt, spread)
    amount = (doubt / total) * (doubt / total) * clip(gap, -4 * total, 4 * total)
    memory.baseline_doubt = doubt * (spread / total)
    move_baselines(memory, amount)
    return float(amount)


def _clean(memory: Memory, value: float, centre: float, scale: float, limit: float) -> tuple[float, float]:
    """The value and the size of error to learn from. An outlier is held back, until enough follow to make a jump."""
    size = abs(value - centre)
    if size <= limit:
        memory.outliers = 0
        return value, size
    # Outliers that also differ from each other show that the noise has grown.
    size = max(limit, min(size, abs(value - memory.previous))) if memory.outliers else limit
    side = 1 if value > centre else -1
    memory.outliers = memory.outliers + side if memory.outliers * side > 0 else side
    if abs(memory.outliers) < _OUTLIERS_IN_A_JUMP:
        return centre + side * min(limit, 3 * scale), size
    move_levels(memory, value - centre)
    memory.outliers, memory.has_jumped = 0, 1
    return value, size
