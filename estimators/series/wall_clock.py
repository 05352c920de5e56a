"""A time zone's offsets from UTC, for many times at once."""

from bisect import bisect_left
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from estimators.numeric import Array
from estimators.series.pace import DAY, clip

_EARLIEST, _LATEST = 0.0, 3e10
"""Beyond these, some systems have no dates."""


def _offset(zone: str, time: float) -> float:
    offset = datetime.fromtimestamp(clip(time, _EARLIEST, _LATEST), ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


@lru_cache(maxsize=4096)
def _day(zone: str, day: float) -> tuple[float, float, float]:
    """The offset as a UTC day begins, the time when the clocks change if they do, and the offset after that."""
    start = day * DAY
    before, after = _offset(zone, start), _offset(zone, start + DAY)
    if before == after:
        return before, start, after
    return before, start + bisect_left(range(int(DAY)), True, key=lambda at: _offset(zone, start + at) == after), after


def offsets_at(zone: str, times: Array) -> Array:
    """The seconds to add to Unix times for the zone's wall clock."""
    if zone == "UTC":
        return np.zeros(len(times))
    days = times // DAY
    if (days == days[0]).all():
        before, change, after = _day(zone, float(days[0]))
        return np.where(times < change, before, after)
    distinct, places = np.unique(days, return_inverse=True)
    table = np.array([_day(zone, day) for day in distinct.tolist()])[places]
    return np.where(times < table[:, 1], table[:, 0], table[:, 2])
