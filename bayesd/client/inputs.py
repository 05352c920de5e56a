"""What users hold, as tables that can be cut into request bodies without being copied whole."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec import json

from bayesd.client import arrow
from bayesd.client.encoding import by_name, is_frame, plain

Columns = str | Sequence[str]
"""The name of a column, or of several."""
_CELLS = (float, int, str, bytes)


class SlicedRows(NamedTuple):
    length: int
    part: Callable[[slice], bytes]
    """Those rows as a body."""
    left_out: Sequence[str] = ()
    content_type: str = "application/json"


def table_of_fields(values: Any, fields: Mapping[str, Any], *, may_use_arrow: bool) -> SlicedRows:
    """One value with its fields, or many with a column or a constant for each field."""
    fields = {field: cells for field, cells in fields.items() if cells is not None}
    if not _is_column(values):
        row = {"value": plain(values)}
        for field, cell in fields.items():
            row[field] = plain(by_name(cell))
        return SlicedRows(1, lambda _: json.encode([row]))
    columns = {"values": _sliceable(values)}
    length = len(columns["values"])
    if "event_id" in fields and not _is_column(fields["event_id"]) and length > 1:
        raise ValueError("one event_id for several rows would count only the first: give one for each, or use key=")
    features = fields.get("x")
    labelled = _columns_of(features) if is_frame(features) or isinstance(features, Mapping) else None
    for field, cells in fields.items():
        if field != "x" or labelled is None:
            columns[field] = _column(field, cells, length)
    by_field = {"value" if field == "values" else field: cells for field, cells in columns.items()}
    if may_use_arrow and labelled is None and (arrays := arrow.as_arrays(by_field, length)):
        return SlicedRows(length, partial(arrow.encode_arrays, arrays), content_type=arrow.CONTENT_TYPE)
    named = {name: _column(f"x[{name!r}]", cells, length) for name, cells in (labelled or {}).items()}

    def part(rows: slice) -> bytes:
        body = _cut(columns, rows)
        if named:
            body["x"] = [dict(zip(named, row, strict=True)) for row in zip(*_cut(named, rows).values(), strict=True)]
        return json.encode(body)

    return SlicedRows(length, part)


def table_of_rows(rows: Any, mapped: Mapping[str, Columns], name: str | None) -> SlicedRows:
    """A data frame, a structured array, a mapping of columns, or an iterable of mappings."""
    if not (is_frame(rows) or isinstance(rows, Mapping) or getattr(getattr(rows, "dtype", None), "names", None)):
        records = _sliceable(rows)
        return SlicedRows(len(records), lambda some: json.encode(plain(records[some])))
    columns = _index_of(rows) | _columns_of(rows)
    length = next((len(cells) for cells in columns.values() if _is_column(cells)), 1)
    needed = {"name"} if name is None else set(re.findall(r"\{([^{}]+)\}", name))
    for listed in ({"value": "value"} | dict(mapped)).values():
        needed.update([listed] if isinstance(listed, str) else map(str, listed))
    # Where a column is not found as it is spelled, the service looks for it among all of them.
    left_out = [column for column in columns if column not in needed] if mapped and needed <= columns.keys() else []
    sent = {column: _column(column, cells, length) for column, cells in columns.items() if column not in left_out}
    if "value" in sent and not mapped.keys() & {"value", "melt"}:
        sent["values"] = sent.pop("value")  # An array under `value` would be one vector.
    return SlicedRows(length, lambda some: json.encode(_cut(sent, some)), left_out)


def as_option(columns: Columns) -> str:
    if isinstance(columns, str):
        return columns
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(columns)
    return text.getvalue()


def _is_column(thing: Any) -> bool:
    if isinstance(thing, _CELLS):
        return False
    return isinstance(thing, Iterable) and not isinstance(thing, Mapping) and getattr(thing, "ndim", 1) > 0


def _sliceable(cells: Any) -> Any:
    return cells if isinstance(cells, list | tuple | range) or hasattr(cells, "shape") else list(cells)


def _column(name: str, cells: Any, length: int) -> Any:
    cells = _sliceable(cells) if _is_column(cells) else [plain(cells)] * length
    if len(cells) != length:
        raise ValueError(f"{name} has {len(cells):,} entries, but there are {length:,} rows")
    return cells


def _columns_of(table: Any) -> dict[str, Any]:
    names = list(table.columns if is_frame(table) else table if isinstance(table, Mapping) else table.dtype.names)
    if len(set(map(str, names))) < len(names):
        raise ValueError("two columns have the same name: rename one")
    return {str(name): table[name] for name in names}


def _index_of(table: Any) -> dict[str, Any]:
    """The named levels of a data frame's index, which are columns like any other."""
    names = getattr(getattr(table, "index", None), "names", ())
    return {str(name): table.index.get_level_values(level) for level, name in enumerate(names) if name is not None}


def _cut(columns: Mapping[str, Any], rows: slice) -> dict[str, Any]:
    return {name: plain(getattr(cells, "iloc", cells)[rows]) for name, cells in columns.items()}
