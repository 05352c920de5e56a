"""Many flat objects that all have the same keys, in an array or a line each, decoded straight into columns."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from app.ingest.json.tables import ColumnTable
from app.ingest.limits import MAX_ROWS, check_limit
from app.pacing import occurrences

_LEAST_BYTES = 4096
"""A shorter body gains nothing."""
_BYTES_AT_ONCE = 2**21
"""The decoder holds the interpreter until it returns."""
_MOST_KEYS = 16
_FIRST_OBJECT = re.compile(rb"\s*(\[\s*)?(\{[^{}\[\]]{1,2000}\})")
_BETWEEN_ITEMS, _BETWEEN_LINES = re.compile(rb"\}\s*,\s*\{"), re.compile(rb"\}\r?\n\{")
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


def _as_arrays(body: bytes, is_array: bool) -> Iterator[bytes]:
    """The rows as several short arrays. A cut inside a string leaves one of them malformed."""
    start = 0
    while start < len(body):
        cut = (_BETWEEN_ITEMS if is_array else _BETWEEN_LINES).search(body, start + _BYTES_AT_ONCE)
        part = body[start : cut.start() + 1 if cut else None]
        if is_array:
            yield b"[" * bool(start) + part + b"]" * bool(cut)
        else:
            yield b"[%b]" % part.rstrip().replace(b"\n", b",\n")
        start = cut.end() - 1 if cut else len(body)


def uniform_table(body: bytes) -> ColumnTable | None:
    """The body's columns. None for any other body, and for one with a fault, which the general reader then explains."""
    if len(body) < _LEAST_BYTES or not (first := _FIRST_OBJECT.match(body)):
        return None
    try:
        keys = tuple(msgspec.json.decode(first[2]))
        if not 0 < len(keys) <= _MOST_KEYS or "values" in keys:
            return None
        columns: dict[str, list[Any]] = {key: [] for key in keys}
        for part in _as_arrays(body, bool(first[1])):
            if len(part) > 2 * _BYTES_AT_ONCE:
                return None
            rows = _decoder(keys)(part)
            for at, cells in enumerate(columns.values()):
                cells += map(attrgetter(f"column_{at}"), rows)
            check_limit(len(cells), MAX_ROWS, "rows")
    except ValueError:
        return None
    is_whole = first[1] or len(cells) == occurrences(body.rstrip(), b"\n") + 1
    return _UniformTable(columns, keys[0]) if is_whole else None
