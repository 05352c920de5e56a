"""`{"values": […]}` with nothing but numbers, parsed straight into an array."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from simdjson import Parser

from app.ingest.limits import MAX_ROWS

_OPENING = re.compile(rb'[ \t\r\n]*\{[ \t\r\n]*"values"[ \t\r\n]*:[ \t\r\n]*\[')
_LEAST_BYTES = 400
"""A shorter body gains nothing."""
_BYTES_AT_ONCE = 2**18
"""The parser holds the interpreter until it returns."""
_LARGEST_EXACT = 2.0**53


def listed_floats(body: bytes) -> NDArray[np.float64] | None:
    """None for any other body, and for one with a fault, which the general reader then explains."""
    if len(body) < _LEAST_BYTES or not (opening := _OPENING.match(body)):
        return None
    start, end = opening.end(), body.rfind(b"]")
    # The parser would flatten vectors.
    if body[end + 1 :].strip(b" \t\r\n") != b"}" or body.find(b"[", start) >= 0:
        return None
    parts, count = [], 0
    while start <= end:
        cut = min(body.find(b",", start + _BYTES_AT_ONCE) % len(body), end)
        try:
            parsed: Any = Parser().parse(b"[%b]" % body[start:cut])
            part = np.frombuffer(parsed.as_buffer(of_type="d"))
        except (TypeError, ValueError):
            return None
        # A long numeral may be a label, which a float would round.
        if not len(part) or (count := count + len(part)) > MAX_ROWS or np.vdot(part, part) >= _LARGEST_EXACT**2:
            return None
        parts.append(part)
        start = cut + 1
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
