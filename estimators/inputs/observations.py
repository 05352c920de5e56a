"""Rows that have been checked, as columns that a kind can add."""

from collections.abc import Iterator
from enum import Enum
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import Struct

from estimators.errors import BadRow
from estimators.inputs.rows import Selection, take
from estimators.state import Layout


class Observations(Struct):
    """Checked columns, each an array or a list. `positions` are their rows' numbers as sent."""

    positions: Any
    values: Any
    extras: Any
    weights: Any
    """None where all are 1."""
    times: Any
    """One float where all are the same."""
    replaced: Any = None
    """Per row, the value that it corrects or None. Beside one, a value of None retracts."""
    stamps: Any = None
    """The times as they were sent, with NaN for a blank, where the reader has changed any."""

    def __len__(self) -> int:
        return len(self.positions)

    def _columns(self) -> tuple[Any, ...]:
        return self.positions, self.values, self.extras, self.weights, self.times, self.replaced, self.stamps

    def __getitem__(self, selection: Selection) -> "Observations":
        if type(selection) is slice:
            columns = self._columns()
            return Observations(*[each if each is None or type(each) is float else each[selection] for each in columns])
        positions, *others = self._columns()
        if isinstance(positions, range):
            positions = np.arange(positions.start, positions.stop)
        columns = (positions, *others)
        return Observations(*[column if _is_constant(column) else take(column, selection) for column in columns])

    def newest(self) -> tuple[int, float]:
        """The index and time of the last row that has the newest time."""
        last, times = len(self.positions) - 1, self.times
        if type(times) is float:
            return last, times
        if type(times) is list:
            return last - times[::-1].index(time := max(times)), time
        index = last - int(times[::-1].argmax())
        return index, float(times[index])

    def cells(self, index: int) -> tuple[Any, Any, float]:
        """The value, extra and weight of one row."""
        value, extra = self.values[index], None if self.extras is None else self.extras[index]
        return _plain(value), _plain(extra), 1.0 if self.weights is None else float(self.weights[index])

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """Position, value, extra, weight, time and replaced value, with numbers as Python's floats."""
        positions, values, extras, weights, times, replaced, _ = map(_entries, self._columns())
        return zip(
            positions, values, extras, repeat(1.0) if self.weights is None else weights, times, replaced, strict=False
        )


class LeftOut(Enum):
    MISSING = "missing"
    OUT_OF_RANGE = "out_of_range"
    DUPLICATE = "duplicate"


class Reading(Struct):
    """What a reader made of some rows."""

    layout: Layout
    observations: Observations
    missing: int = 0
    out_of_range: int = 0
    rejected: list[BadRow] = []


def _plain(cell: Any) -> Any:
    return float(cell) if type(cell) is np.float64 else cell


def _is_constant(column: Any) -> bool:
    return column is None or type(column) is float


def _entries(column: Any) -> Any:
    if type(column) is list:
        return column
    if _is_constant(column):
        return repeat(column)
    return column.tolist() if isinstance(column, np.ndarray) and column.ndim == 1 else column
