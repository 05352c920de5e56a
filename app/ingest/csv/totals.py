"""The row of totals that a spreadsheet may end with."""

import re
from typing import Literal

from app.ingest.csv.header import CsvHeader, starts_as_number

_WORD = r"(?:(?:grand )?totals?|sum|summe|gesamt|totaal|totale):?"
_is_word = re.compile(_WORD, re.IGNORECASE).fullmatch
may_be_totals = re.compile(rf'[\s",;|]*{_WORD}[ "]*[,;|\t]', re.IGNORECASE).match
"""Whether a line begins as a row of totals does."""


def is_labelled_total(cells: list[str]) -> bool:
    return _is_word(next(filter(None, cells), "")) is not None and any(map(starts_as_number, cells))


def judge_totals(cells: list[str], layout: CsvHeader) -> Literal["keep", "drop"] | None:
    """Whether a last row labelled Total is data. None where it could as well be a sensor of that name."""
    column = next(index for index, cell in enumerate(cells) if cell)
    rows = [row for row in layout.sample if len(row) >= len(cells)]
    if rows and [cell.strip() for cell in rows[-1][: len(cells)]] == cells:
        rows.pop()
    if rows and all(starts_as_number(row[column]) for row in rows):
        return "drop"
    if any(row[column].strip() == cells[column] for row in rows):
        return "keep"
    if rows and any(not cell and all(row[index].strip() for row in rows) for index, cell in enumerate(cells)):
        return "drop"
    return None
