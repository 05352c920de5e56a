"""The log of rows that follows an estimator's checkpoint in its head.

A row is a MessagePack array of its value, its extra, whether `dedupe=time` knows it, its time, and its number in the
log. The last two have fixed sizes, so the end of a log tells its length and its newest time.
Rows were checked on arrival, and their times never fall.
"""

import struct
from typing import Any, TypeAlias

import msgspec
import numpy as np

from estimators.errors import BadRow
from estimators.inputs.observations import Observations
from estimators.model import AnyState, Model
from estimators.state import Layout

LogRow: TypeAlias = tuple[Any, Any, bool, float]
"""A row without its number."""

_LAST_TIME = struct.Struct(">d")
_MODERATE = 1e30
"""Below this, `Model.headroom` vouches for a number."""

encode_row = msgspec.msgpack.Encoder().encode
_decode_rows = msgspec.msgpack.Decoder().decode


def length(log: bytes) -> int:
    return log[-1] if log else 0


def newest_time(log: bytes) -> float:
    """Of a log that is not empty, or of a head that ends in one."""
    time: float = _LAST_TIME.unpack(log[-9:-1])[0]
    return time


def loggable(model: Model, observations: Observations, count: int, by_time: bool, now: float) -> list[LogRow | None]:
    """Each of `count` rows as the log takes it, or None for one that the reader left out or that may yet be refused."""
    values, extras, times = _cells(observations.values), _cells(observations.extras), _cells(observations.times)
    size = len(values)
    is_plain = _is_moderate(observations.values) if model.kind.value.numeric else set(map(type, values)) == {str}
    if not size or not is_plain or (model.reader.extra is not None and not _is_moderate(observations.extras)):
        return [None] * count
    times = times if type(times) is list else [times] * size
    rows: list[Any] = list(zip(values, extras or [None] * size, [by_time] * size, times, strict=True))
    # The reader gives `now` for a blank, and keeps the times as sent where it has changed any.
    if observations.stamps is not None or (by_time and now in times):
        sent = times if observations.stamps is None else _cells(observations.stamps)
        rows = [row if row[3] == time != now else None for row, time in zip(rows, sent, strict=True)]
    if size == count:
        return rows
    return list(map(dict(zip(_cells(observations.positions), rows, strict=True)).get, range(count)))


def loggable_value(model: Model, layout: Layout, cell: Any, now: float) -> LogRow | None:
    """As `loggable`, for one unread cell: a number or a label."""
    try:
        row = model.reader.read_row(layout, cell, None, None)
    except BadRow:
        return None
    if type(row) is tuple and (type(row[1]) is str or (type(row[1]) is float and abs(row[1]) < _MODERATE)):
        return row[1], row[2], False, now
    return None


def _cells(column: Any) -> Any:
    """A column in Python's own types."""
    if type(column) is np.ndarray:
        return column.tolist()
    return np.array(column).tolist() if type(column) is list and column and type(column[0]) is np.ndarray else column


def _is_moderate(numbers: Any) -> bool:
    if type(numbers) is list and len(numbers) == 1 and type(numbers[0]) is float:
        return abs(numbers[0]) < _MODERATE
    # An extra may be None, which becomes NaN.
    return not (np.abs(np.asarray(numbers, float)) >= _MODERATE).any()


def read(model: Model, log: bytes) -> tuple[Observations, list[float]]:
    """The rows, and the times of those that `dedupe=time` knows."""
    count = log[-1]
    values, extras, by_time, sent, _ = map(list, zip(*_decode_rows(b"\xdc\0%c%b" % (count, log)), strict=True))
    known = sent if all(by_time) else [time for time, is_known in zip(sent, by_time, strict=True) if is_known]
    observations = Observations(range(count), values, None, None, np.array(sent))
    if model.kind.value.numeric:
        observations.values = np.array(values)
    if model.reader.extra is not None:
        observations.extras = extras if None in extras else np.array(extras)
    return observations, known


def replay(model: Model, state: AnyState, observations: Observations) -> AnyState:
    """Adds logged rows. They always go in together, so that every worker comes to the same state, to the last bit."""
    return model.absorb(state, state.layout, observations)
