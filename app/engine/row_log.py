"""The log of rows that follows an estimator's checkpoint in its head.

All rows of one log have one size: the value and any extra as little-endian floats, or a label in 32 bytes, then the
time, then whether `dedupe=time` knows the row. If the estimator has a source, each starts with the offset that follows
its own, or with 0. They were checked on arrival, and their times never fall.
"""

import struct
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from estimators.errors import BadRow
from estimators.inputs.observations import Observations
from estimators.inputs.rows import Rows
from estimators.model import AnyState, Model
from estimators.numeric import Array
from estimators.state import Layout

_LABEL_BYTES, _MARK_BYTES = 32, 8
_MODERATE = 1e30
"""Below this, `Model.headroom` vouches for a number."""
_REPLAY_EFFORT = 1000.0
_DISTINCT_SECONDS = 2e-6
_NO_ROWS = Rows([])
_LAST_TIME = struct.Struct("<dx")


class RowFormat:
    """How the estimators of one model and layout read rows, and log them."""

    def __init__(self, model: Model, layout: Layout, has_marks: bool = False) -> None:
        # An estimator that has no rows yet logs plain numbers or labels.
        self.model, self.layout = model, replace(layout, size=layout.size or 0)
        self.has_marks, self._no_mark = has_marks, bytes(_MARK_BYTES * has_marks)
        self._is_numeric, self._has_extra = model.kind.value.numeric, model.reader.extra is not None
        fields: list[Any] = [("value", "<f8", layout.size or ()) if self._is_numeric else ("value", f"S{_LABEL_BYTES}")]
        fields += [("extra", "<f8", layout.width or ())] * self._has_extra
        self.dtype = np.dtype([*[("mark", "<i8")] * has_marks, *fields, ("time", "<f8"), ("by_time", "?")])

    @property
    def longest_log(self) -> int:
        """How many rows can be replayed quickly. For a kind that is compiled in the background, that rises."""
        return int(_REPLAY_EFFORT / self.model.row_effort(self.layout, _NO_ROWS))

    def least_gap(self, by_time: bool) -> float:
        """The seconds by which a row must follow the one before it, to be certainly no duplicate."""
        return _DISTINCT_SECONDS if by_time or self.model.cumulative else 0.0

    def encode(self, rows: Rows, by_time: bool, now: float) -> NDArray[Any]:
        """The rows as they are logged. The time is NaN for any that is left out, or that the state might refuse."""
        encoded = np.zeros(len(rows), self.dtype)
        encoded["time"], encoded["by_time"] = np.nan, by_time
        reading = self.model.reader.read(self.layout, rows, now, True)
        good = reading.observations
        if reading.layout != self.layout or not len(good):
            return encoded
        at, times = slice(None) if len(good) == len(rows) else np.asarray(good.positions), np.asarray(good.times)
        # The reader gives `now` for a blank, and keeps the times as sent where it has changed any.
        is_fit = (times != now if by_time else True) & (True if good.stamps is None else times == good.stamps)
        if self._is_numeric:
            encoded["value"][at] = values = np.asarray(good.values)
            is_fit = is_fit & _are_moderate(values)
        else:
            encoded["value"][at] = labels = np.array([_label_bytes(label) for label in good.values], f"S{_LABEL_BYTES}")
            is_fit = is_fit & (labels != b"")
        if self._has_extra:
            encoded["extra"][at] = extras = np.asarray(good.extras, float)
            is_fit = is_fit & _are_moderate(extras)
        encoded["time"][at] = np.where(is_fit, times, np.nan)
        return encoded

    def encode_value(self, cell: Any, now: float) -> bytes:
        """As `encode`, for one number or label with no other field, at far less cost. Empty if it is unfit."""
        try:
            row = self.model.reader.read_row(self.layout, cell, None, None)
        except BadRow:
            return b""
        if type(row) is not tuple:
            return b""
        if type(row[1]) is float and abs(row[1]) < _MODERATE and not self.layout.width:
            fields = (row[1], np.nan if row[2] is None else row[2]) if self._has_extra else row[1:2]
            return self._no_mark + struct.pack("<ddd?" if self._has_extra else "<dd?", *fields, now, False)
        label = b"" if self._has_extra else _label_bytes(row[1])
        return label and self._no_mark + struct.pack(f"<{_LABEL_BYTES}sd?", label, now, False)

    def decode(self, log: bytes) -> tuple[Observations, Array]:
        """The rows, and the times of those that `dedupe=time` knows."""
        rows = np.frombuffer(log, self.dtype)
        times = rows["time"].copy()
        values: Any = rows["value"].copy() if self._is_numeric else list(map(bytes.decode, rows["value"].tolist()))
        extras: Any = rows["extra"].copy() if self._has_extra else None
        if self._has_extra and np.isnan(extras).any():
            extras = [None if extra != extra else extra for extra in extras.tolist()]
        return Observations(range(len(rows)), values, extras, None, times), times[rows["by_time"]]

    def mark(self, log: bytes) -> int:
        """The offset that follows the highest in the log, or 0 if it has none."""
        return int(np.frombuffer(log, self.dtype)["mark"].max()) if self.has_marks else 0

    def without_marks(self, log: bytes) -> bytes:
        """The same rows, as an estimator that has no source logs them."""
        return np.frombuffer(log, np.uint8).reshape(-1, self.dtype.itemsize)[:, len(self._no_mark) :].tobytes()


row_format = lru_cache(maxsize=1024)(RowFormat)


def _are_moderate(numbers: Array) -> Any:
    """Whether each row's numbers are below `_MODERATE`. An extra that is not given is NaN, and passes."""
    is_large = np.abs(numbers) >= _MODERATE
    return ~(is_large if numbers.ndim == 1 else is_large.any(axis=1))


def _label_bytes(label: Any) -> bytes:
    """A label as it is logged. Empty for one that does not fit a row, and for counts of several labels."""
    encoded = label.encode() if type(label) is str else b""
    return encoded if len(encoded) <= _LABEL_BYTES and b"\0" not in encoded else b""


def newest_time(log: bytes) -> float:
    time: float = _LAST_TIME.unpack(log[-_LAST_TIME.size :])[0]
    return time


def replay(model: Model, state: AnyState, rows: Observations) -> AnyState:
    """Adds logged rows. They always go in together, so that every worker comes to the same state, to the last bit."""
    return model.absorb(state, state.layout, rows)
