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
from estimators.series.detection import FALL, RISE, alarm_of, learn_views, look, set_bars
from estimators.series.incidents import EXPECTED, LEAST, MOST, READING, START, follow_incident, is_unfolding
from estimators.series.memory import LOWER, RECENT, TIME, UPPER, VALUE, VIEWS, Memory
from estimators.series.outlook import note_outlook
from estimators.series.pace import advance_clock, clip, rows_skipped
from estimators.series.seasons import learn_seasons, look_up_seasons, move_baselines, usual_value, weigh_models
from estimators.series.shifts import follow_runs, spread_of
from estimators.series.smoothers import blend, learn_levels, move_levels

FIRST_ROWS = 5
"""Are only kept, and then start everything from their median, so that a wild first reading does no harm."""
SCORES = 5
TAIL, LOG_DENSITY, SCORE_LOWER, SCORE_UPPER, OPENS = range(SCORES)
"""The columns of `scores`."""
OUTLIER_SCALES = 10.0
OUTLIER_PEAKS = 2.0
_OUTLIERS_IN_A_JUMP = 3
_LONGEST_LATE_RUN = 1000


def update(
    memory: Memory, seasons: Array, strictness: float, times: Array, offsets: Array, values: Array, scores: Array
) -> None:
    """Adds rows, and fills in their `scores`. A time plus its offset is on the wall clock."""
    models = len(seasons) + 1
    effects, known, weights = np.zeros(models), np.zeros(models), np.zeros(models)
    views, bars, incident = np.zeros(VIEWS), np.zeros(VIEWS), np.zeros(7)
    for row in range(len(values)):
        time, value, score = times[row], values[row], scores[row]
        score[TAIL] = score[LOG_DENSITY] = score[SCORE_LOWER] = score[SCORE_UPPER] = math.nan
        score[OPENS] = 0
        is_newest = memory.rows == 0 or time >= memory.clock
        if memory.rows >= FIRST_ROWS:
            _step(
                memory,
                seasons,
                strictness,
                time,
                offsets[row],
                value,
                score,
                effects,
                known,
                weights,
                views,
                bars,
                incident,
            )
        kept = memory.recent[memory.kept % RECENT]
        kept[TIME], kept[VALUE], kept[LOWER], kept[UPPER] = time, value, score[SCORE_LOWER], score[SCORE_UPPER]
        memory.kept += 1
        if memory.rows < FIRST_ROWS:
            _begin(memory, time)
        if is_newest:
            memory.last_tail, memory.wall_offset = score[TAIL], offsets[row]
    if memory.rows >= FIRST_ROWS:
        note_outlook(memory, seasons, memory.clock + memory.wall_offset, effects, known, weights)


def _median_gap(memory: Memory, centre: float, signed: bool) -> float:
    """Of the first rows from a centre. Sorting would take longer to compile than all the rest."""
    found = math.inf
    for row in range(FIRST_ROWS):
        gap, below = memory.recent[row, VALUE] - centre, 0
        for other in range(FIRST_ROWS):
            rival = memory.recent[other, VALUE] - centre
            below += 1 if (rival <= gap if signed else abs(rival) <= abs(gap)) else 0
        if below > FIRST_ROWS // 2:
            found = min(found, gap if signed else abs(gap))
    return found


def _begin(memory: Memory, time: float) -> None:
    if memory.rows == 0:
        memory.clock = time
    advance_clock(memory, time)
    memory.rows += 1
    if memory.rows < FIRST_ROWS:
        return
    median = _median_gap(memory, 0.0, True)
    move_levels(memory, median)
    move_baselines(memory, median)
    memory.previous = memory.lowest = memory.highest = median
    memory.scales[0] = memory.scales[1] = memory.scales[2] = 2 * _median_gap(memory, median, False)
    for smoother in range(len(memory.losses[0])):
        memory.losses[0, smoother] = memory.scales[0]
    memory.known[0] = 1


def _step(
    memory: Memory,
    seasons: Array,
    strictness: float,
    time: float,
    offset: float,
    value: float,
    score: Array,
    effects: Array,
    known: Array,
    weights: Array,
    views: Array,
    bars: Array,
    incident: Array,
) -> None:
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

    doubt = 1.25 * scale * math.sqrt(1 - 1 / (widening * widening))
    if rows_skipped(memory, seconds) > 12:
        _cross_gap(memory, effects, known, value, centre, doubt)
    limit = max(
        OUTLIER_SCALES * max(scale, memory.scales[2]), OUTLIER_PEAKS * max(memory.peaks[RISE, 2], memory.peaks[FALL, 2])
    )
    cleaned, size = _clean(memory, value, centre, scale, limit)

    weigh_models(memory, known, weights)
    usual = usual_value(memory, effects, weights)
    set_bars(memory, bars)
    look(memory, views, value, cleaned, usual, centre, scale, tail)
    alarm, view = alarm_of(memory, views, bars, value, doubt)
    follow_runs(memory, time, value - usual)
    _describe(memory, incident, time, value, usual, centre, score)
    if follow_incident(memory, incident, views, alarm / strictness, view, offset):
        score[OPENS] = 1

    learn_views(memory, views, bars, value)
    learn_levels(memory, effects, known, seconds, cleaned, limit)
    if not is_unfolding(memory):
        learn_seasons(memory, seasons, effects, known, wall, cleaned, limit)
    learn_error(memory, (value - centre) / scale)
    learn_scale(memory, wall, size / widening)
    learn_bounds(memory, value)
    advance_clock(memory, time)
    add_to_bins(memory, seasons, wall, cleaned, usual)
    memory.previous = value


def _cross_gap(memory: Memory, effects: Array, known: Array, value: float, centre: float, doubt: float) -> None:
    """Carries the usual value over a long gap: by the trend, and by as much of the error as the gap explains."""
    spread = spread_of(memory)
    share = doubt * doubt / (doubt * doubt + spread * spread) if doubt > 0 else 0.0
    trend = centre - blend(memory, effects, known, 0.0)[0]
    move_baselines(memory, trend + share * clip(value - centre, -4 * doubt, 4 * doubt))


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
    memory.outliers = 0
    return value, size


def _describe(
    memory: Memory, incident: Array, time: float, value: float, usual: float, centre: float, score: Array
) -> None:
    """Fills in the incident that a row would be. It was expected at the prediction or the usual value: the farther."""
    incident[START], incident[READING] = time, value
    if abs(value - centre) > 1.5 * abs(value - usual):
        incident[EXPECTED], incident[LEAST], incident[MOST] = centre, score[SCORE_LOWER], score[SCORE_UPPER]
        return
    floor, ceiling = bounds_of(memory)
    reach = 1.96 * spread_of(memory)
    incident[EXPECTED] = usual
    incident[LEAST], incident[MOST] = clip(usual - reach, floor, ceiling), clip(usual + reach, floor, ceiling)
