"""Parts of error messages."""

from collections.abc import Iterable
from itertools import islice
from typing import Any


def no_column(field: str, column: str, present: Iterable[str]) -> str:
    names = [repr(name[:40]) for name in islice(present, 21)]
    listing = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    option = {"name": "name={COLUMN}", "offset": "offset_column=COLUMN"}.get(field, f"{field}=COLUMN")
    return f"no column {column[:80]!r} (found: {listing or 'none'}); say which to read with {option}"


def show(cell: Any) -> str:
    """Quotes a cell, briefly."""
    if isinstance(cell, list | dict):
        return "an array" if isinstance(cell, list) else "an object"
    text = repr(cell)
    return text if len(text) <= 60 else text[:60] + "…"
