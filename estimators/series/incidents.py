"""The life of an incident: it opens on an alarming row, gets its type as it unfolds, and ends when all is quiet."""

import math

from estimators.numeric import Array
from estimators.series.calibration import bounds_of
from estimators.series.detection import ABOVE, LONG_BELOW, NOISY, OUT_OF_RANGE, RISE, STUCK, clear_averages, spread_of
from estimators.series.memory import INCIDENTS, Memory
from estimators.series.pace import DAY, HOUR, clip, rows_in
from estimators.series.seasons import tilt_baselines
from estimators.series.shifts import BEGAN, ROWS, SUM, adopt_run, is_shift, longest_run

TYPES = ("spike", "dip", "shift", "noise", "stuck")
SPIKE, DIP, SHIFT, NOISE, FROZEN = range(len(TYPES))
START, END, TYPE, READING, EXPECTED, LEAST, MOST = range(7)
"""The columns of `Memory.incidents`."""
LEARNING_ROWS = 48
_STAYS_OPEN = 0.75
_MERGE_HOURS = 4.5
_MERGE_MOST = 80.0
_RETURN_DAYS = 2.0
_GLITCH = 100


def is_unfolding(memory: Memory) -> bool:
    """Whether rows are in the run of an open incident, and so must not be learnt as usual."""
    run = memory.runs[longest_run(memory)]
    return bool(memory.is_open and run[ROWS] > 0 and run[SUM] > spread_of(memory) * (2 * run[ROWS] + 1))


def is_noisier(memory: Memory) -> bool:
    """Whether the latest incident was noise."""
    return bool(memory.incidents[(memory.opened - 1) % INCIDENTS, TYPE] == NOISE)


def follow_incident(memory: Memory, row: Array, views: Array, alarm: float, view: int, wall_offset: float) -> bool:
    """Whether a row opens an incident. `row` is what the incident would then be, but for its type."""
    if memory.rows <= LEARNING_ROWS or _is_returning(memory, row, views, wall_offset):
        return False
    latest = memory.incidents[(memory.opened - 1) % INCIDENTS]
    merges = memory.is_open or memory.quiet_rows < memory.merging_rows or _is_creeping_on(memory, views)
    if alarm > 1 and not merges:
        _open(memory, row, views, alarm, view)
        return True
    if alarm > 1 and view == STUCK and latest[TYPE] != FROZEN:
        memory.repeats_excused = 1  # The incident at hand has told of it.
    is_loud = alarm > (_STAYS_OPEN if memory.is_open else 1.0) and _is_odd(memory, latest, views, view)
    if is_loud or is_unfolding(memory):
        memory.is_open, memory.quiet_rows = 1, 0
        if is_loud:
            _go_on(memory, latest, row, views)
    else:
        if memory.is_open and memory.quiet_rows == 0:
            latest[END] = max(row[START], latest[START])
        memory.quiet_rows += 1
        if merges and alarm > _STAYS_OPEN:
            memory.merging_rows = memory.quiet_rows + (_merging_rows(memory) if memory.merging_rows else 0)
    side = longest_run(memory)
    if merges and is_shift(memory, side):
        _shift(memory, latest, row[START], row[READING] - views[ABOVE], side, wall_offset)
    if memory.quiet_rows >= rows_in(memory, HOUR / 2, 3.0, 12.0):
        if memory.is_open and alarm > 2:
            clear_averages(memory)
        memory.is_open = 0
    return False


def _is_creeping_on(memory: Memory, views: Array) -> bool:
    """Whether the level goes on the way that it shifted within the last day, with no leap: a trend has begun."""
    is_smooth = abs(views[RISE]) < 3.5 * math.sqrt(memory.squares[RISE])
    is_recent = memory.quiet_rows < rows_in(memory, DAY, 1.0, 1e9)
    return bool(is_smooth and is_recent and memory.shift * views[ABOVE] > 0)


def _is_odd(memory: Memory, incident: Array, views: Array, view: int) -> bool:
    """Whether a row is itself part of an incident: averages stay high for a while after rows are back to normal."""
    if view >= OUT_OF_RANGE:
        return bool(view == OUT_OF_RANGE or incident[TYPE] == FROZEN)
    return bool(abs(views[ABOVE]) > 3 * spread_of(memory) or abs(views[RISE]) > 3.5 * math.sqrt(memory.squares[RISE]))


def _merging_rows(memory: Memory) -> int:
    """A flare within so many rows of an incident's end belongs to it."""
    return int(rows_in(memory, _MERGE_HOURS * HOUR, 3.0, _MERGE_MOST))


def _open(memory: Memory, row: Array, views: Array, alarm: float, view: int) -> None:
    incident = memory.incidents[memory.opened % INCIDENTS]
    for column in range(len(incident)):
        incident[column] = row[column]
    side = 0 if row[READING] > row[EXPECTED] else 1
    if view == STUCK:
        incident[START] = min(memory.changed_at, row[START])
    elif ABOVE <= view <= LONG_BELOW:
        side = view % 2
        if memory.runs[side, ROWS] > 0:
            incident[START] = min(memory.runs[side, BEGAN], row[START])
    incident[TYPE] = FROZEN if view == STUCK else NOISE if view == NOISY else side
    memory.opened += 1
    memory.is_open, memory.quiet_rows, memory.shift = 1, 0, 0.0
    memory.sides[0] = memory.sides[1] = 0
    # What follows a wild reading is its own incident, or the wild one would hide it.
    memory.merging_rows = 0 if alarm > _GLITCH else _merging_rows(memory)


def _go_on(memory: Memory, incident: Array, row: Array, views: Array) -> None:
    """A spike or dip tells of its worst row, and is noise once it has gone far both ways."""
    memory.merging_rows = _merging_rows(memory)
    if abs(views[ABOVE]) > 3 * spread_of(memory):
        side = 0 if views[ABOVE] > 0 else 1
        memory.sides[side] = min(int(memory.sides[side]) + 1, 255)
    if incident[TYPE] > DIP:
        return
    if min(memory.sides[0], memory.sides[1]) >= max(3, int(max(memory.sides[0], memory.sides[1])) // 3):
        incident[TYPE] = NOISE
    elif abs(views[ABOVE]) > 1.01 * abs(incident[READING] - incident[EXPECTED]):
        incident[TYPE] = SPIKE if row[READING] > row[EXPECTED] else DIP
        for column in range(READING, len(incident)):
            incident[column] = row[column]


def _shift(memory: Memory, incident: Array, time: float, usual: float, side: int, wall_offset: float) -> None:
    began = memory.runs[side, BEGAN]
    amount = adopt_run(memory, side, wall_offset)
    is_onward = amount * memory.shift > 2 * amount * amount and abs(amount) > 0.5 * spread_of(memory)
    if is_onward and time - incident[START] > DAY and time > began and memory.repeats < 3:
        # Shift upon shift for over a day is a new trend.
        tilt_baselines(memory, amount / max(time - began, memory.interval) / 2)
    is_slight = abs(amount) < min(3 * spread_of(memory), abs(incident[READING] - incident[EXPECTED]) / 3)
    if is_slight and began > incident[START]:
        return  # What is left over from a spike or a dip is followed, but does not rewrite it.
    if incident[TYPE] != SHIFT and incident[TYPE] != FROZEN:
        incident[START], incident[TYPE] = began, SHIFT
        incident[READING], incident[EXPECTED] = usual + amount, usual
        incident[LEAST], incident[MOST] = usual - 1.96 * spread_of(memory), usual + 1.96 * spread_of(memory)
    incident[END] = max(time, incident[START])
    memory.shift += amount


def _is_returning(memory: Memory, row: Array, views: Array, wall_offset: float) -> bool:
    """Whether the series is back where it was before a recent shift. That is the incident's end, not a new one."""
    if abs(memory.shift) <= 5 * spread_of(memory) or abs(views[ABOVE] + memory.shift) > abs(memory.shift) / 2:
        return False
    if memory.quiet_rows > rows_in(memory, _RETURN_DAYS * DAY, 14.0, 1e9):
        return False
    side = 1 if memory.shift > 0 else 0
    if memory.runs[side, ROWS] >= 3 and memory.runs[side, SUM] > 0.75 * abs(memory.shift) * memory.runs[side, ROWS]:
        incident = memory.incidents[(memory.opened - 1) % INCIDENTS]
        incident[END] = max(memory.runs[side, BEGAN], incident[START])
        if incident[TYPE] == SHIFT:
            incident[TYPE] = SPIKE if memory.shift > 0 else DIP
        adopt_run(memory, side, wall_offset)
        memory.is_open, memory.quiet_rows, memory.shift = 0, 0, 0.0
        memory.merging_rows = _merging_rows(memory)
    return True


def describe(
    memory: Memory,
    incident: Array,
    time: float,
    value: float,
    usual: float,
    centre: float,
    lower: float,
    upper: float,
    view: int,
) -> None:
    """Fills in the incident that a row would be. It was expected at the prediction or the usual value: the farther."""
    incident[START], incident[READING] = time, value
    if view != OUT_OF_RANGE and abs(value - centre) > 1.5 * abs(value - usual):
        incident[EXPECTED], incident[LEAST], incident[MOST] = centre, lower, upper
        return
    floor, ceiling = bounds_of(memory)
    reach = 1.96 * spread_of(memory)
    if view == OUT_OF_RANGE:
        usual, reach = memory.mean, 1.96 * math.sqrt(memory.variance)
    incident[EXPECTED] = usual
    incident[LEAST], incident[MOST] = clip(usual - reach, floor, ceiling), clip(usual + reach, floor, ceiling)
