"""A summary as flat rows of single numbers, for tables, history and Prometheus."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import islice
from typing import Any, TypeAlias

from estimators.estimate import FIELDS
from estimators.kinds.base import Kind

Row: TypeAlias = tuple[str, float | None, float | None, float | None, float | None]
"""Quantity, value, sd, lower and upper."""


def flatten(summary: dict[str, Any], most: int, *, large_matrices: bool = True) -> list[Row]:
    """Up to `most` entries of each quantity, as `coefficients[1]` or `probabilities[ok]`; of labels, the likeliest."""
    quantities = summary["estimates"] | ({"predictive": summary["predictive"]} if summary["predictive"] else {})
    rows: list[Row] = []
    for name, estimate in quantities.items():
        fields = [estimate[field] for field in FIELDS]
        if type(fields[0]) is float:
            rows.append((name, fields[0], fields[1], fields[2], fields[3]))
        elif large_matrices or _matrix_size(fields[0]) <= most:
            rows += islice(_entries(name, fields, most), most)
    return rows


def names_by_probability(kind: Kind[Any]) -> dict[str, str]:
    """From a quantile's name by position to its name by probability: `quantiles[3]` to `quantiles[p=0.99]`."""
    probabilities = kind.params.__dict__.get("probabilities", ())
    return {f"quantiles[{position}]": f"quantiles[p={each!r}]" for position, each in enumerate(probabilities)}


def _matrix_size(value: Any) -> int:
    """The number of a matrix's entries, or 0 for what is not a matrix."""
    rows = [row for row in value if isinstance(row, list)] if isinstance(value, list) else []
    return sum(_matrix_size(row) or len(row) for row in rows)


def _entries(name: str, fields: list[Any], most: int) -> Iterator[Row]:
    shape = next((field for field in fields if isinstance(field, dict | list)), None)
    if shape is None:
        yield name, fields[0], fields[1], fields[2], fields[3]
        return
    keys: Any = range(len(shape)) if isinstance(shape, list) else shape
    if isinstance(shape, dict) and len(shape) > most:
        keys = nlargest(most, shape, key=lambda label: shape[label] if isinstance(shape[label], float) else 0.0)
    for key in keys:
        parts = [field[key] if isinstance(field, dict | list) else None for field in fields]
        yield from _entries(f"{name}[{key}]", parts, most)
