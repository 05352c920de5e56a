"""A CSV as a table."""

from collections.abc import Iterable

import pyarrow as pa

from app.errors import BadInput
from app.ingest.csv.header import CsvHeader, find_layout
from app.ingest.csv.rows import read_rows
from app.ingest.csv.totals import is_labelled_total, judge_totals
from app.ingest.mapping import KIND_FIELDS, only_match
from app.ingest.numerals import settle_mark
from app.ingest.options import DecimalMark, ReadOptions
from app.ingest.table import Table
from app.ingest.text_cells import TextCells


class Notation:
    """One decimal mark for all the numbers of a file, settled when a kind first asks for them."""

    def __init__(self, given: DecimalMark | None, delimiter: str) -> None:
        self.columns: list[pa.Array] = []
        self._usual: DecimalMark = "comma" if delimiter == ";" else "point"
        self._mark = given
        self._ambiguity: str | None = None

    def shown(self) -> DecimalMark | None:
        return settle_mark(self.columns, self._usual)

    def __call__(self) -> DecimalMark:
        if self._mark is None and self._ambiguity is None:
            try:
                self._mark = self.shown() or self._usual
            except BadInput as error:
                self._ambiguity = str(error)
        if self._mark is None:
            raise BadInput(self._ambiguity)
        return self._mark


class CsvTable(Table):
    def __init__(self, text: str, layout: CsvHeader, options: ReadOptions, start: int = 0) -> None:
        """The rows begin at `start`."""
        self._columns, faults = read_rows(text, start, layout)
        super().__init__(len(self._columns[0]))
        self._names = layout.names
        self._found: dict[str, TextCells] = {}
        self.totals = options.totals
        if self.count and self.totals != "keep":
            self._handle_totals(layout)
        for row, reason in faults.items():
            self.reject(row, "row", reason)

        self.notation = Notation(options.decimal, layout.delimiter)
        mapping = options.mapping
        for field in mapping.columns.keys() & {*KIND_FIELDS, "time"}:
            for column in self.columns_of(field, mapping):
                if (name := only_match(column, self._names)) is not None:
                    self.notation.columns.append(self._columns[self._names.index(name)])
                elif field == "value":
                    self.require(field, column)

    def find(self, column: str) -> TextCells | None:
        name = only_match(column, self._names)
        if name is None:
            return None
        if name not in self._found:
            self._found[name] = TextCells.of(self._columns[self._names.index(name)], self.notation)
        return self._found[name]

    def present(self) -> Iterable[str]:
        return filter(None, self._names)

    def unused(self) -> Iterable[str]:
        return (name for name in dict.fromkeys(self.present()) if name not in self._found)

    def _handle_totals(self, layout: CsvHeader) -> None:
        last = [column[-1].as_py().strip() for column in self._columns]
        if not is_labelled_total(last):
            return
        self.totals = self.totals or judge_totals(last, layout)
        if self.totals == "drop":
            self.count -= 1
            self._columns = [column[:-1] for column in self._columns]
        elif self.totals is None:
            reason = "this last row may be a total of the others: set totals=drop to leave it out, or totals=keep"
            self.reject(self.count - 1, "row", reason)


def read_csv(text: str, options: ReadOptions) -> CsvTable:
    if options.rows is not None:
        raise BadInput("rows= finds an array in JSON, but this body is CSV: leave it out")
    layout = find_layout(text, options)
    return CsvTable(text, layout, options, layout.start)
