"""A file's rows, read here and cut into requests. Times and ids are sent settled, and the rest as they were written."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from time import time
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from app.errors import BadInput, ServiceError
from app.ingest import CONTENT_TYPES
from app.ingest.binding import find_columns
from app.ingest.identities import read_event_ids
from app.ingest.limits import MAX_IGNORED_LISTED
from app.ingest.mapping import FIELDS, KIND_FIELDS
from app.ingest.melting import MeltedTable
from app.ingest.preview import columns_of
from app.ingest.roles import role_of, time_columns
from app.ingest.table import Cells, Table, as_list, concatenate, head, take_cells
from app.ingest.times import lone_blanks, read_times
from bayesd.client.replies import Rejected
from bayesd.feeding.keys import IS_NO_NUMBER, KEY, Keys, hash_names, hash_values
from bayesd.targets import Target
from estimators.inputs.rows import Indices

_TIME_OPTIONS = ("timezone", "date_order", "time_unit")
# What reading the file has dealt with. Any other option is passed on.
_OPTIONS_APPLIED = {
    *FIELDS,
    *_TIME_OPTIONS,
    "name",
    "melt",
    "rows",
    "sheet",
    "encoding",
    "delimiter",
    "header_row",
    "totals",
}


class Chunk(Struct):
    """Some consecutive rows of a file."""

    first_row: int
    columns: dict[str, Cells]
    query: dict[str, str]
    keys: Keys
    rejected: dict[int, Rejected]
    """The rows that could not be read, by their number in the chunk."""
    ignored: list[str]
    quote: Callable[[int], str]
    """Gives a row's cells, for a message."""

    def __len__(self) -> int:
        return len(self.keys)

    def request(self, rows: Indices, offsets: Indices | None) -> tuple[bytes, str, dict[str, Any]]:
        """The body, content type and query that send these rows, with their places in a source."""
        columns, query = dict(self.columns), dict[str, Any](self.query)
        if len(rows) < len(self):
            columns = {name: take_cells(cells, rows) for name, cells in columns.items()}
        if "time_unit" in query:
            # The dated rows that the service would fill a gap from may have been sent before.
            name, keys = query.get("time", "time"), self.keys[rows]
            columns[name] = seconds = np.array(columns[name])
            lone = lone_blanks(np.isnan(seconds), keys["name"])
            seconds[lone] = np.where(keys["time"][lone], keys["time"][lone] / 1000, np.nan)
        if offsets is not None and (np.diff(offsets) == 1).all():
            query["offset"] = int(offsets[0])
        elif offsets is not None:
            columns["@offset" if "value" in query else "offset"] = offsets
            query |= {"offset_column": "@offset"} if "value" in query else {}
        if any(isinstance(cells, list) for cells in columns.values()):
            if "value" not in query:
                columns["values"] = columns.pop("value")
            # Unlike msgspec, the standard library keeps Infinity apart from null.
            text = json.dumps({name: as_list(cells) for name, cells in columns.items()}, separators=(",", ":"))
            return text.encode(), CONTENT_TYPES["json"], query
        import pyarrow as pa

        batch = pa.record_batch({name: getattr(cells, "texts", cells) for name, cells in columns.items()})
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write(batch)
        return sink.getvalue().to_pybytes(), CONTENT_TYPES["arrow"], query


class Chunker:
    """Turns the tables of one file into chunks. What the first show of its times holds for the rest."""

    def __init__(self, target: Target) -> None:
        self._target, self._options = target, target.options
        self._next_row = 0
        self._last_time = 0
        self._dating: list[str] | None = None
        """The columns of times, mapped or not, by which rows are compared. None until rows are read."""
        self.notes: dict[str, None] = {}

    @property
    def clock(self) -> str | None:
        """How the file's times were read, or None if it has none."""
        if not self._dating:
            return None
        return " ".join(getattr(self._options, option) or "" for option in _TIME_OPTIONS)

    def chunks(self, tables: Iterable[Table]) -> Iterator[Chunk]:
        for table in tables:
            if table.count:
                yield self._chunk(MeltedTable(table, self._options.mapping) if self._options.melt else table)
            self.notes |= dict.fromkeys(table.notes)

    def _chunk(self, table: Table) -> Chunk:
        mapping = self._options.mapping
        fields = {field: found for field in KIND_FIELDS if (found := find_columns(table, field, mapping))}
        names = {column: table.require("name", column) for column in mapping.name_columns * self._target.is_pattern}
        columns = {name: cells for found in (names, *fields.values()) for name, cells in found.items()}
        query = {field: mapping.columns[field] for field in fields if mapping.mapped}
        query |= {option: str(getattr(self._options, option)) for option in self._options.given - _OPTIONS_APPLIED}
        if mark := table.decimal_mark():
            query["decimal"] = mark

        def send(field: str, cells: Cells) -> None:
            columns[f"@{field}" if mapping.mapped else field] = cells
            query.update({field: f"@{field}"} if mapping.mapped else {})

        keys = np.empty(table.count, KEY)
        keys["name"] = hash_names(list(names.values()), table.count)
        keys["value"] = hash_values([cells for found in fields.values() for cells in found.values()])
        if ids := find_columns(table, "event_id", mapping):
            send("event_id", self._as_column(read_event_ids(list(ids.values()), table), columns))
        times = find_columns(table, "time", mapping)
        ignored = list(islice(table.unused(), MAX_IGNORED_LISTED))
        seconds = self._read_times(times, table, keys) if times else self._find_times(table, ignored, keys)
        if times and seconds is not None:
            send("time", seconds)
            query["time_unit"] = "s"
        if self._dating is None:
            self._dating = list(times)
        keys["time"] = self._filled(seconds, table.count) if self._dating else self._next_row + np.arange(table.count)

        def quote(row: int) -> str:
            cells = (head(take_cells(cells, np.array([row])), 1)[0] for cells in columns_of(table).values())
            return ",".join("" if cell is None else str(cell) for cell in cells)

        rejected = {row: Rejected(row=row, field=bad.field, reason=bad.reason) for row, bad in table.rejected.items()}
        keys["value"][list(rejected)] |= IS_NO_NUMBER
        self._next_row += table.count
        return Chunk(self._next_row - table.count, columns, query, keys, rejected, ignored, quote)

    def _read_times(self, columns: dict[str, Cells], table: Table, keys: Keys) -> Any:
        """Unix seconds, with NaN for gaps: those are the service's to fill."""
        now = time()
        seconds = read_times(columns, table, self._options, now, keys["name"] if self._options.name else None)
        if table.settled:
            self._options = self._options.but(**table.settled)
        return np.where(seconds == now, np.nan, seconds)

    def _find_times(self, table: Table, unused: list[str], keys: Keys) -> Any:
        """Reads times that are not mapped, by which rows are known all the same. Their faults spoil no row."""
        if self._dating is None:
            candidates = {name: cells for name, cells in columns_of(table).items() if name in unused}
            self._dating = time_columns({name: role_of(name, cells) for name, cells in candidates.items()})
        rejected, notes = table.rejected, table.notes
        table.rejected, table.notes = {}, []
        seconds = None
        with suppress(BadInput):
            if self._dating:
                seconds = self._read_times({name: table.require("time", name) for name in self._dating}, table, keys)
        table.rejected, table.notes = rejected, notes
        if not self._next_row and (seconds is None or np.isnan(seconds).mean() > 0.5):
            self._dating = []
        return seconds

    def _filled(self, seconds: Any, count: int) -> Any:
        """Milliseconds. A row without a time has that of the row before."""
        if seconds is None or (is_gap := np.isnan(seconds)).all():
            return np.full(count, self._last_time)
        milliseconds = np.round(np.nan_to_num(seconds) * 1000).astype(np.int64)
        if is_gap.any():
            before = np.maximum.accumulate(np.where(is_gap, -1, np.arange(count)))
            first = self._last_time if self._next_row else milliseconds[is_gap.argmin()]
            milliseconds = np.where(before < 0, first, milliseconds[before])
        self._last_time = int(milliseconds[-1])
        return milliseconds

    @staticmethod
    def _as_column(texts: list[str | None], others: dict[str, Cells]) -> Cells:
        """Text in the form of the columns beside it, so that a CSV's cells stay text that the kind reads."""
        if any(isinstance(cells, list) for cells in others.values()):
            return texts
        from app.ingest.text_cells import TextCells

        return TextCells.of(texts)


def joined(chunks: Iterator[Chunk], most_rows: int) -> Iterator[Chunk]:
    """Makes one chunk of neighbours that are read alike."""
    held = next(chunks, None)
    if held is None:
        return
    try:
        for chunk in chunks:
            is_alike = (chunk.query, chunk.columns.keys()) == (held.query, held.columns.keys())
            if is_alike and len(held) + len(chunk) <= most_rows:
                held = _join(held, chunk)
            else:
                yield held
                held = chunk
    except ServiceError:
        yield held  # The rows before a fault of the file still count.
        raise
    yield held


def _join(first: Chunk, second: Chunk) -> Chunk:
    size, quotes = len(first), (first.quote, second.quote)
    return replace(
        first,
        columns={name: concatenate([cells, second.columns[name]]) for name, cells in first.columns.items()},
        keys=np.concatenate([first.keys, second.keys]),
        rejected=first.rejected | {size + row: bad for row, bad in second.rejected.items()},
        ignored=first.ignored + second.ignored,
        quote=lambda row: quotes[0](row) if row < size else quotes[1](row - size),
    )
