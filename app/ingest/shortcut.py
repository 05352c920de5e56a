"""The commonest small bodies, one flat object or bare values, read without building a table."""

from typing import Any

from app.errors import BadInput
from app.ingest.batch import Batch, Body
from app.ingest.identities import read_event_id
from app.ingest.limits import MAX_IGNORED_LISTED, MAX_ROWS
from app.ingest.mapping import fold
from app.ingest.naming import as_name_part, build_name
from app.ingest.options import ReadOptions
from app.ingest.time_format import is_self_evident, states_format
from app.ingest.times import read_time
from estimators.inputs.rows import Rows

# Any other option or field, also one that is added later, takes the general path.
_FIELDS_READ = {"value", "x", "trials", "exposure", "unit", "weight", "replaces", "time", "event_id"}
_OPTIONS_READ = _FIELDS_READ - {"x"} | {"name", "timezone", "time_unit", "date_order"}


def read_plain(document: Any, options: ReadOptions, name: str | None, now: float) -> Body | None:
    """Reads a parsed body as `bind` would, if it has one of the two simple forms and no fault. Otherwise None."""
    if type(document) is not dict or len(document) > MAX_IGNORED_LISTED or not options.given <= _OPTIONS_READ:
        return None
    if "values" not in document:
        return _read_row(document, options, name, now)
    values = document["values"]
    if name is not None and not options.given and len(document) == 1 and type(values) is list:
        return Body(Batch(Rows(values)), name, len(values)) if len(values) <= MAX_ROWS else None
    return None


def _read_row(document: dict[str, Any], options: ReadOptions, name: str | None, now: float) -> Body | None:
    mapping = options.mapping
    fields: dict[str, Any] = {}
    ignored = []
    for key, cell in document.items():
        if field := mapping.field_of.get(key):
            fields[field] = [cell]
        elif name is not None or key not in mapping.name_columns:
            if fold(key) in mapping.folded:
                return None
            ignored.append(key)
    is_complete = len(fields) == len(mapping.columns) if mapping.mapped else "value" in fields
    if not (is_complete and fields.keys() <= _FIELDS_READ):
        return None
    if type(fields["value"][0]) in (list, dict) and (mapping.mapped or len(document) > 1):
        return None  # Perhaps columns.

    event_ids = tags = None
    try:
        if "time" in fields:
            if not is_self_evident(cell := fields["time"][0]) or states_format(mapping.columns["time"]):
                return None
            fields["time"][0] = read_time(cell, options, now, None)
        if "event_id" in fields:
            event_ids = [read_event_id(fields.pop("event_id")[0])]
        if name is None:
            raw = tuple([as_name_part(document.get(column)) for column in mapping.name_columns])
            name, tags = build_name(raw, mapping.pattern)
    except (ValueError, BadInput):
        return None
    return Body(Batch(Rows(**fields), event_ids), name, 1, (), ignored, {name: tags} if tags else {})
