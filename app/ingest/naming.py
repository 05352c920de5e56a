"""Which estimator each row is for."""

from typing import Any

import numpy as np

from app.errors import BadInput
from app.ingest.batch import factorize
from app.ingest.limits import MAX_NAMES, check_limit
from app.ingest.mapping import Mapping, NamePattern
from app.ingest.messages import show
from app.ingest.table import Cells, Table, as_list
from app.names import are_names, check_name, escape
from estimators.inputs.rows import Indices
from estimators.pacing import paced, types_of


def read_names(table: Table, mapping: Mapping) -> tuple[list[str], dict[str, dict[str, str]]]:
    """Each row's estimator, and the tags of each name. A name is built and checked once, however many rows carry it."""
    columns = [table.require("name", column) for column in mapping.name_columns]
    is_whole = mapping.pattern is None and table.count <= MAX_NAMES
    if is_whole and isinstance(cells := columns[0], list) and types_of(cells) == {str} and are_names(cells):
        return cells, {}
    raw_values, codes = _combine(columns, table.count)
    names: list[str] = []
    tags: dict[str, dict[str, str]] = {}
    reasons = {}
    for code, raw in enumerate(raw_values):
        try:
            name, name_tags = build_name(raw, mapping.pattern)
        except BadInput as error:
            reasons[code] = str(error)
            name, name_tags = "", None
        names.append(name)
        if name_tags:
            # Different raw values can spell one name, as a.b + c and a + b.c do.
            tags.setdefault(name, name_tags)
    if reasons:
        for row in np.flatnonzero(np.isin(codes, list(reasons))).tolist():
            table.reject(row, "name", reasons[codes[row]])
    return list(map(names.__getitem__, paced(codes.tolist()))), tags


def build_name(raw: tuple[str, ...], pattern: NamePattern | None) -> tuple[str, dict[str, str] | None]:
    if "" in raw:
        column = pattern.columns[raw.index("")] if pattern else "name"
        raise BadInput(f"{show(column)} is empty, or is not text or a number: each row needs it to name its estimator")
    if pattern is None:
        return check_name(raw[0]), None
    return check_name(pattern.fill(*map(escape, raw))), dict(zip(pattern.tag_keys, raw, strict=True)) or None


def as_name_part(cell: Any) -> str:
    """A cell as part of a name, or empty text if it cannot be one."""
    if type(cell) is str:
        return cell
    if type(cell) is float and cell.is_integer():
        return str(int(cell))  # pandas turns a column of integers into floats as soon as it has a gap.
    return str(cell).lower() if isinstance(cell, int | float) and cell == cell else ""


def _combine(columns: list[Cells], rows: int) -> tuple[list[tuple[str, ...]], Indices]:
    """The distinct combinations of cells, and which of them each row has."""
    combinations: list[tuple[str, ...]] = [()]
    codes = np.zeros(rows, np.intp)
    for cells in columns:
        texts, column_codes = _factorize(as_list(cells)) if isinstance(cells, list | np.ndarray) else cells.factorize()
        check_limit(len(texts), MAX_NAMES, "distinct names")
        if len(combinations) == 1:
            combinations, codes = [(*combinations[0], text) for text in texts], column_codes
        else:
            pairs, codes = np.unique(codes * len(texts) + column_codes, return_inverse=True)
            check_limit(len(pairs), MAX_NAMES, "distinct names")
            combinations = [(*combinations[pair // len(texts)], texts[pair % len(texts)]) for pair in pairs.tolist()]
    return combinations, codes


def _factorize(cells: list[Any]) -> tuple[list[str], Indices]:
    if types_of(cells) not in ({str}, {int}):
        cells = list(map(as_name_part, cells))
    distinct, codes = factorize(cells)
    return list(map(str, distinct)), codes
