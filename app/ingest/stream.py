"""A file of any size as a series of bodies that `read_body` reads just as it would the whole.

Chunks hold the file's own rows, unconverted, so bad rows keep their places and their reasons. What one chunk shows
about the file (delimiter, decimal mark, order of dates) travels with all later ones as options.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

from msgspec import Struct, structs

from app.errors import BadInput
from app.ingest.binding import time_cells
from app.ingest.blocks import Source, count_lines, read_all, read_blocks
from app.ingest.body import CONTENT_TYPES, Format
from app.ingest.csv.header import HEAD_LENGTH, CsvHeader, find_layout
from app.ingest.csv.totals import may_be_totals
from app.ingest.encoding import decode
from app.ingest.json.shapes import encode_shape, shape_of_lines, shape_of_text, table_of
from app.ingest.json.text import opens_array
from app.ingest.limits import MAX_BAD_ROWS, MAX_NAMES
from app.ingest.mapping import only_match
from app.ingest.options import ReadOptions
from app.ingest.table import Table
from app.ingest.times import date_order_of, starts_with_iso, time_unit_of

CHUNK_BYTES = 2**21
# However bad or varied its rows, a chunk stays within the limits of a body.
_CHUNK_LINES = min(MAX_BAD_ROWS, MAX_NAMES)
_JSON_CHUNK_ROWS = 10_000


class Chunk(Struct, frozen=True):
    """One request: POST `body` with `content_type`, and `query` as its query parameters."""

    body: bytes
    content_type: str
    query: dict[str, str]
    first_row: int
    """The number in the file, from 0, of the body's row 0. It does not depend on where chunks are cut."""
    count: int
    """Its rows, the bad ones too. Never 0."""
    bytes_read: int
    """Of the file as it is stored, so far."""


def read_stream(
    file: BinaryIO, format: Format, options: ReadOptions, *, chunk_bytes: int = CHUNK_BYTES
) -> Iterator[Chunk]:
    """CSV and NDJSON are read in constant memory, and rows that trickle in are passed on promptly. JSON is read whole.

    Raises BadInput or TooLarge on reaching a fault of the whole file.
    """
    source = Source(file)
    chunker = _Chunker(source, options)
    if format == "json":
        return chunker.of_json(decode(read_all(source), options.encoding).encode())
    if format == "csv":
        return chunker.of_csv(_with_few_lines(read_blocks(source, options.encoding, chunk_bytes)))
    # Latin-1 carries any bytes there and back, so a line that is not UTF-8 is one bad row, as it is in a body.
    blocks = _with_few_lines(read_blocks(source, options.encoding or "latin-1", chunk_bytes))
    return chunker.of_lines(block.encode("utf-8" if options.encoding else "latin-1") for block in blocks)


class _Chunker:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        self._options = options
        self._next_row = 0

    def of_lines(self, bodies: Iterator[bytes]) -> Iterator[Chunk]:
        for body in bodies:
            if not self._next_row and opens_array(body):
                yield from self.of_json(b"".join([body, *bodies]))
                return
            yield from self._chunk(body, "ndjson", table_of(shape_of_lines(body, self._options)))

    def of_json(self, body: bytes) -> Iterator[Chunk]:
        shape = shape_of_text(body, self._options)
        self._settle(rows=None)
        for start in range(0, len(shape), _JSON_CHUNK_ROWS):
            part = shape[start : start + _JSON_CHUNK_ROWS]
            yield from self._chunk(encode_shape(part), "json", table_of(part))

    def of_csv(self, blocks: Iterator[str]) -> Iterator[Chunk]:
        from app.ingest.csv.rows import OpenQuote

        layout, text = self._read_head(blocks)
        totals = self._options.totals
        delimiter = layout.delimiter
        self._settle(delimiter=delimiter, header_row=1, totals="keep")
        while True:
            # A row of totals is one only if nothing follows, and a quoted cell may go on in the next block.
            last_line = _start_of_last_line(text)
            end = last_line if may_be_totals(text, last_line) else len(text)
            try:
                yield from self._csv_chunk(text[:end], layout)
            except OpenQuote as error:
                end = sum(map(len, io.StringIO(text, newline="").readlines()[: error.lines_before]))
                yield from self._csv_chunk(text[:end], layout)
            layout = structs.replace(layout, lines_above=layout.lines_above + count_lines(text[:end]))
            block = next(blocks, "")
            text = text[end:] + block
            if not block:
                break
        self._settle(totals=totals)
        if text:
            yield from self._csv_chunk(text, layout)

    def _read_head(self, blocks: Iterator[str]) -> tuple[CsvHeader, str]:
        """Waits for a header that has the value's column, and a row below it."""
        mapping = self._options.mapping
        text = ""
        for block in blocks:
            text += block
            if len(text) >= HEAD_LENGTH:
                break
            with suppress(BadInput):
                layout = find_layout(text, self._options)
                sought = mapping.columns["value"], mapping.parts["value"][0]
                if layout.sample and any(only_match(column, layout.names) for column in sought):
                    break
        layout = find_layout(text, self._options)
        return layout, text[layout.start :]

    def _csv_chunk(self, text: str, layout: CsvHeader) -> Iterator[Chunk]:
        from app.ingest.csv.table import CsvTable

        table = CsvTable(text, layout, self._options)
        if self._options.decimal is None:
            # The column may hold labels, so an ambiguity is for the service to raise if the kind wants numbers.
            with suppress(BadInput):
                self._settle(decimal=table.notation.shown())
        self._settle(totals=table.totals)
        header = io.StringIO()
        is_spaced = layout.delimiter == " "  # Unquoted, an empty name would vanish among the spaces.
        csv.writer(
            header, delimiter=layout.delimiter, quoting=csv.QUOTE_ALL if is_spaced else csv.QUOTE_MINIMAL
        ).writerow(layout.names)
        return self._chunk((header.getvalue() + text).encode(), "csv", table)

    def _chunk(self, body: bytes, form: Format, table: Table) -> Iterator[Chunk]:
        if not table.count:
            return
        is_settled = self._options.time_unit or self._options.date_order
        if not is_settled and (times := time_cells(table, self._options.mapping)) is not None:
            unit = time_unit_of(times, self._options)
            self._settle(time_unit=unit, date_order=None if unit or starts_with_iso(times) else date_order_of(times))
        given = self._options.model_dump(exclude={"encoding"}, exclude_none=True)
        query = {key: str(setting) for key, setting in given.items()}
        yield Chunk(body, CONTENT_TYPES[form], query, self._next_row, table.count, self._source.bytes_read)
        self._next_row += table.count

    def _settle(self, **settled: object) -> None:
        self._options = self._options.but(**settled)


def _with_few_lines(blocks: Iterable[str]) -> Iterator[str]:
    for block in blocks:
        if count_lines(block) >= _CHUNK_LINES:
            newline = "\n" if "\n" in block else "\r"
            middle = block.rfind(newline, 0, len(block) // 2) + 1 or block.find(newline) + 1
            yield from _with_few_lines([block[:middle], block[middle:]])
        elif block:
            yield block


def _start_of_last_line(text: str) -> int:
    end = len(text.rstrip(' \t\r\n,;|"'))
    start = text.rfind("\n", 0, end) + 1
    return max(start, text.rfind("\r", start, end) + 1)
