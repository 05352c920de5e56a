"""What every format is read into: named columns, and the rows found to be bad."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from app.errors import BadInput
from app.ingest.limits import MAX_BAD_ROWS, MAX_ROWS, check_limit
from app.ingest.mapping import Mapping
from app.ingest.messages import no_column
from estimators.errors import BadRow

if TYPE_CHECKING:
    from app.ingest.text_cells import TextCells

Cells: TypeAlias = "list[Any] | TextCells"


class Table(ABC):
    has_header: ClassVar[bool] = True
    """Whether the columns are declared, so that one that is absent is not merely unused by these rows."""

    def __init__(self, count: int) -> None:
        check_limit(count, MAX_ROWS, "rows")
        self.count = count
        self.rejected: dict[int, BadRow] = {}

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

    def reject(self, row: int, field: str, reason: str) -> None:
        if row not in self.rejected:
            self.rejected[row] = BadRow(field, reason, row)
            if len(self.rejected) > MAX_BAD_ROWS:
                first = self.rejected[min(self.rejected)]
                raise BadInput(f"more than {MAX_BAD_ROWS:,} rows are bad, so none is taken. The first is {first}")


def as_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else cells.labels()
