"""The rows that sum up a table: totals, averages and the like, with a label or without."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import BadInput
from app.ingest.csv.cells import has_number, is_word, lacks_digit_first, starts_as_date, starts_as_number
from app.ingest.csv.section import Section, without_rows
from app.ingest.messages import show
from app.ingest.numerals import Notation, holds, split_units, to_floats
from app.ingest.options import ReadOptions

_TOTAL = (
    r"(?:sub-? ?)?(?:totals?|sum|summe|somme|suma|somma|som|totaal|totale|totaux)|gesamt\w*|zwischensumme|итого|合计"
)
_STATISTIC = (
    r"averages?|avg|mean|median|min(?:imum)?|max(?:imum)?|count|std\.? ?(?:dev)?|stdev|sd|standard deviation|variance"
    r"|mittel(?:wert)?|durchschnitt|anzahl|moyenne|media|promedio|gemiddelde?"
)
_LABEL = rf"(?i)^(?:[\w-]+ ){{0,2}}(?:{_TOTAL}|{_STATISTIC})(?:[ .:].{{0,30}})?$"
_is_label = re.compile(_LABEL).match
_is_total = re.compile(rf"(?:grand )?(?:{_TOTAL}):?", re.IGNORECASE).fullmatch
_is_statistic = re.compile(rf"(?:{_STATISTIC})[.:]?", re.IGNORECASE).fullmatch
_LONGEST_FOOTER = 20
_DOUBT = "this row may sum up the others: set totals=drop to leave it out, or totals=keep"

_Verdict = Literal["keep", "drop", "doubt"]


def is_labelled(cells: list[str]) -> bool:
    return _is_label(_label(cells)) is not None and has_number(cells)


class Totals:
    """Takes the summary rows out of one section, as its rows come."""

    def __init__(self, section: Section, options: ReadOptions) -> None:
        self._section, self._options = section, options
        self._sum, self._count = 0.0, 0
        """Of the values in earlier blocks of the file."""
        width = len(section.names)
        value = next(
            (at for at, name in enumerate(section.names) if options.mapping.has_value_among([name])), width - 1
        )
        self._order = [*range(width)] if value else [*range(1, width), 0]
        """The columns as they are looked at: the labels are sought in the first, which is not the value's."""
        self._summed = self._order.index(value)

    def take(self, is_ended: bool, note: Callable[[str], None]) -> tuple[list[pa.Array], dict[int, str]]:
        """The section's rows so far. Last rows that could be a footer stay in it, until what follows them is known."""
        columns, faults = self._section.take()
        count = len(columns[0])
        if self._options.totals == "keep" or not count:
            return columns, faults
        view = [columns[at] for at in self._order]
        footer: dict[int, list[str]] = {}
        for row in range(count - 1, max(count - _LONGEST_FOOTER, 0) - 1, -1):
            if row in faults or not self._could_be_footer(cells := _cells(view, row), view, row):
                break
            footer = {row: cells} | footer
        end = count - len(footer)
        dropped = self._subtotals(view, count if is_ended else end)
        if footer or not is_ended:
            values = np.delete(self._numbers(view[self._summed][:end]), [r for r in dropped if r < end])
            values = values[np.abs(values) < 1e300]
            self._sum, self._count = self._sum + float(values.sum()), self._count + len(values)
        if is_ended:
            verdicts = {
                row: self._judge(cells, list(footer.values())) for row, cells in footer.items() if row not in dropped
            }
            if self._sums_up_twice([*footer.values()]):
                verdicts = {row: "drop" if verdict == "doubt" else verdict for row, verdict in verdicts.items()}
            doubtful = [row for row, verdict in verdicts.items() if verdict == "doubt"]
            dropped += [row for row, verdict in verdicts.items() if verdict == "drop"]
            if self._options.totals == "drop":
                dropped += doubtful
            else:
                faults |= dict.fromkeys(doubtful, _DOUBT)
        if dropped:
            first = show(self._section.delimiter.join(_cells(columns, dropped[0])))
            which = f"{first} was" if len(dropped) == 1 else f"{len(dropped):,} rows, from {first} on, were each"
            note(f"{which} left out as a summary of other rows; totals=keep counts such rows")
        if footer and not is_ended:
            self._section.add_columns([column[end:] for column in columns])
            dropped += footer
        return without_rows(columns, faults, dropped)

    def _could_be_footer(self, cells: list[str], columns: list[pa.Array], row: int) -> bool:
        if len(cells) > 1:
            return is_labelled(cells) or (has_number(cells) and self._breaks_the_pattern(cells))
        # Nothing but its size marks the sum of a lone column, and small counts add up by chance.
        if row != len(columns[0]) - 1 or row + self._count < 3:
            return False
        *recent, last = self._numbers(columns[0][-4:]).tolist()
        if not (all(0 < value < last for value in recent) and last >= sum(recent) and (last >= 20 or last % 1)):
            return False
        return _agree(last, self._sum + sum(np.nan_to_num(self._numbers(columns[0][:-1])).tolist()), 1e-9)

    def _breaks_the_pattern(self, cells: list[str]) -> bool:
        """Whether a row has nothing but numbers where the others have a key, or a word in place of their date."""
        keys = [row[0] for row in self._rows_above(cells)]
        if not keys or starts_as_number(cells[0]):
            return False
        if cells[0]:
            return is_word(cells[0]) and all(map(starts_as_date, keys))
        return 2 * sum(map(bool, keys)) > len(keys) and not any(map(is_word, cells))

    def _compared(self, cells: list[str]) -> tuple[float, bool, bool]:
        """A row's value, and whether that is the sum of the rows above the footer, and their mean."""
        value, count = float(self._numbers(pa.array([cells[self._summed]]))[0]), self._count
        return value, count > 1 and _agree(value, self._sum, 1e-4), count > 1 and _agree(value, self._sum / count, 1e-3)

    def _sums_up_twice(self, footer: list[list[str]]) -> bool:
        """Whether a footer has both the sum and the mean, which is no chance."""
        found = [self._compared(cells) for cells in footer]
        return self._sum != 0 and any(is_sum for _, is_sum, _ in found) and any(is_mean for _, _, is_mean in found)

    def _judge(self, cells: list[str], footer: list[list[str]]) -> _Verdict:
        label, above = _label(cells), self._rows_above(*footer)
        value, is_sum, is_mean = self._compared(cells)
        if len(cells) == 1:
            return "doubt"
        if not is_word(label):
            if is_sum and value:
                return "drop" if abs(value) >= 10 or value % 1 else "doubt"  # Small counts add up by chance.
            # The rows may show fewer decimals than were summed.
            is_near = is_mean or (self._count > 2 and value != 0 and _agree(value, self._sum, 0.01))
            return "doubt" if is_near and all(row[self._summed] != cells[self._summed] for row in above) else "keep"
        if not is_labelled(cells):
            return "doubt"
        column = cells.index(label)
        if above and all(starts_as_number(row[column]) or is_labelled(row) for row in above):
            return "drop"
        if sum(row[column].strip() == label for row in [*above, *footer]) > 1:
            return "keep"
        if above and any(not cell and all(row[at].strip() for row in above) for at, cell in enumerate(cells)):
            return "drop"
        # Max may be a person, and total a sensor.
        labels = list(map(_label, footer))
        is_among_others = any(map(_is_total, labels)) or sum(map(bool, map(_is_statistic, labels))) > 1
        is_plain = _is_total(label) or _is_statistic(label)
        return "doubt" if is_sum or is_mean or (is_among_others and is_plain) else "keep"

    def _subtotals(self, columns: list[pa.Array], end: int) -> list[int]:
        """The labelled rows between the others: under dates or numbers, or as a spreadsheet's "North Total"."""
        keys = columns[0][:end]
        if len(columns) == 1 or not end:
            return []
        if self._order[0] in self._section.numeric:
            rows = np.flatnonzero(lacks_digit_first(keys))
            if not len(rows):
                return []
            labels = pc.utf8_trim_whitespace(
                pc.binary_join_element_wise(*(each.take(rows) for each in columns[:2]), " ")
            )
            found = rows[pc.match_substring_regex(labels, _LABEL).to_numpy(zero_copy_only=False)]
            return [row for row in found.tolist() if is_labelled(_cells(columns, row))]
        if b"otal" not in (keys.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
            return []
        named = pc.equal(keys[1:], pc.binary_join_element_wise(keys[:-1], "Total", " "))
        is_subtotal = pc.or_(named, pc.match_substring_regex(keys[1:], r"(?i)^sub-? ?total:?$"))
        return [row + 1 for row in pc.indices_nonzero(is_subtotal).to_pylist()]

    def _rows_above(self, *footer: list[str]) -> list[list[str]]:
        """The first rows of the section, without those of its footer."""
        rows = [[cells[at].strip() for at in self._order] for cells in self._section.sample]
        while rows and (rows[-1] in footer or is_labelled(rows[-1]) or not rows[-1][0]):
            rows.pop()
        return rows

    def _numbers(self, texts: pa.Array) -> np.ndarray:
        texts = pc.utf8_trim_whitespace(texts)
        notation = Notation(self._options.decimal, self._section.delimiter)
        notation.columns = [texts]
        with suppress(BadInput):
            mark = notation() if holds(texts, ".,") else "point"
            numbers = to_floats(texts, mark)
            return to_floats(split_units(texts)[0], mark) if np.isnan(numbers).all() else numbers
        return np.full(len(texts), np.nan)


def _label(cells: list[str]) -> str:
    return next(filter(None, map(str.strip, cells)), "")


def _cells(columns: list[pa.Array], row: int) -> list[str]:
    return [column[row].as_py().strip() for column in columns]


def _agree(shown: float, exact: float, tolerance: float) -> bool:
    """Whether a figure is the exact one, perhaps rounded to the decimals that it shows."""
    is_rounded = any(shown == round(exact, digits) for digits in (1, 2)) and shown % 1 != 0
    return is_rounded or math.isclose(shown, exact, rel_tol=tolerance)
