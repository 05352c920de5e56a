"""The head of a CSV: its delimiter, and the line that names its columns."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from app.errors import BadInput
from app.ingest.limits import MAX_COLUMNS, check_limit
from app.ingest.mapping import Mapping, fold
from app.ingest.options import DELIMITERS, ReadOptions

HEAD_LENGTH = 2**18
_HEAD_LINES = 100
_SAMPLE_ROWS = 20
_declared_delimiter = re.compile(r'"?sep=([,;\t| ])"?[,;\t]*\s*', re.IGNORECASE).fullmatch
_starts_as_number = re.compile(r"\s*[-+−]?[.,]?\d").match


class CsvHeader(Struct, frozen=True):
    delimiter: str
    names: list[str]
    start: int
    """Where in the text the rows begin."""
    lines_above: int
    """The lines before that, the header's too."""
    sample: list[list[str]]
    """The first rows."""


class _Record(Struct):
    cells: list[str]
    first_line: int
    next_line: int


def find_layout(text: str, options: ReadOptions) -> CsvHeader:
    """The header is the first line that names the most of the columns sought, under any delimiter."""
    head = text[:HEAD_LENGTH]
    lines = list(islice(io.StringIO(head, newline=""), (options.header_row or 0) + _HEAD_LINES))
    skipped = (options.header_row or 1) - 1
    delimiters = [DELIMITERS[options.delimiter]] if options.delimiter else list(DELIMITERS.values())
    if lines and (declared := _declared_delimiter(lines[0])):
        skipped = max(skipped, 1)
        delimiters = delimiters if options.delimiter else [declared[1]]
    elif not options.delimiter:
        # Only R separates by spaces, and it quotes its header. One column of 1,5 must not be split at the comma.
        delimiters = [mark for mark in delimiters if mark in head and (mark != " " or head.startswith('"'))] or [","]
        if options.decimal == "comma":
            delimiters.insert(0, ";")
        elif "," not in delimiters:
            delimiters.insert(0, ",")

    candidates = [found for mark in delimiters for found in _candidates(lines, skipped, mark, options)]
    if not candidates:
        raise BadInput("the CSV has no header: start with a line that names the columns, or check header_row")
    layout = max(candidates, key=lambda candidate: candidate[0])[1]
    check_limit(len(layout.names), MAX_COLUMNS, "columns")
    if layout.start == HEAD_LENGTH < len(text):
        raise BadInput(f"the CSV's header is longer than {HEAD_LENGTH:,} characters: check its quotes and line ends")
    return layout


def starts_as_number(cell: str) -> bool:
    return _starts_as_number(cell) is not None


def _candidates(
    lines: list[str], skipped: int, delimiter: str, options: ReadOptions
) -> Iterator[tuple[tuple[int, bool, bool], CsvHeader]]:
    """Each line that could be the header, with a score."""
    records = list(_records(lines, skipped, delimiter))
    widest_above = 0
    for index, record in enumerate(records[: 1 if options.header_row else None]):
        names = [cell.strip() for cell in record.cells]
        sample = [below.cells for below in records[index + 1 : index + 1 + _SAMPLE_ROWS]]
        width = sum(map(bool, names))
        # Data may spell a column's name too; a header is wider than any title, or is where the numbers start.
        if width > widest_above or (sample and _has_number(sample[0]) and not _has_number(names)):
            is_quoted = [lines[found.first_line].startswith('"') for found in records[index : index + 2]]
            if _lacks_row_names(names, sample, all(is_quoted)):
                names = ["", *names]
            fits = 2 * sum(len(row) == len(names) for row in sample) >= len(sample)
            score = _count_sought(names, options.mapping), fits, width > 1
            start = sum(map(len, lines[: record.next_line]))
            yield score, CsvHeader(delimiter, names, start, record.next_line, sample)
            if score[0] and fits and width > 1 and sample and _has_number(sample[0]):
                return
        if not names[0].startswith("#"):
            widest_above = max(widest_above, width)


def _records(lines: list[str], skipped: int, delimiter: str) -> Iterator[_Record]:
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
    first_line = skipped
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield _Record(cells, first_line, skipped + reader.line_num)
            first_line = skipped + reader.line_num
    except csv.Error:
        return


def _count_sought(names: list[str], mapping: Mapping) -> int:
    return len(mapping.folded.intersection(map(fold, names)))


def _has_number(cells: list[str]) -> bool:
    return any(map(starts_as_number, cells))


def _lacks_row_names(names: list[str], sample: list[list[str]], is_quoted: bool) -> bool:
    """R's write.table starts each row with its name, and has no heading for that column."""
    longer = [row for row in sample if len(row) == len(names) + 1]
    if 2 * len(longer) <= len(sample) or not any(row[-1].strip() for row in longer):
        return False
    row_names = [row[0] for row in sample]
    if is_quoted:
        return len(set(row_names)) == len(sample)
    return len(names) > 1 and len(sample) > 2 and row_names == [str(k + 1) for k in range(len(sample))]
