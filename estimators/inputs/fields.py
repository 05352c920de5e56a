"""How the cells of one field are read: as numbers, vectors, labels or features.

`read` takes one cell and says what is wrong with it. `read_column` is the quick way for a column of ordinary cells;
it returns None at anything unusual, and the cells are then read one by one.
"""

import math
import re
import reprlib
import struct
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from estimators.errors import BadRow
from estimators.inputs.rows import BOOLEANS, GAPS, BadCell, Column, ColumnSet, TextColumn
from estimators.numeric import Array
from estimators.pacing import paced, types_of
from estimators.schema import MAX_LABEL_LENGTH, spelt_as_label

MAX_VECTOR_LENGTH = 256
_CELLS_AT_ONCE = 100_000
"""Other threads get the interpreter between parts."""
_NUMERAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.ASCII)
_PLAIN_NUMBERS = frozenset([float, int, type(None)])


class Field(ABC):
    numeric = True
    required = True

    def __init__(self, name: str = "value") -> None:
        self.name = name

    @abstractmethod
    def json_schema(self) -> dict[str, Any]: ...

    @abstractmethod
    def read(self, cell: Any) -> Any:
        """The cell as the kind takes it, or None for a gap."""

    @abstractmethod
    def read_column(self, column: Column) -> Any:
        """An array with NaN for gaps or, of labels, a list without any."""

    def cells(self, column: Column) -> list[Any]:
        if isinstance(column, TextColumn):
            column = column.numbers() if self.numeric else list(column.labels())
        if isinstance(column, ColumnSet):
            return list(zip(*map(_ENTRY.cells, column.columns), strict=True))
        return column if isinstance(column, list) else list(column.tolist())

    def refuse(self, cell: Any, expected: str) -> BadRow:
        return BadRow(
            self.name, cell.reason if isinstance(cell, BadCell) else f"{reprlib.repr(cell)} is not {expected}"
        )


class Number(Field):
    def __init__(self, name: str = "value", *, booleans: bool = False, default: float | None = None) -> None:
        super().__init__(name)
        self.booleans = booleans
        self.default = default
        self._plain = _PLAIN_NUMBERS | {bool} if booleans else _PLAIN_NUMBERS
        self.required = name == "value"

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["number", "boolean"] if self.booleans else "number"}

    def read(self, cell: Any) -> float | None:
        number = cell if type(cell) is float else self._convert(cell)
        if math.isfinite(number):
            return number
        if math.isnan(number):
            return None
        raise self.refuse(cell, "a finite number")

    def _convert(self, cell: Any) -> float:
        if cell is None:
            return math.nan
        if type(cell) is int and abs(cell) < 2**63:
            return float(cell)
        if isinstance(cell, bool | np.bool_):
            if self.booleans:
                return float(cell)
        elif isinstance(cell, Real | Decimal):
            try:
                return float(cell)
            except OverflowError:
                raise BadRow(self.name, "is too large to be a finite number") from None
        elif isinstance(cell, str):
            text = cell.strip().lower()
            if text in GAPS:
                return math.nan
            if self.booleans and text in BOOLEANS:
                return float(BOOLEANS[text])
            if _NUMERAL.fullmatch(text):
                return float(text)
        raise self.refuse(cell, "a number or a boolean" if self.booleans else "a number")

    def cells(self, column: Column) -> list[Any]:
        return column if type(column) is list else super().cells(_only_column(column))

    def read_column(self, column: Column) -> Array | None:
        column = _only_column(column)
        if isinstance(column, TextColumn):
            column = column.numbers()
        if isinstance(column, list):
            return self.read_cells(column)
        return self.read_array(column) if isinstance(column, np.ndarray) and column.ndim == 1 else None

    def read_cells(self, cells: list[Any]) -> Array | None:
        if len(cells) > _CELLS_AT_ONCE:
            starts = range(0, len(cells), _CELLS_AT_ONCE)
            parts = [self.read_cells(cells[start : start + _CELLS_AT_ONCE]) for start in starts]
            return None if any(part is None for part in parts) else np.concatenate(parts)  # type: ignore[arg-type]
        if cells and type(cells[0]) in self._plain:
            # Packing is far quicker than checking each type, and fails at text and gaps. Booleans pass as 0 or 1.
            with suppress(struct.error, OverflowError):
                numbers = np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
                if self.booleans or not np.count_nonzero(numbers == (numbers > 0)):
                    return numbers
        if not self._plain.issuperset(map(type, cells)):
            return None
        try:
            return np.fromiter(cells, float, len(cells))
        except OverflowError:
            return None

    def read_array(self, array: Any) -> Array | None:
        return np.asarray(array, float) if array.dtype.kind in ("fiub" if self.booleans else "fiu") else None


TIME = Number("time")
_ENTRY = Number(booleans=True)


def _only_column(column: Column) -> Column:
    return column.columns[0] if isinstance(column, ColumnSet) and len(column.columns) == 1 else column


class Vector(Field):
    """A plain number is a vector of one entry or, with `or_number`, stays a float."""

    def __init__(self, name: str = "value", *, or_number: bool = False) -> None:
        super().__init__(name)
        self.or_number = or_number
        self._entry = Number(name, booleans=name == "x")

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["number", "array"], "items": self._entry.json_schema()}

    def read(self, cell: Any) -> Any:
        if type(cell) is float and self.or_number:
            return self._entry.read(cell)
        entries = self.read_with_gaps(cell)
        return None if isinstance(entries, np.ndarray) and math.isnan(entries.min()) else entries

    def read_with_gaps(self, cell: Any) -> Any:
        """As `read`, but a vector keeps its gaps as NaN."""
        if isinstance(cell, np.ndarray):
            cell = cell.tolist()
        if isinstance(cell, dict):
            raise self.refuse(cell, "a number or an array of them")
        if not isinstance(cell, list | tuple):
            number = self._entry.read(cell)
            return number if number is None or self.or_number else np.array([number])
        if not 0 < len(cell) <= MAX_VECTOR_LENGTH:
            raise BadRow(self.name, f"has {len(cell):,} entries; a vector has 1 to {MAX_VECTOR_LENGTH}")
        return np.array([self._entry.read(entry) for entry in cell], float)

    def read_column(self, column: Column) -> Array | None:
        matrix = self._read_matrix(column)
        if matrix is None:
            numbers = None if isinstance(column, ColumnSet) else self._entry.read_column(column)
            return numbers if numbers is None or self.or_number else numbers[:, None]
        return matrix if 0 < matrix.shape[1] <= MAX_VECTOR_LENGTH else None

    def _read_matrix(self, column: Column) -> Array | None:
        if isinstance(column, ColumnSet):
            entries = [entry for entry in map(self._entry.read_column, column.columns) if entry is not None]
            return np.column_stack(entries) if len(entries) == len(column.columns) else None
        if isinstance(column, np.ndarray):
            return self._entry.read_array(column) if column.ndim == 2 else None
        if not isinstance(column, list) or type(column[0]) not in (list, tuple):
            return None
        if not {list, tuple}.issuperset(types_of(column)) or len(set(map(len, paced(column)))) > 1:
            return None
        flat = self._entry.read_cells(list(chain.from_iterable(paced(column))))
        return None if flat is None else flat.reshape(len(column), len(column[0]))


class Features(Vector):
    """`x`: a vector by position, or by name. A plain number is one feature."""

    def __init__(self) -> None:
        super().__init__("x")

    def json_schema(self) -> dict[str, Any]:
        entry = self._entry.json_schema()
        return {"type": ["array", "object", "number"], "items": entry, "additionalProperties": entry}

    def in_order(self, by_name: dict[str, Any], names: Sequence[str]) -> list[Any]:
        """The entries of `by_name` in the order of `names`, which must be just its keys."""
        try:
            if len(by_name) == len(names):
                return [by_name[name] for name in names]
        except KeyError:
            pass
        unknown = [name for name in by_name if name not in names]
        lacking = [name for name in names if name not in by_name]
        fault = f"unknown feature {reprlib.repr(unknown[0])}" if unknown else f"feature {lacking[0]!r} is not given"
        raise BadRow("x", f"{fault}; the features are {', '.join(names)}")


class Labels(Field):
    """Text. Whole numbers and booleans are labels too, as JSON spells them. With `or_counts`, also `{label: count}`."""

    numeric = False

    def __init__(self, *, or_counts: bool = False) -> None:
        super().__init__()
        self.or_counts = or_counts

    def json_schema(self) -> dict[str, Any]:
        counts = {"type": ["string", "object"], "additionalProperties": {"type": "number", "minimum": 0}}
        return counts if self.or_counts else {"type": "string"}

    def read(self, cell: Any) -> Any:
        if isinstance(cell, dict) and self.or_counts:
            return self._read_counts(cell)
        if isinstance(cell, np.generic):
            cell = cell.item()
        if isinstance(cell, str):
            if len(cell) > MAX_LABEL_LENGTH or not (cell.isascii() or _is_text(cell)):
                raise self.refuse(cell, f"a label: that is valid Unicode of up to {MAX_LABEL_LENGTH:,} characters")
            return cell or None
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return None
        if isinstance(label := spelt_as_label(cell), str):
            return label
        raise self.refuse(cell, "a label or counts by label" if self.or_counts else "a label")

    def _read_counts(self, cell: dict[Any, Any]) -> dict[str, float] | None:
        counts = {}
        for key, entry in cell.items():
            label, count = self.read(key), _COUNT.read(entry)
            if count is None:
                return None
            if label is None or not 0 <= count <= 2**53:
                raise self.refuse({key: entry}, "a label with a count from 0 to 2^53")
            counts[label] = count
        return counts or None

    def cells(self, column: Column) -> list[Any]:
        cells = super().cells(column)
        if isinstance(column, ColumnSet):
            return [dict(zip(column.names, counts, strict=True)) for counts in cells]
        return cells

    def read_column(self, column: Column) -> list[str] | None:
        cells = self.cells(column)
        if types_of(cells) != {str}:
            return None
        return cells if all(map(self.read, set(paced(cells)))) else None


_COUNT = Number()


def _is_text(label: str) -> bool:
    """Whether UTF-8 can hold it. Python's strings may hold half a surrogate pair."""
    return not re.search("[\ud800-\udfff]", label)
