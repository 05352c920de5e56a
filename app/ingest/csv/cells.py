"""Telling numbers, gaps and words apart among a CSV's cells, which is how headers and footers are known."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from estimators.inputs.rows import BOOLEANS, GAPS

# Dates count as numbers, also those that start with a month or a weekday. 1/s and 10^3 are units.
_starts_as_number = re.compile(
    r"\s*(?:[-+−]?[$€£¥]?[-+−]?[.,]?\d(?!/[^\W\d]{1,3}\s*$|0\^)"
    r"|(?:(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.,]? ){1,2}\d.*\d{4})",
    re.IGNORECASE,
).match
_starts_as_date = re.compile(r"\s*(\d{1,4}[-/.]\w{1,3}[-/.]\d|1\d{9}(\d{3})*\b|[a-z]{3}.*\d{4})", re.IGNORECASE).match


def starts_as_number(cell: str) -> bool:
    return _starts_as_number(cell) is not None


def starts_as_date(cell: str) -> bool:
    return _starts_as_date(cell) is not None


def has_number(cells: Iterable[str]) -> bool:
    return any(map(_starts_as_number, cells))


def is_word(cell: str) -> bool:
    """Whether a cell could name a column: it is no number, gap or boolean."""
    text = cell.strip().lower()
    return not (text in GAPS or _starts_as_number(text) or (len(text) > 1 and text in BOOLEANS))


def first_bytes(column: pa.Array) -> NDArray[np.uint8]:
    """Each cell's first byte, or a space for an empty cell. A look at these rules out nearly all rows."""
    _, offsets, data = column.buffers()
    if not data:
        return np.full(len(column), ord(" "), np.uint8)
    bounds = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    found = np.frombuffer(data, np.uint8).take(bounds[:-1], mode="clip")
    found[bounds[:-1] == bounds[1:]] = ord(" ")
    return found


def lacks_digit_first(column: pa.Array) -> NDArray[np.bool_]:
    found = first_bytes(column)
    return (found < ord("+")) | (found > ord("9"))
