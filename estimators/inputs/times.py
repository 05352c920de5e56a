"""The times that rows are counted at. Neither a blank nor a fast clock may move an estimator's clock."""

import numpy as np

from estimators.errors import BadRow
from estimators.inputs.fields import TIME
from estimators.numeric import Array

MAX_SECONDS_FAST = 300.0
"""A time further ahead is no clock's error. The service refuses it, and the library takes it as meant."""


def read_time(cell: object, now: float) -> float:
    """A time as it was sent, with `now` for a blank."""
    time = TIME.read(cell)
    if time is not None and not -62_135_596_800 <= time < 253_402_300_800:
        raise BadRow("time", f"{time:g} is not in Unix seconds between the years 1 and 9999")
    return now if time is None else time


def without_blanks(times: Array, now: float) -> Array:
    """The times, with each blank (which reads as `now`) given that of the dated row before it, or of the first."""
    dated = np.flatnonzero(times != now)
    if len(dated) in (0, len(times)):
        return times
    return times[dated[np.maximum(dated.searchsorted(np.arange(len(times)), "right") - 1, 0)]]


def held_back(times: Array, now: float, slack: float) -> Array:
    """The times, with `now` for those that a fast clock has put more than `slack` seconds ahead."""
    return times if times.max() > now + MAX_SECONDS_FAST else np.where(times > now + slack, now, times)
