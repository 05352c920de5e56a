"""Reads a CSV block by block, and tells its rows from later headers, titles, rows of units and other tables."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import BadInput
from app.ingest.csv.cells import has_number, is_word, lacks_digit_first, starts_as_date
from app.ingest.csv.header import CsvHeader, find_header
from app.ingest.csv.rows import OpenQuote, read_regular, split_rows
from app.ingest.csv.section import Section
from app.ingest.csv.table import CsvTable, Part
from app.ingest.csv.totals import Totals, is_labelled
from app.ingest.limits import MAX_HEADERS, MAX_NOTES, MAX_ROWS, check_limit, count_lines
from app.ingest.mapping import fold
from app.ingest.messages import show
from app.ingest.options import ReadOptions
from app.pacing import encoded

_MOST_UNIT_ROWS = 4
_MOST_TITLE_ROWS = 100
_is_unit = re.compile(
    r"[\[(].*[\])]|.*[°%µ²³℃].*|\w{1,4}/\w{1,4}|deg ?\w*|units?|[CFK]|[mkMG]?(V|A|W|Wh|Hz|B|J|N)|[hkM]?Pa|m?bar|psi"
    r"|pp[mb]|[mck]?m|[mk]?g|[mn]?s|sec|m?[lL]|lux|lx|rpm|dB\w?|Volts?|Celsius|USD|EUR"
).fullmatch
_BYTE_ORDER_MARK = re.compile("\ufeff(?<![^\r\n]\ufeff)")
"""At the start of a line, where files were joined."""
_is_key_heading = re.compile(
    r"(date[ _/]?)?time(stamp)?|date|datum|zeit|ts|hour|day|week|month|year"
    r"|(\w+[ _])?id|name|sensor|device|host|site|station|room|location",
    re.IGNORECASE,
).fullmatch
_has_blank_line = re.compile(rb"\n\r?\n[^\r\n]|\r\r[^\r\n]").search


class CsvReader:
    """The reader of one file. Lines without a number wait until the next row shows what they are."""

    def __init__(self, header: CsvHeader, options: ReadOptions) -> None:
        if options.rows is not None:
            raise BadInput("rows= finds an array in JSON, but this body is a table: leave it out")
        self._header, self._options = header, options
        self._lines_read = header.lines_above
        self._rest = ""
        """The start of a row whose quoted cell goes on in the next block."""
        self._parts: list[Part] = []
        self._notes: list[str] = []
        self._waiting: list[tuple[int, list[str]]] = []
        self._is_skipping = False
        self._follows_blank = self._blanks_are_usual = False
        self._section = Section(header.names, header.delimiter, header.sample)
        self._totals = Totals(self._section, options)
        self._titles = {cells[0] for cells in header.above if is_word(cells[0])}
        mapping, names = options.mapping, {fold(name) for name in header.names if name}
        needed = mapping.folded if mapping.mapped else {"value", "time", *map(fold, mapping.name_columns)}
        self._needed = names & needed or names
        """The columns that a later header must have, to continue the data."""
        if not header.is_written:
            self._note(
                "the file has no header, so its columns are " + ", ".join(header.names[:3]) + ", …" * (len(names) > 3)
            )
        elif not options.header_row and any(len(cells) > 1 and has_number(cells) for cells in header.above):
            self._note(f"the lines above line {header.lines_above} are no part of the table, and were skipped")

    def read(self, text: str, start: int = 0, *, is_last: bool) -> CsvTable:
        """Reads the next whole lines of the file, from `start` in `text`."""
        if self._rest:
            text, self._rest = self._rest + text, ""
        if "\ufeff" in text:
            text = text[:start] + _BYTE_ORDER_MARK.sub("", text[start:])
        lines = count_lines(text) if not is_last or len(text) > 2 * MAX_ROWS else 0
        check_limit(lines, 2 * MAX_ROWS, "lines")
        if not self._read_regular(encoded(text, start)):
            try:
                self._read_rows(split_rows(text[start:], self._header.delimiter, self._lines_read))
            except OpenQuote as error:
                if is_last:
                    raise
                self._rest = error.rest
        self._lines_read += lines - count_lines(text[:start]) - count_lines(self._rest)
        if is_last:
            self._end_waiting()
        self._hand_over(is_ended=is_last)
        table = CsvTable(self._parts, self._header, self._options)
        table.notes, self._parts, self._notes = self._notes, [], []
        if not is_last and self._options.decimal is None:
            with suppress(BadInput):
                self._options = self._options.but(decimal=table.decimal_mark())
        return table

    def _read_regular(self, data: bytes) -> bool:
        """Reads the text all at once, if every line of it is a plain row."""
        section = self._section
        if self._waiting or self._is_skipping or self._follows_blank:
            return False
        columns = read_regular(data, section.delimiter, len(section.names))
        if columns is None or not self._are_plain(columns, data):
            return False
        if not section.sample:
            section.learn_from(
                [list(cells) for cells in zip(*(each[:20].to_pylist() for each in columns), strict=True)]
            )
        section.add_columns(columns)
        self._follows_blank = data.endswith((b"\n\n", b"\n\r\n"))
        return True

    def _are_plain(self, columns: list[pa.Array], data: bytes) -> bool:
        section = self._section
        key = section.numeric[0] if section.numeric else 0
        keys = columns[key]
        is_odd = lacks_digit_first(keys)
        if has_number(section.names):
            is_odd |= pc.equal(columns[0], section.names[0]).to_numpy(zero_copy_only=False)
        if not is_odd.any():
            return True
        rows = np.flatnonzero(is_odd)
        odd = [pc.utf8_trim_whitespace(column if len(rows) == len(keys) else column.take(rows)) for column in columns]
        names = pa.array([name.lower() for name in section.names if name], pa.string())
        is_empty = np.logical_and.reduce([pc.binary_length(cells).to_numpy() == 0 for cells in odd])
        if is_empty.any() or any(pc.is_in(pc.utf8_lower(cells.unique()), names).true_count for cells in odd):
            return False
        if is_odd[0] and not section.has_rows and section.numeric:
            return False  # Perhaps units.
        words = odd[key].unique()
        if len(words) < 20 and not any(map(is_word, words.to_pylist())):
            return True
        if section.numeric and any(map(_is_key_heading, odd[0].unique().slice(0, _MOST_TITLE_ROWS).to_pylist())):
            return False
        return len(section.numeric) < 2 and not _has_blank_line(data)

    def _read_rows(self, rows: Iterable[tuple[int, list[str]]]) -> None:
        for line, cells in rows:
            section = self._section
            if not has_number(cells) or (cells[0] == section.names[0] and self._is_header(cells)):
                if "".join(cells).strip():
                    self._read_words(line, cells)
                else:
                    self._read_blank()
            elif cells[0] in self._titles and 0 in section.numeric:
                self._read_words(line, cells)
            elif not self._is_skipping and not self._is_aside(line, cells):
                if self._waiting:
                    self._settle_waiting(cells)
                elif self._follows_blank and section.has_rows and not is_labelled(cells):
                    self._blanks_are_usual = True
                self._follows_blank = False
                if not self._is_skipping:
                    self._add(cells)

    def _is_aside(self, line: int, cells: list[str]) -> bool:
        """Whether a row is one of a block that has words in place of dates, and stands apart from the dated rows."""
        section = self._section
        if not (self._follows_blank and section.has_rows and section.sample) or self._blanks_are_usual or self._waiting:
            return False
        if not is_word(cells[0]) or is_labelled(cells) or not all(starts_as_date(row[0]) for row in section.sample[:2]):
            return False
        self._note(f"line {line} has no date and stands apart from the rows, so it was skipped")
        return True

    def _read_blank(self) -> None:
        above = self._waiting[-1][1] if self._waiting else []
        if len(above) == len(self._section.names) > 1 and all(above):
            self._blanks_are_usual = True  # No header has one below it, unless every row has.
        self._follows_blank = True

    def _add(self, cells: list[str]) -> None:
        section = self._section
        if len(cells) < len(section.names) and is_labelled(cells) and 0 in section.numeric:
            cells = cells + [""] * (len(section.names) - len(cells))
        if len(section.sample) < 5 and cells not in section.sample:
            section.learn_from([cells])
        section.add(cells)

    def _read_words(self, line: int, cells: list[str]) -> None:
        section = self._section
        if self._is_header(cells):
            self._start_section([cell.strip() for cell in cells])
        elif self._is_skipping:
            pass
        elif self._waiting and not section.numeric and len(cells) == len(self._waiting[-1][1]):
            self._settle_waiting(cells)
            if not self._is_skipping:
                section.add(cells)
        elif self._waiting or not self._is_row(cells):
            self._waiting.append((line, cells))
            if len(self._waiting) > _MOST_TITLE_ROWS:
                self._add_waiting()
        else:
            section.add(cells)
            self._follows_blank = False

    def _is_row(self, cells: list[str]) -> bool:
        """Whether a line without a number is data all the same, with gaps or labels."""
        section = self._section
        if len(cells) != len(section.names) or (cells[0] in self._titles and cells[0].startswith("#")):
            return False
        if not section.numeric:
            return (section.has_rows or not any(_is_unit(cell.strip()) for cell in cells) or len(cells) == 1) and (
                not self._follows_blank or len(cells) == 1
            )
        return not any(is_word(cells[at]) for at in section.numeric) and (
            section.has_rows or not self._are_units(cells)
        )

    def _is_header(self, cells: list[str]) -> bool:
        section = self._section
        if len(cells) == 1 and not section.numeric:
            return False  # A label may spell its column's name.
        if not self._needed <= {*map(fold, cells)}:
            return False
        if [cell.strip() for cell in cells] == section.names:
            return self._header.is_written
        is_marked = bool(section.numeric) or self._follows_blank or len(cells) != len(section.names)
        return (is_marked or len(self._needed) > 1) and all(
            is_word(cell) or not cell.strip() or cell in section.names for cell in cells
        )

    def _start_section(self, names: list[str]) -> None:
        section = self._section
        # Lines that are not as wide as the rows, or that stood above the first header too, are this one's title.
        self._waiting = [
            (line, cells)
            for line, cells in self._waiting
            if sum(map(bool, cells)) == len(section.names) > 1 and cells[0] not in self._titles
        ]
        self._add_waiting()
        self._is_skipping = False
        if [*filter(None, names)] == [*filter(None, section.names)] and len(names) < len(section.names):
            names = section.names  # R's row names, or a delimiter at the end.
        if names == section.names and len(self._parts) >= MAX_HEADERS // 2:
            section.has_rows = False  # So many files were joined that looking for the footer of each would be slow.
            return
        self._hand_over(is_ended=True)
        check_limit(len(self._parts), MAX_HEADERS, "different headers")
        self._section = Section(names, section.delimiter, section.sample if names == section.names else ())
        self._totals = Totals(self._section, self._options)

    def _settle_waiting(self, row: list[str]) -> None:
        """Decides what the waiting lines are, now that `row` follows them."""
        section, waiting = self._section, self._waiting
        if not section.has_rows:
            if not section.sample:
                section.learn_from([row])
            while waiting and len(section.units) < _MOST_UNIT_ROWS and self._are_units(waiting[0][1]):
                line, cells = waiting.pop(0)
                section.units.append(cells)
                self._note(f"line {line} was taken for the columns' units, and skipped")
        else:
            self._find_another_table([row] * len(waiting))
        self._add_waiting()

    def _find_another_table(self, rows_below: list[list[str]]) -> None:
        """Starts skipping if a waiting line heads another table. `rows_below` has a row to judge each line by."""
        for (line, cells), row in zip(self._waiting, rows_below, strict=False):
            if self._heads_another_table(cells, row):
                self._is_skipping, self._waiting = True, []
                names = show(self._section.delimiter.join(cells))
                self._note(f"the table at line {line} ({names}) lacks the columns that are read, and was skipped")
                return
            if len(self._section.numeric) > 1 and len(set(cells)) == len(row) and all(map(is_word, cells)):
                self._note(f"line {line} was taken for a bad row: if it heads another table, put a blank line above it")

    def _are_units(self, cells: list[str]) -> bool:
        section, mapping = self._section, self._options.mapping
        if len(cells) > len(section.names) + 1 or not any(map(is_word, cells)):
            return False
        numeric = [at for at in section.numeric if at < len(cells)]
        values = [at for at in numeric if mapping.has_value_among([section.names[at]])]
        others = [at for at in numeric if at not in values and has_number(row[at] for row in section.sample[:1])]
        if any(_is_unit(cells[at].strip()) for at in values):
            return True
        is_alone = len(cells) > 1 and not any(cell.strip() for at, cell in enumerate(cells) if at not in numeric)
        return (bool(others) or is_alone) and any(is_word(cells[at]) for at in numeric)

    def _heads_another_table(self, cells: list[str], row: list[str]) -> bool:
        """Whether a line is a header, and not a bad row. It takes more than words where numbers are due."""
        section = self._section
        filled = [cell for cell in cells if cell.strip()]
        if len(filled) < 2 or not all(map(is_word, filled)) or len(row) != len(cells):
            return False
        if any(cell and cell == above for known in section.sample for cell, above in zip(cells, known, strict=False)):
            return False  # It has a name or label that earlier rows have.
        is_set_apart = self._follows_blank and not self._blanks_are_usual
        shares_a_name = not {*map(fold, section.names)}.isdisjoint(map(fold, filled))
        if len(row) != len(section.names):
            return is_set_apart or shares_a_name or bool(section.numeric)
        if not section.numeric:
            return is_set_apart and (shares_a_name or has_number(row))
        starts_again = 0 in section.numeric and len(section.sample) > 1 and row[0] == section.sample[0][0]
        is_headed = bool(_is_key_heading(cells[0].strip()))
        return is_set_apart or shares_a_name or starts_again or is_headed or (0 in section.numeric and is_word(row[0]))

    def _end_waiting(self) -> None:
        """At the end of the file, lone words under dated rows or a blank line are a footnote."""
        section = self._section
        is_marked = 0 in section.numeric or (self._follows_blank and not self._blanks_are_usual)
        if section.has_rows and is_marked and len(section.names) > 1:
            while self._waiting and (sum(map(bool, cells := self._waiting[-1][1])) == 1 or cells[0].startswith("#")):
                self._note(f"line {self._waiting.pop()[0]} was taken for a footnote, and skipped")
        self._add_waiting()

    def _add_waiting(self) -> None:
        if self._follows_blank and self._section.has_rows:
            self._find_another_table([cells for _, cells in self._waiting[1:]])
        for _, cells in self._waiting:
            self._section.add(cells)
        self._waiting, self._follows_blank = [], False

    def _hand_over(self, *, is_ended: bool) -> None:
        section = self._section
        columns, faults = self._totals.take(is_ended, self._note)
        if len(columns[0]) or not self._parts:
            self._parts.append(Part(section.names, section.units, columns, faults))

    def _note(self, note: str) -> None:
        if len(self._notes) < MAX_NOTES:
            self._notes.append(note)


def read_csv(text: str, options: ReadOptions) -> CsvTable:
    header = find_header(text, options)
    table, end = CsvReader(header, options).read(text, header.start, is_last=True), text[-200:]
    lines = count_lines(text) + 1 - count_lines(end[len(end.rstrip()) :])
    if lines == header.lines_above + table.count:
        table.first_line = header.lines_above + 1
    return table
