"""The rows below one header, gathered into columns of text."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from app.ingest.csv.cells import has_number, is_word, starts_as_number
from app.ingest.limits import MAX_BAD_ROWS, MAX_ROWS, check_limit
from app.ingest.messages import show

_ROWS_AT_ONCE = 2_000
_SAMPLE_ROWS = 20


class Section:
    def __init__(self, names: list[str], delimiter: str, sample: Sequence[list[str]] = ()) -> None:
        self.names, self.delimiter = names, delimiter
        self.units: list[list[str]] = []
        """The rows of units under the header."""
        self.sample: list[list[str]] = []
        """The first rows that have a number."""
        self.numeric: list[int] = []
        """The columns in which most of those have numbers or dates."""
        self.has_rows = False
        self._count = 0
        self._rows: list[list[str]] = []
        self._pieces: list[list[pa.Array]] = []
        self._faults: dict[int, str] = {}
        self.learn_from(sample)

    def learn_from(self, rows: Sequence[list[str]]) -> None:
        width = len(self.names)
        rows = [cells for cells in rows if len(cells) >= width - (not self.names[-1]) and has_number(cells)]
        self.sample += [[*cells, ""][:width] for cells in rows[: _SAMPLE_ROWS - len(self.sample)]]
        self.numeric = [
            index
            for index, cells in enumerate(zip(*self.sample, strict=True))
            if sum(map(starts_as_number, cells)) >= max(sum(map(is_word, cells)), 1)
        ]

    def add(self, cells: list[str]) -> None:
        """Adds a row. A stand-in keeps the place of one that is not as wide as the header."""
        width = len(self.names)
        if len(cells) != width:
            if len(cells) >= width - (not self.names[-1]) and not "".join(cells[width:]).strip():
                # A delimiter ends the rows but not the header, or the reverse.
                cells = [*cells, ""][:width]
            else:
                self._faults[self._count] = self._ragged(cells)
                check_limit(len(self._faults), min(MAX_BAD_ROWS, 10 * MAX_ROWS // width), "rows unlike its header")
                cells = ["?"] * width
        self._rows.append(cells)
        self._count += 1
        self.has_rows = True
        if len(self._rows) == _ROWS_AT_ONCE:
            self._pack()

    def add_columns(self, columns: list[pa.Array]) -> None:
        self._pack()
        self._pieces.append(columns)
        self._count += len(columns[0])
        self.has_rows |= self._count > 0

    def take(self) -> tuple[list[pa.Array], dict[int, str]]:
        """Hands over the columns gathered so far, and why each row that could not be read is bad."""
        self._pack()
        pieces, faults = self._pieces or [[pa.array([], pa.string())] * len(self.names)], self._faults
        self._pieces, self._faults, self._count = [], {}, 0
        return pieces[0] if len(pieces) == 1 else list(map(pa.concat_arrays, zip(*pieces, strict=True))), faults

    def _pack(self) -> None:
        if self._rows:
            self._pieces.append([pa.array(cells, pa.string()) for cells in zip(*self._rows, strict=True)])
            self._rows = []

    def _ragged(self, cells: list[str]) -> str:
        width = len(self.names)
        if len(cells) < width:
            remedy = "give every column a cell, even an empty one"
        elif width == 1 and self.delimiter == ",":
            remedy = "quote a cell that holds a comma, or set decimal=comma"
        else:
            remedy = "quote a cell that holds the delimiter"
        return f"the header has {width} cells but {show(self.delimiter.join(cells))} has {len(cells)}: {remedy}"


def without_rows(
    columns: list[pa.Array], faults: dict[int, str], dropped: Sequence[int]
) -> tuple[list[pa.Array], dict[int, str]]:
    if not len(dropped):
        return columns, faults
    kept = np.delete(np.arange(len(columns[0])), dropped)
    renumbered = dict(zip(np.searchsorted(kept, list(faults)).tolist(), faults.values(), strict=True))
    return [column.take(kept) for column in columns], renumbered
