"""A CSV as a table. Where its header changes, the columns of the same name are joined."""

from collections.abc import Iterable

import pyarrow as pa
from msgspec import Struct

from app.errors import BadInput
from app.ingest.csv.header import CsvHeader
from app.ingest.mapping import KIND_FIELDS, only_match
from app.ingest.messages import no_column
from app.ingest.numerals import Notation
from app.ingest.options import DecimalMark, ReadOptions
from app.ingest.table import Cells, Table
from app.ingest.text_cells import TextCells


class Part(Struct):
    """Rows that have one header."""

    names: list[str]
    units: list[list[str]]
    columns: list[pa.Array]
    faults: dict[int, str]

    def index(self, column: str) -> int | None:
        name = only_match(column, self.names)
        return None if name is None else self.names.index(name)

    def unit(self, at: int) -> str:
        """What the rows of units say of a column, in brackets."""
        return " ".join(f"({cells[at].strip()})" for cells in self.units if at < len(cells) and cells[at].strip())


class CsvTable(Table):
    def __init__(self, parts: list[Part], header: CsvHeader, options: ReadOptions) -> None:
        super().__init__(sum(len(part.columns[0]) for part in parts))
        self._parts, self._header = parts, header
        self._found: dict[str, TextCells] = {}
        self._used: set[str] = set()
        self.preamble = "\n".join(map(" ".join, header.above))
        first_row = 0
        for part in parts:
            for row, reason in part.faults.items():
                self.reject(first_row + row, "row", reason)
            first_row += len(part.columns[0])

        self._notation = notation = Notation(options.decimal, header.delimiter)
        mapping = options.mapping
        fields = mapping.columns.keys() & {*KIND_FIELDS, "time"} - {"unit"}
        numeric = [column for field in fields for column in (mapping.columns[field], *mapping.parts[field])]
        for part in parts:
            read = range(len(part.names)) if mapping.melt == ["*"] else {*map(part.index, numeric + mapping.melt)}
            notation.columns += [column for at, column in enumerate(part.columns) if at in read]
            notation.others = [column for at, column in enumerate(part.columns) if at not in read]

    def find(self, column: str) -> TextCells | None:
        if column not in self._found:
            places = [(part, part.index(column)) for part in self._parts]
            if all(at is None for _, at in places):
                return None
            units = {part.unit(at) for part, at in places if at is not None} - {""}
            if len(units) > 1:
                raise BadInput(f"the column {column!r} is in {min(units)} and in {max(units)}: send its parts apart")
            self._used.update(part.names[at] for part, at in places if at is not None)
            texts = [pa.nulls(len(p.columns[0]), pa.string()) if at is None else p.columns[at] for p, at in places]
            self._found[column] = TextCells.of(texts[0] if len(texts) == 1 else pa.concat_arrays(texts), self._notation)
        return self._found[column]

    def require(self, field: str, column: str) -> Cells:
        if not self._header.is_written and self.find(column) is None:
            advice = ". The file has no header, so give the column's number, from 1; or set header_row"
            decimal = ", or decimal=comma" if self._header.delimiter == "," and len(self._header.names) == 2 else ""
            raise BadInput(no_column(field, column, self.present()) + advice + decimal)
        return super().require(field, column)

    def present(self) -> Iterable[str]:
        return dict.fromkeys(name for part in self._parts for name in part.names if name)

    def unused(self) -> Iterable[str]:
        return (name for name in self.present() if name not in self._used)

    def heading(self, column: str) -> str:
        part = self._parts[0]
        return column if (at := part.index(column)) is None else f"{part.names[at]} {part.unit(at)}".strip()

    def decimal_mark(self) -> DecimalMark | None:
        return self._notation.shown()
