"""Observations as they arrive: columns of cells that no kind has yet read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.intp]
Selection: TypeAlias = Indices | slice

GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "\\n", "--", "---"}
    | {"missing", "unavailable", "undefined", "unknown"}
)
"""In lower case, what stands for nothing where a number, a time or an id is due. A spreadsheet's lone - may be 0."""
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "on"], True) | dict.fromkeys(["false", "f", "no", "n", "off"], False)


class BadCell(Struct, frozen=True):
    """Stands where a reader could not make out a cell, so that its row alone is refused, with this reason."""

    reason: str


class TextColumn(ABC):
    """Cells of a text file. Only the kind knows whether `007` and `NA` are numbers or labels, so it asks for either."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, selection: Selection) -> Self: ...

    @abstractmethod
    def numbers(self) -> "NDArray[Any] | list[Any]":
        """Floats with NaN for gaps, or booleans; a list where those mix or some are a `BadCell`."""

    @abstractmethod
    def labels(self) -> list[str | None]:
        """The text itself, with None for empty cells."""


class ColumnSet(Struct, frozen=True):
    """Several named columns that together give one vector a row."""

    names: tuple[str, ...]
    columns: "Sequence[Column]"

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, selection: Selection) -> "ColumnSet":
        return ColumnSet(self.names, [take(column, selection) for column in self.columns])


Column: TypeAlias = list[Any] | NDArray[Any] | TextColumn | ColumnSet


def take(column: Column, selection: Selection) -> Column:
    if isinstance(selection, slice):
        return column[selection]
    if isinstance(column, list):
        return [column[index] for index in selection.tolist()]
    return column[selection]


def _breadth(column: Column | None) -> int:
    if isinstance(column, ColumnSet):
        return len(column.names)
    first = column[0] if isinstance(column, list | np.ndarray) and len(column) else None
    return len(first) if isinstance(first, list | tuple | dict | np.ndarray) else 0


class Rows(Struct, gc=False):
    """Columns of equal length. A column left out, or a None within one, means the field's default.

    `time` is in Unix seconds. A None or NaN in `value` or `x` makes its row missing.
    """

    value: Column
    x: Column | None = None
    trials: Column | None = None
    exposure: Column | None = None
    weight: Column | None = None
    time: Column | None = None
    replaces: Column | None = None
    unit: Column | None = None

    def __len__(self) -> int:
        return len(self.value)

    def breadth(self) -> int:
        """How many entries the vectors of the first row have."""
        return _breadth(self.value) + _breadth(self.x)

    def __getitem__(self, selection: Selection) -> "Rows":
        value, *others = structs.astuple(self)
        return Rows(take(value, selection), *[None if column is None else take(column, selection) for column in others])
