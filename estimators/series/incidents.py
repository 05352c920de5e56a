"""The life of an incident: it opens on an alarming row, gets its type as it unfolds, and ends when all is quiet."""

from estimators.numeric import Array
from estimators.series.detection import ABOVE, BELOW, LONG_BELOW, NOISY, SHORT_ABOVE, STUCK
from estimators.series.memory import INCIDENTS, Memory
from estimators.series.pace import DAY, HOUR, WEEK, rows_in
from estimators.series.shifts import BEGAN, ROWS, SUM, adopt_run, longest_run, rows_of_a_shift, spread_of

TYPES = ("spike", "dip", "shift", "noise", "stuck")
SPIKE, DIP, SHIFT, NOISE, FROZEN = range(len(TYPES))
START, END, TYPE, READING, EXPECTED, LEAST, MOST = range(7)
"""The columns of `Memory.incidents`."""
LEARNING_ROWS = 48
STAYS_OPEN = 0.85
MERGE_HOURS = 4.0
MERGE_MOST = 80.0
RETURN_DAYS = 2.0
_GLITCH = 100


def is_unfolding(memory: Memory) -> bool:
    """Whether rows are in the run of an open incident, and so must not be learnt as usual."""
    run = memory.runs[longest_run(memory)]
    return bool(memory.is_open and run[ROWS] > 0 and run[SUM] > 2 * spread_of(memory) * run[ROWS])


def follow_incident(memory: Memory, row: Array, views: Array, alarm: float, view: int, wall_offset: float) -> bool:
    """Whether a row opens an incident. `row` is what the incident would then be, but for its type."""
    if memory.rows <= LEARNING_ROWS or _is_returning(memory, row, views, wall_offset):
        return False
    latest = memory.incidents[(memory.opened - 1) % INCIDENTS]
    merges = memory.is_open or memory.quiet_rows < memory.merging_rows
    if alarm > 1 and not merges:
        _open(memory, row, views, alarm, view)
        return True
    is_frozen = latest[TYPE] == FROZEN and 0 < memory.repeats < rows_in(memory, WEEK, 100.0, 1e9)
    if alarm > 1 or (merges and alarm > STAYS_OPEN) or (memory.is_open and (is_frozen or is_unfolding(memory))):
        memory.is_open = 1 if alarm > 1 else memory.is_open
        memory.quiet_rows = 0
        if memory.is_open:
            _go_on(memory, latest, row, views)
    else:
        if memory.is_open and memory.quiet_rows == 0:
            latest[END] = max(row[START], latest[START])
        memory.quiet_rows += 1
    side = longest_run(memory)
    if merges and memory.runs[side, ROWS] >= rows_of_a_shift(memory):
        _shift(memory, latest, row, side, wall_offset)
    if memory.quiet_rows >= rows_in(memory, HOUR / 2, 3.0, 12.0):
        memory.is_open = 0
    return False


def _open(memory: Memory, row: Array, views: Array, alarm: float, view: int) -> None:
    incident = memory.incidents[memory.opened % INCIDENTS]
    for column in range(len(incident)):
        incident[column] = row[column]
    side = 0 if row[READING] > row[EXPECTED] else 1
    if view == STUCK:
        incident[START] -= memory.repeats * memory.interval
    elif SHORT_ABOVE <= view <= LONG_BELOW or view in (ABOVE, BELOW):
        side = view % 2
        if memory.runs[side, ROWS] > 0:
            incident[START] = min(memory.runs[side, BEGAN], row[START])
    incident[TYPE] = FROZEN if view == STUCK else NOISE if view == NOISY else side
    memory.opened += 1
    memory.is_open, memory.quiet_rows, memory.shift = 1, 0, 0.0
    memory.sides[0] = memory.sides[1] = 0
    # What follows a wild reading is its own incident, or the wild one would hide it.
    memory.merging_rows = 0 if alarm > _GLITCH else int(rows_in(memory, MERGE_HOURS * HOUR, 3.0, MERGE_MOST))


def _go_on(memory: Memory, incident: Array, row: Array, views: Array) -> None:
    """A spike or dip tells of its worst row, and is noise once it has gone far both ways."""
    memory.merging_rows = int(rows_in(memory, MERGE_HOURS * HOUR, 3.0, MERGE_MOST))
    if abs(views[ABOVE]) > 3 * spread_of(memory):
        side = 0 if views[ABOVE] > 0 else 1
        memory.sides[side] = min(int(memory.sides[side]) + 1, 255)
    if incident[TYPE] > DIP:
        return
    if min(memory.sides[0], memory.sides[1]) >= max(3, int(max(memory.sides[0], memory.sides[1])) // 3):
        incident[TYPE] = NOISE
    elif abs(row[READING] - row[EXPECTED]) > abs(incident[READING] - incident[EXPECTED]):
        incident[TYPE] = SPIKE if row[READING] > row[EXPECTED] else DIP
        for column in range(READING, len(incident)):
            incident[column] = row[column]


def _shift(memory: Memory, incident: Array, row: Array, side: int, wall_offset: float) -> None:
    began = memory.runs[side, BEGAN]
    amount = adopt_run(memory, side, wall_offset)
    if incident[TYPE] != SHIFT and incident[TYPE] != FROZEN:
        incident[START], incident[TYPE] = began, SHIFT
        incident[READING] = row[EXPECTED] + amount
        for column in range(EXPECTED, len(incident)):
            incident[column] = row[column]
    incident[END] = max(row[START], incident[START])
    memory.shift += amount


def _is_returning(memory: Memory, row: Array, views: Array, wall_offset: float) -> bool:
    """Whether the series is back where it was before a recent shift. That is the incident's end, not a new one."""
    if abs(memory.shift) <= 4 * spread_of(memory) or abs(views[ABOVE] + memory.shift) > abs(memory.shift) / 2:
        return False
    if memory.quiet_rows > rows_in(memory, RETURN_DAYS * DAY, 14.0, 1e9):
        return False
    side = 1 if memory.shift > 0 else 0
    if memory.runs[side, ROWS] >= 3:
        incident = memory.incidents[(memory.opened - 1) % INCIDENTS]
        incident[END] = max(memory.runs[side, BEGAN], incident[START])
        if incident[TYPE] == SHIFT:
            incident[TYPE] = SPIKE if memory.shift > 0 else DIP
        adopt_run(memory, side, wall_offset)
        memory.is_open, memory.quiet_rows, memory.shift = 0, 0, 0.0
        memory.merging_rows = int(rows_in(memory, MERGE_HOURS * HOUR, 3.0, MERGE_MOST))
    return True
