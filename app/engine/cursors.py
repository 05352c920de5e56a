"""What a worker must know of each estimator to append rows to its log: far less than its record.

Cursors are the rows of a table, so that a scrape checks thousands at once. Nothing in one is trusted until the store
has confirmed its stamp.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import count, islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.engine.ledger import Ledger
from app.engine.record import Record, checkpoint_of, expires_at, format_of, log_of, stamp_of
from app.engine.row_log import RowFormat, newest_time
from app.store.base import STAMP_BYTES
from estimators.inputs.rows import Indices
from estimators.numeric import Array

FOOTPRINT = 350
"""Roughly the bytes that a cursor takes, with its name."""
SHORTEST_LOG = 88
_LOG_LENGTHS = 16
"""Groups' logs differ in length, so that the estimators of a scrape are not all due a checkpoint together."""
_GROUP_SIZE = 64
"""Cursors that were made one after another form a group. Those of a group that are scraped together share a log."""
_FEWEST_SHARING = 8
_PARTITIONS = 32
"""Of the index by name. A dict is rebuilt in one step as it fills, and a single one would hold up the event loop."""
NONE = 0
"""The slot of a name that has no cursor. It never has room."""
HIGHEST_MARK = 2**63 - 1
"""That a cursor or a logged row can hold. So a row with this offset cannot be appended."""
_NO_LEDGER = Ledger()


def _log_length(number: Any) -> Any:
    """How many rows the log may take, by the number of its cursor or an array of those."""
    return SHORTEST_LOG + number // _GROUP_SIZE % _LOG_LENGTHS


class Cursors:
    """Bounded in number. A name's slot indexes each column."""

    def __init__(self, max_bytes: float) -> None:
        self._partitions: list[dict[str, int]] = [{} for _ in range(_PARTITIONS)]
        self._size = 0
        self._most = max(int(max_bytes / FOOTPRINT), 1)
        self._numbering = count()
        self.names, self.formats = np.empty(1, object), np.empty(1, object)
        self.stamps, self.checkpoints, self.incarnations = (
            np.empty(1, object),
            np.empty(1, object),
            np.full(1, b"", object),
        )
        self.followed, self.sources = np.full(1, "", object), np.full(1, "", object)
        """See `Ledger`."""
        self.marks = np.zeros(1, np.int64)
        """The first offset of its source that is not yet counted."""
        self.have_ids = np.zeros(1, bool)
        """See `Record.has_ids`."""
        self.counts = np.zeros(1, np.int64)
        """Each estimator's `n`."""
        self.rooms = np.zeros(1, np.int64)
        """How many more rows the log may take: none, unless the state is sure to absorb them."""
        self.lengths, self.row_bytes = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self.numbers = np.zeros(1, np.int64)
        """In the order in which the cursors were made."""
        self.sharing = np.zeros(1, np.int64)
        """How many of its group took part in its last append, if that was this worker's and a scrape's, or else 0."""
        self.flights = np.zeros(1, np.int64)
        """The number of the append that is on its way, or 0."""
        self.newest, self.expiries = np.zeros(1), np.zeros(1)
        # Lengths differ, so that columns fill up one at a time. Doubling them all would hold up the event loop.
        columns = self._columns()
        for length, (key, column) in enumerate(columns.items(), len(columns)):
            setattr(self, key, column.repeat(length))
        self._free = list(range(len(columns) - 1, NONE, -1))

    def slot(self, name: str) -> int:
        return self._partition(name).get(name, NONE)

    def find(self, names: Sequence[str]) -> Indices:
        """`slot` for each name, with no loop in Python."""
        hashes = np.fromiter(map(hash, names), np.int64, len(names))
        partitions = np.array(self._partitions, object)[hashes % _PARTITIONS].tolist()
        return np.fromiter(map(dict.get, partitions, names, repeat(NONE)), np.intp, len(names))

    def format_of(self, name: str) -> RowFormat | None:
        found: RowFormat | None = self.formats[self.slot(name)]
        return found

    def add(self, name: str, record: Record) -> int:
        slot = self._slot_for(name)
        self.names[slot] = name
        self.numbers[slot] = number = next(self._numbering)
        state, ledger = record.checkpoint_state or record.state, record.ledger or _NO_LEDGER
        self.formats[slot] = rows = format_of(record)
        self.row_bytes[slot] = rows.dtype.itemsize
        self.checkpoints[slot], self.incarnations[slot] = record.checkpoint, record.incarnation
        self.followed[slot], self.sources[slot] = ledger.followed, ledger.source
        self.marks[slot], self.have_ids[slot] = min(ledger.sources.get(ledger.source), HIGHEST_MARK), record.has_ids
        self.counts[slot], self.lengths[slot], self.flights[slot] = state.n, 0, 0
        if record.checkpoint and record.model.headroom(state):
            self.rooms[slot] = min(_log_length(number), rows.longest_log)
            clock = -math.inf if state.clock is None else state.clock
            self.newest[slot] = max(clock, record.times.recent[-1] / 1e6) if record.times else clock
        else:
            self.rooms[slot], self.newest[slot] = 0, math.inf
        self.expiries[slot] = expires_at(record) or math.inf
        self._move(slot, stamp_of(record), record.log)
        return slot

    def add_alike(self, record: Record, incarnations: Mapping[str, bytes]) -> None:
        """As `add`, for names whose records have no logs, and differ from this one only in their incarnations."""
        if not (names := list(incarnations)):
            return
        first = self.add(names[0], record)
        self.incarnations[first] = incarnations[names[0]]
        if others := names[1:]:
            cells = {key: column[[first]] for key, column in self._columns().items()}
            slots = np.array(list(map(self._slot_for, others)))
            for key, column in self._columns().items():
                column[slots] = cells[key]
            self.names[slots] = np.array(others, object)
            self.incarnations[slots] = np.array(list(incarnations.values())[1:], object)
            self.numbers[slots] = numbers = np.fromiter(self._numbering, np.int64, len(others))
            if cells["rooms"][0] >= SHORTEST_LOG:
                self.rooms[slots] = np.minimum(_log_length(numbers), format_of(record).longest_log)

    def drop(self, name: str) -> bytes | None:
        """Returns the stamp that the name had, or was about to have, and None if it had no cursor."""
        if slot := self._partition(name).pop(name, NONE):
            self._size -= 1
            self._free.append(slot)
            self.flights[slot] = 0
        stamp: bytes | None = self.stamps[slot]
        return stamp

    def note_read(self, name: str, head: bytes) -> None:
        """Ordinary commits serve an estimator that is being read better than appends do, unless it is scraped."""
        slot = self.slot(name)
        if slot and not self.flights[slot] and not (self.sharing[slot] and head.startswith(self.stamps[slot])):
            self.drop(name)

    def follow(self, slot: int, head: bytes) -> bool:
        """Catches up with other workers' appends. False unless the head has the same checkpoint, and a log."""
        if can_follow := checkpoint_of(head) == self.checkpoints[slot] and bool(log := log_of(head)):
            self._move(slot, head[:STAMP_BYTES], log)
        return can_follow

    def advance(self, slots: Indices, sizes: Indices, earliest: Array, newest: Array, now: float) -> NDArray[Any]:
        """Makes room for some rows in each log that has it, if none is before `earliest`. Returns which those are."""
        has_room = (self.rooms[slots] >= sizes) & (self.flights[slots] == 0)
        fits: NDArray[Any] = has_room & (earliest >= self.newest[slots]) & (self.expiries[slots] > now)
        slots, sizes = slots[fits], sizes[fits]
        self.rooms[slots] -= sizes
        self.lengths[slots] += sizes
        self.counts[slots] += sizes
        self.newest[slots] = newest[fits]
        return fits

    def shared_spans(self, slots: Indices, sizes: Indices) -> list[tuple[int, int]]:
        """Of slots in the order of their numbers, the spans that take rows together as they did the last time."""
        starts = np.flatnonzero(np.diff(self.numbers[slots] // _GROUP_SIZE, prepend=-1))
        counts = np.diff(starts, append=len(slots))
        first, sharing = starts.repeat(counts), counts.repeat(counts)
        stamps, widths = self.stamps[slots], sizes * self.row_bytes[slots]
        is_as_before = (self.sharing[slots] == sharing) & (stamps == stamps[first]) & (widths == widths[first])
        self.sharing[slots] = sharing
        shares = np.logical_and.reduceat(is_as_before, starts) & (counts >= _FEWEST_SHARING)
        return list(zip(starts[shares].tolist(), (starts + counts)[shares].tolist(), strict=True))

    def _move(self, slot: int, stamp: bytes, log: bytes) -> None:
        self.stamps[slot], self.sharing[slot] = stamp, 0
        if log:
            added = len(log) // self.row_bytes[slot] - self.lengths[slot]
            self.rooms[slot] -= added
            self.lengths[slot] += added
            self.counts[slot] += added
            self.newest[slot] = newest_time(log)
            self.marks[slot] = self.formats[slot].mark(log) or self.marks[slot]

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {key: column for key, column in vars(self).items() if isinstance(column, np.ndarray)}

    def _partition(self, name: str) -> dict[str, int]:
        return self._partitions[hash(name) % _PARTITIONS]

    def _slot_for(self, name: str) -> int:
        partition = self._partition(name)
        partition[name] = slot = partition.pop(name, NONE) or self._new_slot()
        return slot

    def _new_slot(self) -> int:
        if self._size >= self._most:
            # Each checkpoint makes a new cursor, so the oldest are those least used.
            for partition in self._partitions:
                for name in list(islice(partition, min(self._most // 10, 5000) // _PARTITIONS + 1)):
                    self.drop(name)
        if not self._free:
            shortest, following, *_ = sorted(self._columns().values(), key=len)
            self._free = list(range(len(following) - 1, len(shortest) - 1, -1))
            # In place, since a copy would visit every object. That is safe while nothing keeps a view of a column.
            shortest.resize(2 * len(shortest), refcheck=False)
        self._size += 1
        return self._free.pop()
