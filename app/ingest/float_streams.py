"""Arrow streams of bare floats, read without Arrow. A sender's batches of one size differ only in their numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_KNOWN = 1024
_LONGEST_FRAMING = 2048
_known: dict[int, tuple[bytes, int, bytes]] = {}
"""By a body's length: what came before its floats, how many there were, and what came after."""


def known_floats(body: bytes) -> NDArray[np.float64] | None:
    """The floats of a body that is, but for them, one that Arrow has read."""
    if found := _known.get(len(body)):
        before, count, after = found
        if body.startswith(before) and body.endswith(after):
            return np.frombuffer(body, np.float64, count, len(before))
    return None


def remember_floats(body: bytes, values: Any) -> None:
    """Notes where a body's one column lies, if Arrow gave it as floats without copying them."""
    if type(values) is not np.ndarray or values.dtype != np.float64 or len(body) - values.nbytes > _LONGEST_FRAMING:
        return
    start = values.ctypes.data - np.frombuffer(body, np.uint8).ctypes.data
    if 0 < start <= len(body) - values.nbytes:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        _known[len(body)] = body[:start], len(values), body[start + values.nbytes :]
