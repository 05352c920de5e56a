"""A file of any size as a series of tables, which together hold the rows that `read_body` would find in the whole."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO

from app.errors import BadInput
from app.ingest.blocks import Source, read_all, read_blocks
from app.ingest.encoding import decode
from app.ingest.formats import Format
from app.ingest.json.shapes import shape_of_lines, shape_of_text, table_of
from app.ingest.json.text import opens_array
from app.ingest.limits import MAX_BAD_ROWS, count_lines
from app.ingest.options import ReadOptions
from app.ingest.table import Table

BLOCK_BYTES = 2**21
_JSON_ROWS = 10_000
_MAX_WORKBOOK_BYTES = 2**32


def read_stream(file: BinaryIO, form: Format, options: ReadOptions, block_bytes: int = BLOCK_BYTES) -> Iterator[Table]:
    """Reads in constant memory, but for a JSON document, and passes on promptly the rows that trickle in.

    Raises BadInput or TooLarge on reaching a fault of the whole file. A table may have notes and no rows.
    """
    if form in ("parquet", "xlsx") and not file.seekable():
        file = io.BytesIO(file.read())  # Their index is at the end.
    if form in ("parquet", "arrow"):
        from app.ingest.binary.arrow import read_parts

        return read_parts(file, form, options)
    if form == "xlsx":
        from app.ingest.binary.xlsx import read_sheet

        return _of_csv(read_sheet(file, options, _MAX_WORKBOOK_BYTES), options.but(delimiter="comma"), can_wait=True)
    source = Source(file)
    if form == "json":
        return _of_json(decode(read_all(source), options.encoding).encode(), options)
    if form == "csv":
        return _of_csv(_with_few_lines(read_blocks(source, options.encoding, block_bytes)), options, file.seekable())
    # Latin-1 carries any bytes there and back, so a line that is not UTF-8 is one bad row, as it is in a body.
    blocks = _with_few_lines(read_blocks(source, options.encoding or "latin-1", block_bytes))
    return _of_lines((block.encode("utf-8" if options.encoding else "latin-1") for block in blocks), options)


def _of_lines(bodies: Iterator[bytes], options: ReadOptions) -> Iterator[Table]:
    first = next(filter(bytes.strip, bodies), b"")
    if opens_array(first):
        yield from _of_json(b"".join([first, *bodies]), options)
    else:
        yield from (table_of(shape_of_lines(body, options)) for body in chain([first], bodies))


def _of_json(body: bytes, options: ReadOptions) -> Iterator[Table]:
    shape = shape_of_text(body, options)
    return (table_of(shape[start : start + _JSON_ROWS]) for start in range(0, len(shape), _JSON_ROWS))


def _of_csv(blocks: Iterator[str], options: ReadOptions, can_wait: bool) -> Iterator[Table]:
    from app.ingest.csv.header import HEAD_LENGTH, find_header
    from app.ingest.csv.reader import CsvReader

    text, mapping = "", options.mapping
    for block in blocks:
        text += block
        if len(text) >= HEAD_LENGTH:
            break
        with suppress(BadInput):
            # A pipe is read as soon as it has a header with the value's column, and a row below it.
            found: Any = None if can_wait else find_header(text, options)
            if found and found.sample and (mapping.melt or mapping.has_value_among(found.names)):
                break
    header = find_header(text, options)
    reader = CsvReader(header, options)
    for block in chain([text[header.start :]], blocks):
        yield reader.read(block, is_last=False)
    yield reader.read("", is_last=True)


def _with_few_lines(blocks: Iterable[str]) -> Iterator[str]:
    """Cuts blocks so that each stays within the limits of a table, however bad its rows."""
    for block in blocks:
        if count_lines(block) >= MAX_BAD_ROWS:
            newline = "\n" if "\n" in block else "\r"
            middle = block.rfind(newline, 0, len(block) // 2) + 1 or block.find(newline) + 1
            yield from _with_few_lines([block[:middle], block[middle:]])
        elif block:
            yield block
