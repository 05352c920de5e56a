"""A wide table made long: each of several columns gives a row of its own."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from app.errors import BadInput
from app.ingest.mapping import MELTED_NAME, Mapping
from app.ingest.options import DecimalMark
from app.ingest.roles import role_of
from app.ingest.table import Cells, Table, concatenate, take_cells


class MeltedTable(Table):
    """Has the columns `value` and `column`, besides those that are not melted. A row's cells stay together."""

    def __init__(self, wide: Table, mapping: Mapping) -> None:
        self._wide = wide
        self._left_out: list[str] = []
        if mapping.melt == ["*"]:
            columns = self._all_values(mapping)
        else:
            columns = {name: wide.find(name) for name in mapping.melt}
            columns = {name: wide.require("melt", name) if cells is None else cells for name, cells in columns.items()}
        self._names, width = list(columns), len(columns)
        super().__init__(wide.count * width)
        self.notes, self.preamble = wide.notes, wide.preamble
        self._wide_rows = np.arange(wide.count).repeat(width)
        order = self._wide_rows + np.tile(np.arange(width) * wide.count, wide.count)
        self._values = take_cells(concatenate(list(columns.values())), order)
        self._pass_on_rejected()

    def find(self, column: str) -> "Cells | None":
        if column == "value":
            return self._values
        if column == MELTED_NAME:
            return self._names * self._wide.count
        cells = None if column in self._names else self._wide.find(column)
        return None if cells is None else take_cells(cells, self._wide_rows)

    def require(self, field: str, column: str) -> Cells:
        if column in ("value", MELTED_NAME):
            return super().require(field, column)
        cells = take_cells(self._wide.require(field, column), self._wide_rows)
        self._pass_on_rejected()
        return cells

    def columns_of(self, field: str, mapping: Mapping) -> list[str]:
        columns = super().columns_of(field, mapping)
        # Or the cells of one row would be taken for repeats of each other.
        return [*columns, MELTED_NAME] if field == "event_id" and self._wide.find(columns[0]) is not None else columns

    def present(self) -> Iterable[str]:
        return [*(name for name in self._wide.present() if name not in self._names), MELTED_NAME, "value"]

    def unused(self) -> Iterable[str]:
        return [*self._left_out, *self._wide.unused()]

    def heading(self, column: str) -> str:
        return self._wide.heading(column)

    def decimal_mark(self) -> DecimalMark | None:
        return self._wide.decimal_mark()

    def _all_values(self, mapping: Mapping) -> dict[str, Any]:
        """The columns that nothing else reads, without those of times, and of text where others hold numbers."""
        wide = self._wide
        for column in mapping.sought - {"value"}:
            wide.find(column)
        columns = {name: cells for name in list(wide.unused()) if (cells := wide.find(name)) is not None}
        roles = {name: role_of(name, cells) for name, cells in columns.items()}
        wanted = ("number", "empty") if "number" in roles.values() else ("text", "empty")
        self._left_out = [name for name in columns if roles[name] not in wanted]
        if len(self._left_out) == len(columns):
            raise BadInput("melt=* finds no column of values that nothing else reads: name them, as in melt=a,b")
        return {name: cells for name, cells in columns.items() if roles[name] in wanted}

    def _pass_on_rejected(self) -> None:
        width = len(self._names)
        for row, bad in self._wide.rejected.items():
            for melted in range(row * width, (row + 1) * width):
                self.reject(melted, bad.field, bad.reason)
