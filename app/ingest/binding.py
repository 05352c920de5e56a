"""From a table to a body: binds columns to fields, and leaves out bad rows."""

from collections import Counter
from itertools import islice
from typing import Any

import numpy as np

from app.errors import BadInput
from app.ingest.batch import Batch, Body
from app.ingest.identities import read_event_ids, read_offsets
from app.ingest.limits import MAX_IDS_PER_ESTIMATOR, MAX_IGNORED_LISTED, check_limit
from app.ingest.mapping import KIND_FIELDS, Mapping, split_columns
from app.ingest.melting import MeltedTable
from app.ingest.naming import read_names
from app.ingest.options import ReadOptions
from app.ingest.table import Cells, Table
from app.ingest.times import read_times
from estimators.inputs.rows import Column, ColumnSet, Rows


def bind(table: Table, options: ReadOptions, name: str | None, now: float, use_offsets: bool) -> Body:
    mapping = options.mapping
    if not table.count:
        if table.has_header and not mapping.melt and any(table.present()):
            find_columns(table, "value", mapping)
        return Body(Batch(Rows([])), [] if name is None else name, 0, notes=table.notes)
    if mapping.melt:
        table = MeltedTable(table, mapping)
    columns: dict[str, Any] = {field: _kind_column(table, field, mapping) for field in KIND_FIELDS}
    if options.features is not None:
        field = "value" if columns["x"] is None else "x"
        columns[field] = _renamed(columns[field], split_columns(options.features))
    whole = Batch(Rows(**columns))
    names, tags = read_names(table, mapping) if name is None else (name, {})
    if times := find_columns(table, "time", mapping):
        whole.rows.time = read_times(times, table, options, now, None if isinstance(names, str) else names)
    if ids := find_columns(table, "event_id", mapping):
        whole.event_ids = read_event_ids(list(ids.values()), table)
    if (use_offsets or "offset" in mapping.mapped) and (offsets := find_columns(table, "offset", mapping)):
        whole.offsets = read_offsets(next(iter(offsets.values())), table)

    rejected = [table.rejected[row] for row in sorted(table.rejected)]
    rejected_names = {} if isinstance(names, str) else {row: names[row] for row in table.rejected}
    if rejected:
        kept = np.delete(np.arange(table.count), list(table.rejected))
        whole, names = whole[kept], names if isinstance(names, str) else [names[row] for row in kept.tolist()]
    if whole.event_ids and len(whole.event_ids) > MAX_IDS_PER_ESTIMATOR:
        most = len(whole.rows) if isinstance(names, str) else max(Counter(names).values())
        check_limit(most, MAX_IDS_PER_ESTIMATOR, "event ids for one estimator")
    ignored = list(islice(table.unused(), MAX_IGNORED_LISTED))
    return Body(whole, names, table.count, rejected, ignored, tags, rejected_names, table.notes, None, table.first_line)


def find_columns(table: Table, field: str, mapping: Mapping) -> dict[str, Cells]:
    """A field's columns by name. One that was mapped but is in no row is taken for a slip, not for a default."""
    found: dict[str, Cells] = {}
    if field in mapping.columns:
        is_mapped = field in mapping.mapped
        for column in table.columns_of(field, mapping):
            cells = None if field == "value" or (field == "x" and is_mapped) else table.find(column)
            if cells is None and (field == "value" or (is_mapped and (field != "replaces" or table.has_header))):
                cells = table.require(field, column)
            if cells is not None:
                found[column] = cells
    return found


def _kind_column(table: Table, field: str, mapping: Mapping) -> Column | None:
    found = find_columns(table, field, mapping)
    if not found:
        return None
    columns = list(found.values())
    if len(columns) > 1 or (field == "x" and field in mapping.mapped and not _holds_vectors(columns[0])):
        return ColumnSet(tuple(found), columns)
    return columns[0]


def _renamed(column: Column, names: list[str]) -> ColumnSet:
    if not isinstance(column, ColumnSet) or not len(set(names)) == len(names) == len(column.names):
        raise BadInput("features: give a different name for each column of x=, or else for each of several in value=")
    return ColumnSet(tuple(names), column.columns)


def _holds_vectors(cells: Cells) -> bool:
    if isinstance(cells, list):
        return isinstance(next((cell for cell in cells if cell is not None), None), list | dict)
    return not isinstance(cells, np.ndarray) and cells.first().startswith(("[", "{"))
