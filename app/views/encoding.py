"""Long replies as JSON. The encoder holds the interpreter, and so the event loop too, until each call returns."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec.json import encode

from estimators.pacing import STEP


def encode_in_steps(data: Any) -> bytes:
    """Freeing holds the interpreter too. If the caller keeps no reference to `data`, it goes a part at a time."""
    pieces = _pieces(data)
    del data
    return b"".join(pieces)


def _pieces(data: Any) -> Iterator[bytes]:
    if type(data) in (dict, list) and len(data) > STEP:
        sort = type(data)
        items, brackets = iter(data.items() if sort is dict else data), encode(sort())
        for start in range(0, len(data), STEP):
            yield (b"," if start else brackets[:1]) + encode(sort(islice(items, STEP)))[1:-1]
        yield brackets[1:]
    elif type(data) is dict and any(type(part) in (dict, list) for part in data.values()):
        data = dict(data)
        for position, key in enumerate(list(data)):
            yield (b"," if position else b"{") + encode(key) + b":"
            yield from _pieces(data.pop(key))
        yield b"}"
    else:
        yield encode(data)
