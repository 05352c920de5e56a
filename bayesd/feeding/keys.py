"""Rows as they are compared: by their parsed time, estimator and values, however those were written."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from app.ingest.batch import factorize
from app.ingest.naming import as_name_part
from app.ingest.table import Cells, as_list
from estimators.inputs.rows import BOOLEANS, GAPS

KEY = np.dtype([("time", "<i8"), ("name", "<u4"), ("value", "<u4")])
"""Milliseconds, or the row's place if it has no time; and two checksums."""
IS_NO_NUMBER, HAS_FRACTION = 1, 2
"""The lowest bits of `value`."""
Keys: TypeAlias = NDArray[np.void]
Hashes: TypeAlias = NDArray[np.uint64]

_NOISE_BITS = np.uint64(20)


def mix(*columns: NDArray[Any]) -> Hashes:
    """A hash of each row of these integer columns."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed


def hash_names(columns: Sequence[Cells], count: int) -> NDArray[np.uint32]:
    parts = [np.zeros(count, np.uint64)]
    for cells in columns:
        is_text = not isinstance(cells, list | np.ndarray)
        texts, codes = cells.factorize() if is_text else factorize(list(map(as_name_part, as_list(cells))))  # type: ignore[union-attr]
        parts.append(np.array([crc32(text.encode()) for text in texts], np.uint64)[codes])
    return mix(*parts).astype(np.uint32)


def hash_values(columns: Sequence[Cells]) -> NDArray[np.uint32]:
    """A checksum of each row of these columns, of which the first is the value's."""
    parts = list(map(_hash_cells, columns))
    hashes: NDArray[np.uint32] = (mix(*(part for part, _ in parts)) << np.uint64(2)).astype(np.uint32) | parts[0][1]
    return hashes


def _hash_cells(cells: Cells) -> tuple[Hashes, NDArray[np.uint32]]:
    """A hash of each cell, and its flags."""
    items = cells if isinstance(cells, list | np.ndarray) else cells.floats()
    if isinstance(items, list):
        numbers = np.array([item if type(item) is float else _number(item) for item in items], float)
    else:
        numbers = items.astype(float)
    is_other = np.isnan(numbers)
    checksums = np.zeros(0, np.uint64)
    if is_other.any() and not isinstance(cells, np.ndarray):
        rows = np.flatnonzero(is_other)
        if isinstance(cells, list):
            texts, codes = factorize(["" if cells[row] is None else str(cells[row]).strip() for row in rows.tolist()])
        else:
            texts, codes = cells[rows].factorize()
        numbers[rows] = np.array(list(map(_number, texts)))[codes]
        checksums = np.array([0 if text.lower() in GAPS else crc32(text.encode()) for text in texts], np.uint64)[codes]
        is_other = np.isnan(numbers)
        checksums = checksums[is_other[rows]]
    bits = (numbers + 0.0).view(np.uint64)
    # Programs that save a file anew may change the last digits of a long fraction.
    has_fraction = numbers > np.floor(numbers)
    bits = np.where(has_fraction, bits >> _NOISE_BITS << _NOISE_BITS, bits)
    bits[is_other] = checksums if len(checksums) else 0
    return bits, (is_other * IS_NO_NUMBER | has_fraction * HAS_FRACTION).astype(np.uint32)


def _number(cell: Any) -> float:
    try:
        return float(BOOLEANS.get(cell.strip().lower(), cell) if type(cell) is str else cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
