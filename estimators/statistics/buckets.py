"""Values that are known only by their buckets, as rows of lower edge, upper edge and weight."""

import numpy as np

from estimators.numeric import LARGEST, Array
from estimators.statistics.base import FORGOTTEN_SHARE

MAX_BUCKETS = 2048


def pooled(rows: Array) -> Array:
    """Equal buckets as one. While there are too many, edges are rounded outward to ever fewer bits."""
    rows = _distinct(rows[rows[:, 2] > rows[:, 2].sum() * FORGOTTEN_SHARE])
    for bits in (40, 30, 24, 20, 16, *range(13, 0, -1)):
        if len(rows) <= MAX_BUCKETS:
            break
        fractions, exponents = np.frexp(rows[:, :2])
        fractions = np.column_stack([np.floor(fractions[:, 0] * 2**bits), np.ceil(fractions[:, 1] * 2**bits)])
        rows = _distinct(np.column_stack([np.ldexp(fractions, exponents - bits).clip(-LARGEST, LARGEST), rows[:, 2]]))
    return rows


def _distinct(rows: Array) -> Array:
    if not len(rows):
        return rows
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    starts = np.flatnonzero(np.concatenate([[True], (rows[1:, :2] != rows[:-1, :2]).any(axis=1)]))
    return np.column_stack([rows[starts, :2], np.add.reduceat(rows[:, 2], starts)])
