"""The commonest small bodies, one flat object or bare values, read without building a table."""

from typing import Any

import numpy as np

from app.errors import BadInput
from app.ingest.batch import Batch, Body
from app.ingest.identities import read_event_id
from app.ingest.limits import MAX_IGNORED_LISTED, MAX_ROWS
from app.ingest.mapping import fold
from app.ingest.naming import as_name_part, build_name
from app.ingest.options import ReadOptions
from app.ingest.times import is_self_evident, read_time
from estimators.inputs.fields import Number
from estimators.inputs.rows import Column, Rows

_NUMBERS = Number(booleans=True)
_WORTH_AN_ARRAY = 50
_IN_TRUE, _IN_FALSE = b"rf"
"""A body of numbers has neither letter, and one byte is far quicker to look for than a word."""


def _compact(values: list[Any], text: bytes) -> Column:
    """An array, if that loses nothing. It is quicker to make now, while the values are in the processor's cache."""
    if len(values) < _WORTH_AN_ARRAY or _IN_TRUE in text or _IN_FALSE in text:
        return values
    numbers = _NUMBERS.read_cells(values)
    # A long numeral may be a label, which a float would round.
    return numbers if numbers is not None and np.vdot(numbers, numbers) < (2.0**53) ** 2 else values


def read_plain(
    document: dict[str, Any], text: bytes, options: ReadOptions, name: str | None, now: float
) -> Body | None:
    """Gives what `bind` would, or None if anything is unusual or wrong, which `bind` then explains."""
    mapping = options.mapping
    if not mapping.is_one_to_one or len(document) > MAX_IGNORED_LISTED:
        return None
    if "values" in document:
        values = document["values"]
        if name is None or mapping.mapped or len(document) > 1 or type(values) is not list or len(values) > MAX_ROWS:
            return None
        return Body(Batch(Rows(_compact(values, text))), name, len(values))

    fields: dict[str, Any] = {}
    ignored = []
    for key, cell in document.items():
        if field := mapping.field_of.get(key):
            fields[field] = [cell]
        elif name is not None or key not in mapping.name_columns:
            if fold(key) in mapping.folded:
                return None
            ignored.append(key)
    if "value" not in fields or "offset" in fields or (mapping.mapped and len(fields) < len(mapping.columns)):
        return None
    if type(fields["value"][0]) in (list, dict) and (mapping.mapped or len(document) > 1):
        return None  # Perhaps columns.

    event_ids = tags = None
    try:
        if "time" in fields:
            if not is_self_evident(cell := fields["time"][0]):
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
