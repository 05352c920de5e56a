"""What the reader found in a body, for a person who has yet to choose its columns."""

from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from app.errors import BadInput
from app.ingest.mapping import fold
from app.ingest.messages import show
from app.ingest.roles import role_of, time_columns
from app.ingest.table import Cells, Table, head
from estimators.inputs.rows import Column
from estimators.inputs.times import MAX_SECONDS_FAST
from estimators.numeric import iso_time

_COLUMNS_SHOWN = 200
_ROWS_SHOWN = 10
_YEAR_ONE = -62_135_596_800


def columns_of(table: Table) -> dict[str, Cells]:
    """The table's first columns by name, without any whose name is doubled. All of them then count as used."""
    columns = {}
    for name in list(islice(table.present(), _COLUMNS_SHOWN)):
        with suppress(BadInput):
            if (cells := table.find(name)) is not None:
                columns[name] = cells
    return columns


def _span(times: Column | None, now: float) -> dict[str, str | None]:
    """The earliest and the latest of the times that were given and can be counted."""
    read = np.array([] if times is None else times, float)
    read = read[(read != now) & (read >= _YEAR_ONE) & (read <= now + MAX_SECONDS_FAST)]
    earliest, latest = (iso_time(read.min()), iso_time(read.max())) if len(read) else (None, None)
    return {"earliest": earliest, "latest": latest}


def preview_of(table: Table, times: Column | None, now: float) -> dict[str, Any]:
    columns = columns_of(table)
    roles = {name: role_of(name, cells) for name, cells in columns.items()}
    values = [name for wanted in ("number", "text") for name in roles if roles[name] == wanted]
    first_rows = zip(*(head(cells, _ROWS_SHOWN) for cells in columns.values()), strict=True)
    return {
        "columns": [{"name": name, "looks_like": role} for name, role in roles.items()],
        "rows": [list(map(_as_text, cells)) for cells in first_rows],
        "count": table.count,
        "time": time_columns(roles),
        "value": next((name for name in roles if fold(name) in ("value", "values")), values[0] if values else None),
        "first_line": table.first_line,
        **_span(times, now),
    }


def _as_text(cell: Any) -> str | None:
    if cell is None or cell != cell:
        return None
    return cell[:200] if isinstance(cell, str) else show(cell)
