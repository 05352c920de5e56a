"""A long array of flat objects that all have the same keys, as a scrape is, decoded straight into columns."""

import re
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from app.ingest.json.tables import ColumnTable

_LEAST_BYTES, _MOST_BYTES = 4096, 2**22
"""A shorter body gains nothing, and the decoder would hold the interpreter for too long over a longer one."""
_MOST_KEYS = 16
_FIRST_OBJECT = re.compile(rb"\s*\[\s*(\{[^{}\[\]]{1,2000}\})")
_Cell = str | int | float | bool | None


class _UniformTable(ColumnTable):
    has_header = False


@lru_cache(maxsize=64)
def _decoder(keys: tuple[str, ...]) -> Callable[[bytes], list[Any]]:
    fields = {f"column_{number}": key for number, key in enumerate(keys)}
    row = msgspec.defstruct(
        "Row", [(field, _Cell) for field in fields], rename=fields, forbid_unknown_fields=True, gc=False
    )
    return msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]


def uniform_table(body: bytes) -> ColumnTable | None:
    """None for any other body, and for one with a fault, which the general reader then explains."""
    if not _LEAST_BYTES <= len(body) <= _MOST_BYTES or not (first := _FIRST_OBJECT.match(body)):
        return None
    try:
        keys = tuple(msgspec.json.decode(first[1]))
        if not 0 < len(keys) <= _MOST_KEYS or "values" in keys:
            return None
        rows = _decoder(keys)(body)
    except ValueError:
        return None
    return _UniformTable({key: list(map(attrgetter(f"column_{at}"), rows)) for at, key in enumerate(keys)}, keys[0])
