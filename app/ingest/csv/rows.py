"""The rows below a CSV's header, as columns of text. Arrow reads regular text, and the csv module the rest."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from app.errors import BadInput
from app.ingest.csv.header import CsvHeader
from app.ingest.limits import MAX_BAD_ROWS, MAX_ROWS, check_limit
from app.ingest.messages import show
from app.ingest.numerals import holds
from estimators.inputs.rows import Indices
from estimators.pacing import encoded, occurrences

_ROWS_AT_ONCE = 2_000

# Or a request to stop gracefully would cancel the CSV being read, with a traceback.
pa.enable_signal_handlers(False)


class OpenQuote(BadInput):
    """The text ends inside a quoted cell, in the row that begins after `lines_before` whole lines."""

    def __init__(self, lines_before: int, line: int) -> None:
        super().__init__(f'a quote in the row at line {line} is never closed: close it, or write a literal quote as ""')
        self.lines_before = lines_before


def read_rows(text: str, start: int, layout: CsvHeader) -> tuple[list[pa.Array], dict[int, str]]:
    """The columns, and why each row that could not be read is bad. Empty rows and repeated headers are no rows."""
    if len(text) > 2 * MAX_ROWS:
        check_limit(max(occurrences(text, "\n"), occurrences(text, "\r")), 2 * MAX_ROWS, "lines")
    columns = _read_regular(encoded(text, start), layout)
    faults: dict[int, str] = {}
    if columns is None:
        columns, faults = _read_irregular(text[start:], layout)
    if not len(columns[0]):
        return columns, faults
    dropped = _rows_like([""] * len(columns), columns)
    if len(columns) > 1:
        dropped = np.union1d(dropped, _rows_like(layout.names, columns))
    if len(dropped):
        kept = np.delete(np.arange(len(columns[0])), dropped)
        columns = [column.take(kept) for column in columns]
        faults = dict(zip(np.searchsorted(kept, list(faults)).tolist(), faults.values(), strict=True))
    return columns, faults


def _read_regular(data: bytes, layout: CsvHeader) -> list[pa.Array] | None:
    has_quotes, spaced_quote = b'"' in data, f'{layout.delimiter} "'.encode()
    if has_quotes and (occurrences(data, b'"') % 2 or (layout.delimiter != " " and spaced_quote in data)):
        return None
    names = [str(index) for index in range(len(layout.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    # Arrow lets a stray quote swallow rows up to the next one. The strict reader tells that from a two-line cell.
    return None if has_quotes and any(holds(column, "\r\n") for column in columns) else columns


def _read_irregular(text: str, layout: CsvHeader) -> tuple[list[pa.Array], dict[int, str]]:
    faults: dict[int, str] = {}
    rows = _fitted_rows(text, layout, faults)
    parts = [[pa.array([], pa.string())] for _ in layout.names]
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        for part, cells in zip(parts, zip(*some, strict=True), strict=True):
            part.append(pa.array(cells, pa.string()))
    return [pa.concat_arrays(part) for part in parts], faults


def _fitted_rows(text: str, layout: CsvHeader, faults: dict[int, str]) -> Iterator[list[str]]:
    """Rows as wide as the header. A stand-in keeps the place of each that is not, and `faults` gets the reason."""
    width = len(layout.names)
    fewest = width if layout.names[-1] else width - 1
    row = 0
    for cells in _split_rows(text, layout):
        if len(cells) != width:
            if not "".join(cells).strip():
                continue
            if len(cells) >= fewest and not "".join(cells[width:]).strip():
                # A delimiter ends the rows but not the header, or the reverse.
                cells = [*cells, ""][:width]
            else:
                faults[row] = _ragged(cells, layout)
                check_limit(len(faults), min(MAX_BAD_ROWS, 10 * MAX_ROWS // width), "rows unlike its header")
                cells = ["?"] * width
        row += 1
        yield cells


def _split_rows(text: str, layout: CsvHeader) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    done = 0
    while done < len(lines):
        try:
            for cells in reader:
                done = reader.line_num
                yield cells
        except csv.Error as error:
            line = layout.lines_above + done + 1
            if "end of data" in str(error):
                raise OpenQuote(done, line) from None
            if reader.line_num > done + 1 or "field limit" in str(error):
                raise BadInput(
                    f'the row at line {line} cannot be read ({error}): close its quotes; write a literal one as ""'
                ) from None
            # Text after a closing quote, mostly a space, harms no other row.
            yield next(csv.reader([lines[done]], delimiter=layout.delimiter, skipinitialspace=True))
            done += 1


def _ragged(cells: list[str], layout: CsvHeader) -> str:
    width = len(layout.names)
    if len(cells) < width:
        remedy = "give every column a cell, even an empty one"
    elif width == 1 and layout.delimiter == ",":
        remedy = "quote a cell that holds a comma, or set decimal=comma"
    else:
        remedy = "quote a cell that holds the delimiter"
    return f"the header has {width} cells but {show(layout.delimiter.join(cells))} has {len(cells)}: {remedy}"


def _rows_like(cells: list[str], columns: list[pa.Array]) -> Indices:
    """The rows that hold just these cells. A look at each row's first byte rules out nearly all."""
    _, offsets, data = columns[0].buffers()
    bounds = np.frombuffer(offsets, np.int32, len(columns[0]) + 1)
    is_candidate = bounds[:-1] == bounds[1:]
    if data:
        first_bytes = np.frombuffer(data, np.uint8).take(bounds[:-1], mode="clip")
        is_candidate |= (first_bytes <= ord(" ")) | (first_bytes == (cells[0] or " ").encode()[0])
    rows = np.flatnonzero(is_candidate)
    for cell, column in zip(cells, columns, strict=True):
        if not len(rows):
            break
        rows = rows[pc.equal(pc.utf8_trim_whitespace(column.take(rows)), cell).to_numpy(zero_copy_only=False)]
    return rows
