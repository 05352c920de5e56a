"""Reads a body as the service does, and lays the result out as plain rows."""

import json
from typing import Any

import numpy as np

from app.ingest import Body, ReadOptions, read_body
from estimators.inputs.rows import ColumnSet, TextColumn

NOW = 1_800_000_000.0
CSV = "text/csv"
NDJSON = "application/x-ndjson"


def read(content: Any, content_type: str = "", *, to: str | None = "e", **options) -> Body:
    settings = {key: options.pop(key) for key in ("use_offsets", "preview", "max_bytes") if key in options}
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    return read_body(
        content.encode() if isinstance(content, str) else content,
        content_type=content_type,
        options=ReadOptions(**options),
        name=to,
        now=NOW,
        **settings,
    )


def cells(column: Any) -> list[Any] | None:
    """A column as a numeric kind sees it, with None for NaN."""
    if column is None:
        return None
    if isinstance(column, ColumnSet):
        return [dict(zip(column.names, row, strict=True)) for row in zip(*map(cells, column.columns), strict=True)]
    if isinstance(column, TextColumn):
        column = column.numbers()
    return [None if cell != cell else cell for cell in (column.tolist() if isinstance(column, np.ndarray) else column)]


def values(body: Body, name: str = "e") -> list[Any]:
    return cells(body.batches()[name].rows.value)


def reasons(body: Body) -> dict[int, str]:
    return {bad.row: f"{bad.field}: {bad.reason}" for bad in body.rejected}


def flat(body: Body, first_row: int = 0) -> list[tuple]:
    """Every row in the order sent: (number, name, value, time, weight, id, tags), or (number, field) if rejected."""
    rows = [(first_row + bad.row, bad.field) for bad in body.rejected]
    for name, batch in body.batches().items():
        count = len(batch.rows)
        positions = range(count) if batch.positions is None else batch.positions.tolist()
        columns = batch.rows.value, batch.rows.time, batch.rows.weight, batch.event_ids
        for position, *row in zip(positions, *(cells(column) or [None] * count for column in columns), strict=True):
            rows.append((first_row + position, name, *row, body.tags.get(name)))
    return sorted(rows)
