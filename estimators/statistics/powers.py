"""The terms of a polynomial regression: a constant, every feature, then their squares, and so on."""

from functools import lru_cache
from math import comb
from typing import Any

import numpy as np

from estimators.numeric import Array


def terms_of(rows: Array, degree: int) -> Array:
    """The regression's terms for one row or many. Each has the features and then the response, which stays last."""
    width = rows.shape[-1] - 1
    terms = np.empty((*rows.shape[:-1], width * degree + 2))
    terms[..., 0] = 1.0
    terms[..., 1 : width + 2] = rows
    for start in range(1 + width, width * degree + 1, width):
        terms[..., start : start + width] = terms[..., start - width : start] * rows[..., :-1]
    terms[..., -1] = rows[..., -1]
    return terms


@lru_cache(maxsize=64)
def _binomials(width: int, degree: int) -> tuple[Any, ...]:
    entries = [
        (1 + (low - 1) * width + at if low else 0, 1 + (high - 1) * width + at, at, high - low, comb(high, low))
        for at in range(width)
        for high in range(1, degree + 1)
        for low in range(high)
    ]
    return tuple(np.array([*entries, (0, 1 + width * degree, width, 1, 1)]).T)


def shift_matrix(shift: Array, degree: int) -> Array:
    """The upper triangle T for which terms_of(row − shift) = terms_of(row) @ T."""
    rows, columns, entries, powers, ways = _binomials(len(shift) - 1, degree)
    matrix = np.eye((len(shift) - 1) * degree + 2)
    matrix[rows, columns] = ways * (-shift[entries]) ** powers
    return matrix
