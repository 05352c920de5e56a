"""The head of a CSV: its delimiter, and the line that names its columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from msgspec import Struct, structs

from app.errors import BadInput
from app.ingest.csv.cells import has_number, is_word, starts_as_date, starts_as_number
from app.ingest.limits import MAX_COLUMNS, check_limit
from app.ingest.mapping import Mapping, fold
from app.ingest.options import DELIMITERS, ReadOptions

HEAD_LENGTH = 2**18
_HEAD_LINES = 100
_SAMPLE_ROWS = 20
_declared_delimiter = re.compile(r'"?sep=([,;\t| ])"?[,;\t]*\s*', re.IGNORECASE).fullmatch


class CsvHeader(Struct, frozen=True):
    delimiter: str
    names: list[str]
    sample: list[list[str]]
    """The first rows."""
    lines_above: int = 0
    """The lines before the rows begin, the header's too."""
    start: int = 0
    """Where in the text that is."""
    above: Sequence[list[str]] = ()
    """The cells of the lines above the header."""
    is_written: bool = True
    """False where the file has no header, and its columns are known by their numbers."""


class _Record(Struct):
    cells: list[str]
    first_line: int
    next_line: int


def find_header(text: str, options: ReadOptions) -> CsvHeader:
    """Finds the first line that names the most of the columns sought, under any delimiter."""
    head, mapping = text[:HEAD_LENGTH], options.mapping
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

    records = {mark: list(_records(lines, skipped, mark)) for mark in delimiters}
    header = _best_header(records, lines, options)
    if header is None:
        raise BadInput("the CSV has no header: start with a line that names the columns, or check header_row")
    if options.header_row == 0 or not (options.header_row or _count_sought(header, mapping)):
        header = _without_header(records, options) or header
    if header.is_written and not options.header_row and not mapping.has_value_among(header.names):
        # The table may follow a long preamble, or another table.
        lines = io.StringIO(head, newline="").readlines()
        sought = mapping.parts["value"][0].casefold()
        if line := next((at for at in range(_HEAD_LINES, len(lines)) if sought in lines[at].casefold()), 0):
            further = {mark: list(_records(lines[: line + _HEAD_LINES], 0, mark)) for mark in delimiters}
            header = _best_header(further, lines, options) or header
    check_limit(len(header.names), MAX_COLUMNS, "columns")
    start = sum(map(len, lines[: header.lines_above]))
    if start == HEAD_LENGTH < len(text):
        raise BadInput(f"the CSV's header is longer than {HEAD_LENGTH:,} characters: check its quotes and line ends")
    return structs.replace(header, start=start)


def _best_header(records: dict[str, list[_Record]], lines: list[str], options: ReadOptions) -> CsvHeader | None:
    mapping = options.mapping
    candidates = [found for mark in records for found in _candidates(records[mark], lines, mark, options)]
    if not candidates:
        return None
    best = max(candidates, key=lambda candidate: candidate[0])[1]
    for _, earlier in candidates:
        # A logger that gains a column writes a wider header, and the rows above it are data too.
        names, later = ({fold(name) for name in each.names if name} for each in (earlier, best))
        is_alike = len(names & later) > 1 or (earlier.delimiter == best.delimiter and names < later)
        if is_alike and earlier.lines_above < best.lines_above and any(map(has_number, earlier.sample)):
            is_mapped_alike = not mapping.mapped or _count_sought(earlier, mapping) == _count_sought(best, mapping)
            best = earlier if is_mapped_alike and mapping.has_value_among(earlier.names) else best
    if options.header_row or not best.above or not best.sample or not starts_as_number(best.sample[0][0]):
        return best
    # The log was cut, so that it starts with rows and has its header further down.
    shape = list(map(is_word, best.sample[0]))
    rows = takewhile(lambda cells: starts_as_number(cells[0]) and list(map(is_word, cells)) == shape, best.above[::-1])
    first = len(best.above) - len(list(rows))
    if first == len(best.above) or len(shape) == 1:
        return best
    if first and len(own := best.above[first - 1]) == len(shape) and _heads_numbers(own, best.above[first:]):
        return best  # Those rows have a header of their own, so they are another table.
    return structs.replace(best, above=best.above[:first], lines_above=records[best.delimiter][first].first_line)


def _candidates(
    records: list[_Record], lines: list[str], delimiter: str, options: ReadOptions
) -> Iterator[tuple[tuple[int, ...], CsvHeader]]:
    """Each line that could be the header, with a score."""
    mapping, widest_above = options.mapping, 0
    rows = [record.cells for record in records]
    for index, record in enumerate(records[: 1 if options.header_row else None]):
        names = [cell.strip() for cell in record.cells]
        width = sum(map(bool, names))
        # Data may spell a column's name too; a header is wider than any title, or has numbers close below it.
        if width > widest_above or (not has_number(names) and any(map(has_number, rows[index + 1 : index + 4]))):
            below = rows[index + 1 : index + 1 + _SAMPLE_ROWS]
            sample = list(takewhile(lambda cells: has_number(cells) or not mapping.has_value_among(cells), below))
            is_quoted = [lines[found.first_line].startswith('"') for found in records[index : index + 2]]
            if _lacks_row_names(names, sample, all(is_quoted)):
                names = ["", *names]
            fits = 2 * sum(len(row) == len(names) for row in sample) >= len(sample)
            header = CsvHeader(delimiter, names, sample, record.next_line, above=rows[:index])
            sought = _count_sought(header, mapping)
            is_wide = width > 1 or _is_numbered(names)
            yield (sought, fits or len(sample) < len(below), is_wide, bool(sample), not has_number(names)), header
            if sought and fits and width > 1 and len(sample) == _SAMPLE_ROWS and has_number(sample[0]):
                return
        if not names[0].startswith("#"):
            widest_above = max(widest_above, width)


def _without_header(records: dict[str, list[_Record]], options: ReadOptions) -> CsvHeader | None:
    """Numbers the columns of a file whose first row is like the rest."""
    widths = {mark: Counter(len(each.cells) for each in found).most_common(1)[0][0] for mark, found in records.items()}
    # A comma may be a decimal mark, and a space part of a time.
    marks = sorted(records, key=lambda mark: (widths[mark] == 1 or (mark == " " and len(widths) > 1), mark == ","))
    mark = ";" if options.decimal == "comma" and marks[0] == "," and ";" in records else marks[0]
    rows = [record.cells for record in records[mark]]
    first = next((at for at, cells in enumerate(rows) if len(cells) == widths[mark] and cells[0][:1] != "#"), 0)
    sample = rows[first : first + _SAMPLE_ROWS]
    if options.header_row != 0:
        is_words = any(map(is_word, sample[0])) and not has_number(sample[0])
        if is_words or _is_numbered(sample[0]) or _heads_numbers(sample[0], sample[1:]):
            return None
        if sample[0] == ["0"] and len(sample) > 1 and all("." in cells[0] for cells in sample[1:]):
            raise BadInput("the first line, 0, may be a number or pandas' header: set header_row=0 or value=0")
    names = [str(number + 1) for number in range(widths[mark])]
    is_by_field = all(field == column for field, column in options.mapping.mapped.items())
    if len(names) == 1 and is_by_field:
        names = ["value"]
    elif len(names) == 2 and is_by_field and starts_as_date(sample[0][0]):
        names = ["time", "value"]
    return CsvHeader(mark, names, sample, records[mark][first].first_line, above=rows[:first], is_written=False)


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


def _count_sought(header: CsvHeader, mapping: Mapping) -> int:
    found = mapping.folded.intersection(map(fold, header.names))
    if has_number(found) and not (_is_numbered(header.names) or _heads_numbers(header.names, header.sample)):
        found -= {str(number + 1) for number in range(len(header.names))}  # value=2 then counts columns.
    return len(found)


def _is_numbered(cells: list[str]) -> bool:
    """Whether a row is what pandas writes above an index and columns that have no names."""
    return len(cells) > 1 and cells == ["", *map(str, range(len(cells) - 1))]


def _heads_numbers(cells: list[str], below: Sequence[list[str]]) -> bool:
    """Whether a row has a word above a column of numbers."""
    columns = zip(cells, *below[:5], strict=False)
    return any(is_word(cell) and has_number(rest) and not any(map(is_word, rest)) for cell, *rest in columns)


def _lacks_row_names(names: list[str], sample: list[list[str]], is_quoted: bool) -> bool:
    """Whether rows start with a name that has no heading, as R's write.table writes them."""
    longer = [row for row in sample if len(row) == len(names) + 1]
    if 2 * len(longer) <= len(sample) or not any(row[-1].strip() for row in longer):
        return False
    row_names = [row[0] for row in sample]
    if is_quoted:
        return len(set(row_names)) == len(sample)
    return len(names) > 1 and len(sample) > 2 and row_names == [str(k + 1) for k in range(len(sample))]
