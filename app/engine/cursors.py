"""What a worker must know of an estimator to append rows to its log: far less than its record."""

import math
from asyncio import Event
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from app.engine import row_log
from app.engine.record import Record, checkpoint_of, expires_at, log_of, stamp_of
from app.engine.row_log import LogRow, encode_row
from app.store.base import STAMP_BYTES
from estimators.inputs.rows import Rows
from estimators.model import Model
from estimators.state import Layout

FOOTPRINT = 400
"""Roughly the bytes that a cursor takes."""
SHORTEST_LOG = 56
_LOG_LENGTHS = 17
"""Logs differ in length, so that estimators which are scraped together are not all due a checkpoint together."""
_REPLAY_EFFORT = 1000.0
_DISTINCT_SECONDS = 2e-6
_NO_ROWS = Rows([])


class Form:
    """A model and a layout: all that reading rows depends on. Equal ones are usually one object."""

    def __init__(self, model: Model, layout: Layout) -> None:
        self.model, self.layout = model, layout
        self.longest_log = int(_REPLAY_EFFORT / model.row_effort(layout, _NO_ROWS))


_form = lru_cache(maxsize=1024)(Form)


class Cursor(Struct, gc=False):
    """The end of one estimator's log. Nothing here is trusted until the store has confirmed `stamp`."""

    form: Form
    stamp: bytes
    checkpoint: bytes
    incarnation: bytes
    n: int
    """At the checkpoint."""
    capacity: int
    """How many rows the log may hold: none, unless the state is sure to absorb them."""
    length: int
    newest: float
    expires_at: float
    in_flight: Event | bool = False
    """While an append is on its way: true, or what will be set once it is back."""

    @staticmethod
    def of(name: str, record: Record) -> "Cursor":
        state, length = record.checkpoint_state or record.state, row_log.length(record.log)
        form, capacity, newest = _form(record.model, state.layout), 0, math.inf
        if record.checkpoint and state.clock is not None and record.model.headroom(state):
            capacity = min(SHORTEST_LOG + hash(name) % _LOG_LENGTHS, form.longest_log)
            newest = max(state.clock, record.times.recent[-1] / 1e6) if record.times else state.clock
            newest = row_log.newest_time(record.log) if length else newest
        until = expires_at(record) or math.inf
        return Cursor(
            form, stamp_of(record), record.checkpoint, record.incarnation, state.n, capacity, length, newest, until
        )

    def follow(self, head: bytes) -> bool:
        """Catches up with other workers' appends. False if the head has another checkpoint."""
        if checkpoint_of(head) != self.checkpoint or not (log := log_of(head)):
            return False
        self.stamp, self.length, self.newest = head[:STAMP_BYTES], row_log.length(log), row_log.newest_time(log)
        return True

    def advance(self, rows: Iterable[LogRow | None], gap: float, now: float, in_flight: Event | bool) -> bytes | None:
        """The entry that appends the rows. None, with nothing changed, if they need an ordinary commit."""
        length, newest, entry = self.length, self.newest, b""
        for row in rows:
            if row is None or not row[3] >= newest + gap or length >= self.capacity:
                return None
            length, newest = length + 1, row[3]
            entry += encode_row((*row, length))
        if self.in_flight or now >= self.expires_at:
            return None
        self.length, self.newest, self.in_flight = length, newest, in_flight
        return entry


def least_gap(model: Model, by_time: bool) -> float:
    """The seconds by which a row must follow the one before it, to be certainly no duplicate."""
    return _DISTINCT_SECONDS if by_time or model.cumulative else 0.0


class Cursors(dict[str, Cursor]):
    """By name, and bounded in number."""

    def __init__(self, max_bytes: float) -> None:
        super().__init__()
        self._most = max(int(max_bytes / FOOTPRINT), 1)

    def add(self, name: str, record: Record) -> Cursor:
        if len(self) >= self._most:
            # Each checkpoint makes a new cursor, so the oldest are those least used.
            for old in list(islice(self, min(self._most // 10 + 1, 5000))):
                del self[old]
        cursor = self[name] = Cursor.of(name, record)
        return cursor
