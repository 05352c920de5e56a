"""Splitting text into cells. Arrow reads regular text, and the csv module the rest."""

import csv
import io
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.csv

from app.errors import BadInput
from app.ingest.numerals import holds
from app.pacing import occurrences

# Or a request to stop gracefully would cancel the CSV being read, with a traceback.
pa.enable_signal_handlers(False)


class OpenQuote(BadInput):
    """The text ends inside a quoted cell. `rest` is the text from the start of that row."""

    def __init__(self, line: int, rest: str) -> None:
        super().__init__(f'a quote in the row at line {line} is never closed: close it, or write a literal quote as ""')
        self.rest = rest


def read_regular(data: bytes, delimiter: str, width: int) -> list[pa.Array] | None:
    """The columns of text whose rows are all this wide, and one line each. None for any other text."""
    has_quotes, spaced_quote = b'"' in data, f'{delimiter} "'.encode()
    if has_quotes and (occurrences(data, b'"') % 2 or (delimiter != " " and spaced_quote in data)):
        return None
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    # Arrow lets a stray quote swallow rows up to the next one. The strict reader tells that from a two-line cell.
    return None if has_quotes and any(holds(column, "\r\n") for column in columns) else columns


def split_rows(text: str, delimiter: str, lines_above: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    done = 0
    while done < len(lines):
        try:
            for cells in reader:
                yield lines_above + done + 1, cells
                done = reader.line_num
        except csv.Error as error:
            line = lines_above + done + 1
            if "end of data" in str(error):
                raise OpenQuote(line, "".join(lines[done:])) from None
            if reader.line_num > done + 1 or "field limit" in str(error):
                raise BadInput(
                    f'the row at line {line} cannot be read ({error}): close its quotes; write a literal one as ""'
                ) from None
            # Text after a closing quote, mostly a space, harms no other row.
            yield line, next(csv.reader([lines[done]], delimiter=delimiter, skipinitialspace=True))
            done += 1
