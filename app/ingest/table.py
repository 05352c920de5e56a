"""What every format is read into: named columns, and the rows found to be bad."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from app.errors import BadInput
from app.ingest.limits import MAX_BAD_ROWS, MAX_ROWS, check_limit
from app.ingest.mapping import Mapping
from app.ingest.messages import no_column
from app.ingest.options import DecimalMark
from estimators.errors import BadRow
from estimators.inputs.rows import Indices

if TYPE_CHECKING:
    from app.ingest.text_cells import TextCells

Cells: TypeAlias = "list[Any] | NDArray[Any] | TextCells"


class Table(ABC):
    has_header: ClassVar[bool] = True
    """Whether the columns are declared, so that one that is absent is not merely unused by these rows."""
    preamble = ""
    """The text above the header."""
    first_line: int | None = None
    """The line of the first row, from 1, in a text where each line from there on is one row."""

    def __init__(self, count: int) -> None:
        check_limit(count, MAX_ROWS, "rows")
        self.count = count
        self.rejected: dict[int, BadRow] = {}
        self.notes: list[str] = []
        """What was left out or assumed, for the sender to read."""
        self.settled: dict[str, Any] = {}
        """The options that these rows showed, which hold for the rest of their file."""

    @abstractmethod
    def find(self, column: str) -> "Cells | None":
        """The cells of a column, which from now on counts as used. None if there is no such column."""

    @abstractmethod
    def present(self) -> Iterable[str]: ...

    @abstractmethod
    def unused(self) -> Iterable[str]: ...

    def require(self, field: str, column: str) -> Cells:
        """The cells of a column that every row must have."""
        cells = self.find(column)
        if cells is None:
            raise BadInput(no_column(field, column, self.present()))
        return cells

    def columns_of(self, field: str, mapping: Mapping) -> list[str]:
        """The columns mapped to a field. A column whose own name holds a comma wins over the split."""
        parts, whole = mapping.parts[field], mapping.columns[field]
        return [whole] if len(parts) > 1 and self.find(whole) is not None else parts

    def heading(self, column: str) -> str:
        """A column's name, with any unit that is written under it."""
        return column

    def decimal_mark(self) -> DecimalMark | None:
        """The decimal mark of the numbers that are written as text, if they show one."""
        return None

    def reject(self, row: int, field: str, reason: str) -> None:
        if row not in self.rejected:
            self.rejected[row] = BadRow(field, reason, row)
            if len(self.rejected) > MAX_BAD_ROWS:
                first = self.rejected[min(self.rejected)]
                raise BadInput(f"more than {MAX_BAD_ROWS:,} rows are bad, so none is taken. The first is {first}")


def as_list(cells: Cells) -> list[Any]:
    if isinstance(cells, list):
        return cells
    return list(cells.tolist()) if isinstance(cells, np.ndarray) else cells.labels()


def take_cells(cells: Cells, rows: Indices) -> Cells:
    return [cells[row] for row in rows.tolist()] if isinstance(cells, list) else cells[rows]


def head(cells: Cells, count: int) -> list[Any]:
    return as_list(cells[:count]) if isinstance(cells, list | np.ndarray) else cells.head(count)


def concatenate(columns: Sequence[Any]) -> Cells:
    """Several columns' cells, one column after another."""
    first = columns[0]
    if isinstance(first, list) or len({(type(cells), getattr(cells, "dtype", None)) for cells in columns}) > 1:
        return list(chain.from_iterable(map(as_list, columns)))
    joined: Cells = np.concatenate(columns) if isinstance(first, np.ndarray) else first.followed_by(columns[1:])
    return joined
