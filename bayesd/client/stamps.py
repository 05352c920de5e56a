"""How a sender with no lasting identity makes its requests safe to repeat.

Each estimator keeps a key for an hour, and a source for ever. So a sender that is brief or touches few estimators uses
keys and leaves nothing behind, and one whose keys would fill the store becomes a source.
"""

from time import monotonic
from typing import TypedDict
from uuid import uuid4

KEYS_AN_HOUR = 100_000
"""About 20 MB of a store."""


class Stamp(TypedDict, total=False):
    key: str
    source: str
    offset: int


class Stamps:
    def __init__(self, prefix: str) -> None:
        self._source = f"{prefix}:{uuid4().hex[:16]}"
        self._offset = 0
        self._keys = 0
        self._hour_ends = 0.0
        self.is_source = False

    def next(self, rows: int, estimators: int) -> Stamp:
        """The stamp for one request and its retries. Requests must be sent one at a time, in this order."""
        if monotonic() > self._hour_ends:
            self._keys, self._hour_ends = 0, monotonic() + 3600
        offset, self._offset = self._offset, self._offset + rows
        self.is_source |= self._keys >= KEYS_AN_HOUR
        if self.is_source:
            return {"source": self._source, "offset": offset}
        self._keys += estimators
        return {"key": f"{self._source}:{offset}"}
