"""Rows that have been checked, as columns that a kind can add."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import Struct

from estimators.inputs.rows import Selection, take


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

    def __len__(self) -> int:
        return len(self.positions)

    def _columns(self) -> tuple[Any, ...]:
        return self.positions, self.values, self.extras, self.weights, self.times, self.replaced

    def __getitem__(self, selection: Selection) -> "Observations":
        positions, *others = self._columns()
        if isinstance(positions, range) and not isinstance(selection, slice):
            positions = np.arange(positions.start, positions.stop)
        columns = (positions, *others)
        return Observations(*[column if _is_constant(column) else take(column, selection) for column in columns])

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """Position, value, extra, weight, time and replaced value, with numbers as Python's floats."""
        positions, values, extras, weights, times, replaced = map(_entries, self._columns())
        return zip(
            positions, values, extras, repeat(1.0) if self.weights is None else weights, times, replaced, strict=False
        )


def _is_constant(column: Any) -> bool:
    return column is None or type(column) is float


def _entries(column: Any) -> Any:
    if type(column) is list:
        return column
    if _is_constant(column):
        return repeat(column)
    return column.tolist() if isinstance(column, np.ndarray) and column.ndim == 1 else column
