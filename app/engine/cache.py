"""What a worker knows of each name, and who is waiting on it. Nothing here is trusted until the store confirms it."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from msgspec import Struct

from app.engine.cursors import Cursors
from app.engine.record import Record
from app.engine.transaction import Transaction
from app.store.base import Operation

_FOOTPRINT_OF_ABSENT = 800
_CURSORS_TO_RECORDS = 2
"""The memory that cursors may take, for each byte that records may."""

Change: TypeAlias = Callable[[Transaction], Any]


class Waiter(Protocol):
    """As much of a future as the engine uses. A failure is delivered as a result."""

    def done(self) -> bool: ...

    def set_result(self, outcome: Any, /) -> None: ...


class Job(Struct):
    apply: Change
    waiter: Waiter
    since: float
    has_travelled: bool = False
    """The store has confirmed the entry's record since this job arrived."""


class Prepared(Struct):
    """Jobs applied to a transaction, with the results that they get if the store accepts its operation."""

    base: Record | None
    operation: Operation
    jobs: list[Job]
    results: list[Any] | None
    """None if the operation only asks which ids the store holds."""
    record: Record | None


class Entry:
    __slots__ = (
        "bulk_lane",
        "footprint",
        "is_away",
        "is_committing",
        "is_queued",
        "is_read",
        "jobs",
        "known_ids",
        "name",
        "prepared",
        "readers",
        "record",
    )

    def __init__(self, name: str) -> None:
        self.name = name
        self.record: Record | None = None
        self.jobs: list[Job] = []
        self.readers: list[Waiter] = []
        self.known_ids: dict[bytes, bool] = {}
        self.prepared: Prepared | None = None
        """Made in a thread, and waiting for the next trip."""
        self.is_queued = False
        """In a lane, or on its way to the store and back."""
        self.is_away = False
        """Its jobs are in a thread, or waiting for a lease to end. Reads go on meanwhile."""
        self.is_committing = False
        """Its jobs are on their way to the store and back."""
        self.is_read = False
        """Since its last ordinary commit."""
        self.bulk_lane = 0
        self.footprint = 0


class Cache:
    """Records by name, bounded by memory. The idle one least recently used goes first, and leaves a cursor."""

    def __init__(self, max_bytes: float) -> None:
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self._room = max_bytes
        self.cursors = Cursors(_CURSORS_TO_RECORDS * max_bytes)
        """Where a name has one, its record may be behind it."""

    def entry(self, name: str) -> Entry:
        entry = self.entries.get(name)
        if entry is None:
            entry = self.entries[name] = Entry(name)
        return entry

    def is_changing(self, name: str) -> bool:
        entry = self.entries.get(name)
        return entry is not None and (entry.is_away or entry.is_committing or bool(entry.jobs))

    def idle_record(self, name: str) -> Record | None:
        entry = self.entries.get(name)
        return None if entry is None or entry.is_away or entry.is_committing or entry.jobs else entry.record

    def used(self, entry: Entry) -> None:
        record, footprint = entry.record, _FOOTPRINT_OF_ABSENT
        if record is not None:
            footprint = record.footprint
            if record.rendered is not None and type(record.rendered[1]) is bytes:
                footprint += len(record.rendered[1])
        self._room += entry.footprint - footprint
        entry.footprint = footprint
        self.entries.move_to_end(entry.name)

    def trim(self) -> None:
        # The newest stays even if it alone is too big, or every request for it would fetch it whole.
        chances = len(self.entries) - 1
        while self._room < 0 < chances:
            chances -= 1
            name, entry = self.entries.popitem(last=False)
            if entry.is_queued or entry.is_away:
                self.entries[name] = entry
            else:
                self._room += entry.footprint
                if entry.record is not None and not self.cursors.slot(name):
                    self.cursors.add(name, entry.record)
