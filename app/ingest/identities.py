"""The fields by which a repeated row is known: `event_id` and `offset`."""

from typing import Any

import numpy as np

from app.ingest.limits import MAX_EVENT_ID_LENGTH
from app.ingest.messages import show
from app.ingest.table import Cells, Table, as_list
from estimators.inputs.rows import GAPS, Indices
from estimators.pacing import paced, types_of

_MAX_OFFSET = 2**63 - 1
_NO_ID = GAPS | {"-", "?"}


def read_event_id(cell: Any) -> str | None:
    """A cell as an id, or None for a gap. 7 and "7" are the same id. Raises ValueError if the cell is neither."""
    if cell is None or cell != cell:
        return None
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        cell = int(cell)  # pandas turns a column of integers into floats as soon as it has a gap.
    if type(cell) not in (str, int):
        raise ValueError(f"{show(cell)} is not an id: use text or an integer")
    text = str(cell)
    if len(text) > MAX_EVENT_ID_LENGTH:
        raise ValueError(f"the id is longer than {MAX_EVENT_ID_LENGTH} characters: send a hash of it")
    return None if text.strip().lower() in _NO_ID else text


def read_event_ids(columns: list[Cells], table: Table) -> list[str | None]:
    """Each row's id. That of several columns is their cells together, and a row that lacks one of them has none."""
    parts = [_read_id_column(as_list(cells), table) for cells in columns]
    if len(parts) == 1:
        return parts[0]
    return [None if None in row else repr(row) for row in zip(*parts, strict=True)]


def read_offsets(cells: Cells, table: Table) -> Indices:
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "i" and cells.min() >= 0:
        return cells.astype(np.intp)
    items = as_list(cells)
    if types_of(items) == {int} and min(items) >= 0 and max(items) <= _MAX_OFFSET:
        return np.array(items, np.intp)
    offsets = []
    for row, cell in enumerate(items):
        offset = int(cell) if type(cell) is str and len(cell) < 20 and cell.isdecimal() else cell
        if type(offset) is not int or not 0 <= offset <= _MAX_OFFSET:
            table.reject(row, "offset", f"{show(cell)} is not an offset: use an integer from 0 to 2^63 − 1")
            offset = 0
        offsets.append(offset)
    return np.array(offsets, np.intp)


def _read_id_column(cells: list[Any], table: Table) -> list[str | None]:
    is_short_text = types_of(cells) == {str} and max(map(len, paced(cells))) <= MAX_EVENT_ID_LENGTH
    if is_short_text and _NO_ID.isdisjoint(map(str.lower, map(str.strip, paced(cells)))):
        return cells
    ids: list[str | None] = [None] * len(cells)
    for row, cell in enumerate(cells):
        try:
            ids[row] = read_event_id(cell)
        except ValueError as error:
            table.reject(row, "event_id", str(error))
    return ids
