"""Alerts and waiting messages as the store keeps them: under one name, so that the two change together or not at all.

The head is a small index. Pages of alerts and the bodies of messages are its parts, so a commit writes, and a reader
fetches, only those that are new.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager

import msgspec
from msgspec import Struct

from app.alerts.alert import Alert
from app.engine.record import FORMAT, new_revision, payload
from app.errors import ServiceError
from app.store.base import ABSENT, INTERNAL_PREFIX, REVISION_BYTES, Attachments, Operation, Stale, Store

_NAME = INTERNAL_PREFIX + "alerts"
_RETRY_SECONDS = 0.5
decode_alerts = msgspec.msgpack.Decoder(list[Alert]).decode


class Waiting(Struct, frozen=True, array_like=True):
    """A message in a queue. The key of its part is also its id."""

    key: bytes
    size: int
    queued_at: float


class Queue(Struct):
    """One contact's messages, oldest first, and how it has fared."""

    messages: list[Waiting] = []
    sent: int = 0
    dropped: int = 0
    failures: int = 0
    error: str | None = None
    failing_since: float | None = None


class Index(Struct):
    pages: dict[int, bytes] = {}
    """The keys of the parts that hold current alerts."""
    resolved: bytes = b""
    """The key of the part with the latest resolved ones."""
    firing: dict[str, int] = {}
    """How many, by rule."""
    watched_since: dict[str, float] = {}
    queues: dict[str, Queue] = {}

    def alert_keys(self) -> set[bytes]:
        return {*self.pages.values(), self.resolved} - {b""}

    def all_keys(self) -> set[bytes]:
        return self.alert_keys() | {each.key for queue in self.queues.values() for each in queue.messages}


class Superseded(Exception):
    """Another worker has judged since this one read the alerts."""


def _index_of(head: bytes) -> Index:
    return msgspec.msgpack.decode(payload("alerts", head), type=Index) if head else Index()


async def _fetch(store: Store, unwanted: Collection[bytes]) -> Stale:
    """The head and the other parts, as of one moment."""
    (outcome,) = await store.exchange(store.lane(_NAME), [Operation(_NAME, ABSENT, held_parts=unwanted)])
    if isinstance(outcome, ServiceError):
        raise outcome
    return outcome if isinstance(outcome, Stale) else Stale(ABSENT)


class Reader:
    """Any worker's view of what the judging one has committed."""

    def __init__(self, store: Store) -> None:
        self.index = Index()
        self._store, self._head = store, ABSENT
        self._pages: dict[bytes, list[Alert]] = {}

    async def refresh(self) -> Index:
        (head,) = await self._store.heads([_NAME])
        if head != self._head:
            self.index, self._head = _index_of(head), head
        return self.index

    async def alerts(self) -> tuple[list[list[Alert]], list[Alert]]:
        """The pages of current alerts, and the latest resolved ones."""
        index, pages = await self.refresh(), dict(self._pages)
        if lacking := index.alert_keys() - pages.keys():
            current = await _fetch(self._store, index.all_keys() - lacking)
            index = _index_of(current.head)
            for key in index.alert_keys() - pages.keys():
                pages[key] = decode_alerts(current.parts[key])
                await asyncio.sleep(0)
        self._pages = {key: pages[key] for key in index.alert_keys()}
        return [pages[key] for key in index.pages.values()], pages.get(index.resolved, [])


class Writer:
    """The judging worker's copy. Each commit is a compare-and-set, so of two judges only one can win."""

    def __init__(self, store: Store, head: bytes, parts: Mapping[bytes, bytes]) -> None:
        self.index = _index_of(head)
        self.parts = dict(parts)
        self._store, self._revision = store, head[:REVISION_BYTES]
        self._new: dict[bytes, bytes] = {}
        self._lock = asyncio.Lock()

    @classmethod
    async def load(cls, store: Store) -> "Writer":
        current = await _fetch(store, ())
        return cls(store, current.head, current.parts)

    def add_part(self, content: object) -> bytes:
        """Adds a part, within `changing`. Returns its key, which the index must then hold."""
        key = os.urandom(12)
        self._new[key] = self.parts[key] = msgspec.msgpack.encode(content)
        return key

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Index]:
        """The index, with nothing in it that is not committed."""
        async with self._lock:
            yield self.index

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[Index]:
        """Commits what the block does to the index, waiting out any outage. Raises `Superseded`."""
        async with self._lock:
            before = self.index.all_keys()
            yield self.index
            after = self.index.all_keys()
            new, self._new = {key: part for key, part in self._new.items() if key in after}, {}
            self.parts = {key: self.parts[key] for key in after}
            head = new_revision() + FORMAT + msgspec.msgpack.encode(self.index)
            attachments = Attachments(parts=new, dropped_parts=list(before - after))
            await self._commit(Operation(_NAME, self._revision, head, list(before | after), attachments))
            self._revision = head[:REVISION_BYTES]

    async def _commit(self, operation: Operation) -> None:
        while True:
            (outcome,) = await self._store.exchange(self._store.lane(_NAME), [operation])
            # An attempt that seemed to fail may have counted.
            if outcome is None or (isinstance(outcome, Stale) and outcome.head == operation.head):
                return
            if isinstance(outcome, Stale):
                raise Superseded
            await asyncio.sleep(_RETRY_SECONDS)
