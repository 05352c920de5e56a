"""What opened two incidents at one time of day or week, such as a nightly backup, is expected the third time."""

from estimators.numeric import Array
from estimators.series.incidents import END, EXPECTED, READING, START
from estimators.series.memory import INCIDENTS, Memory

_CYCLES_REMEMBERED = 15
_SLACK = 1800.0


def is_habit(memory: Memory, seasons: Array, time: float, size: float) -> bool:
    """Whether a row so far from what was expected falls within two earlier incidents, as large, that began alike."""
    for season in range(len(seasons)):
        period = seasons[season, 0]
        slack, began = min(_SLACK, period / 48), -1.0
        if memory.interval > period / 12:
            continue
        for number in range(max(memory.opened - INCIDENTS, 0), memory.opened - memory.is_open):
            incident = memory.incidents[number % INCIDENTS]
            since, lasted = time - incident[START] + slack, incident[END] - incident[START]
            is_due = period <= since < _CYCLES_REMEMBERED * period and since % period < lasted + 2 * slack < period
            if is_due and size < 1.6 * abs(incident[READING] - incident[EXPECTED]):
                if began >= 0 and abs(since % period - began) < 2 * slack:
                    return True
                began = since % period
    return False
