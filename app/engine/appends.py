"""Appending rows to estimators' logs, with compare-and-set but without reading or writing their states.

An append that cannot be made, for whatever reason, changes nothing, and its rows take an ordinary commit. That writes
a new checkpoint, and so starts a new log.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from time import perf_counter, time
from typing import Any, TypeAlias

from app.engine.cache import Cache, Waiter
from app.engine.commits import Commits
from app.engine.cursors import Cursor
from app.engine.record import decode_checkpoint, new_stamp
from app.engine.transaction import Transaction
from app.errors import ServiceError
from app.metrics import Metrics
from app.store.base import Appends, Store

_SCRAPES_IN_FLIGHT = 2
"""One keeps the store busy while the worker prepares the next. More would only keep other requests waiting."""
_DECODED_PER_STEP = 500
_BUSY_SECONDS = 0.02
_SMALL_RECORD = 4000

_Queued: TypeAlias = tuple[str, Cursor, bytes, Sequence[bytes], Callable[[Transaction], Any], Waiter]
"""A name, its cursor, the entry and its ids, the job that stands in if it fails, and who waits for it."""


class Appender:
    def __init__(self, store: Store, metrics: Metrics, cache: Cache, commits: Commits) -> None:
        self._store, self._metrics, self._cache, self._commits = store, metrics, cache, commits
        self._cursors = cache.cursors
        self._queues: defaultdict[Hashable, list[_Queued]] = defaultdict(list)
        self._drivers: dict[Hashable, asyncio.Task[None]] = {}
        self._turnstile = asyncio.Semaphore(_SCRAPES_IN_FLIGHT)

    def cursor(self, name: str, now: float) -> Cursor | None:
        """The cursor for a request to one estimator, or None if an ordinary commit would serve it better.

        That is so for a small state which is being read, or written by many requests at once.
        """
        cursor = self._cursors.get(name)
        if cursor is None and (record := self._cache.idle_record(name)):
            is_in_demand = record.rendered or now - record.updated_at < _BUSY_SECONDS
            if record.footprint > _SMALL_RECORD or not is_in_demand:
                cursor = self._cursors.add(name, record)
        return cursor if cursor and cursor.length < cursor.capacity else None

    def submit(self, queued: _Queued) -> None:
        """Queues the entry that a cursor has advanced by. The waiter gets the new `n`, or else the job's result."""
        self._commits.waiting += 1
        lane = self._store.lane(queued[0])
        self._queues[lane].append(queued)
        if lane not in self._drivers:
            self._drivers[lane] = asyncio.get_running_loop().create_task(self._drive(lane))

    async def _drive(self, lane: Hashable) -> None:
        """Group commit: what arrives during one trip forms the next."""
        try:
            while queue := self._queues.pop(lane, None):
                names, cursors, entries, ids, jobs, waiters = zip(*queue, strict=True)
                failures = await self.write(names, cursors, entries, ids if any(ids) else None)
                outcomes: list[Any] = [cursor.n + cursor.length for cursor in cursors]
                for at, error in failures.items():
                    outcomes[at] = error
                    if error is None:
                        self._commits.waiting -= 1
                        self._commits.join(names[at], jobs[at], waiters[at])
                self._commits.answer_soon([each for each in zip(waiters, outcomes, strict=True) if each[1] is not None])
        finally:
            del self._drivers[lane]

    async def write(
        self,
        names: Sequence[str],
        cursors: Sequence[Cursor],
        entries: Sequence[bytes],
        ids: Sequence[Sequence[bytes]] | None,
    ) -> Mapping[int, Exception | None]:
        """Appends the entries that the cursors have advanced by. Returns the failures, as `Store.append` does."""
        stamp, started = new_stamp(time()), perf_counter()
        failures: Mapping[int, Exception | None]
        try:
            failures = await self._store.append(Appends(stamp, names, [each.stamp for each in cursors], entries, ids))
        except Exception as error:
            failures = dict.fromkeys(range(len(names)), error)
        self._metrics.commit_seconds.append(perf_counter() - started)
        self._metrics.commit_sizes.append(len(names) - len(failures))
        for cursor in cursors:
            cursor.stamp, cursor.in_flight = stamp, False
        for at in failures:
            # It takes no more rows until it has followed the stored head.
            cursors[at].newest = math.inf
        for failure in set(failures.values()):
            self._commits.note_failure(failure)
        return failures

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """Surrounds the work on one part of a scrape."""
        self._commits.waiting += 1
        try:
            async with self._turnstile:
                yield
        finally:
            self._commits.waiting -= 1

    async def idle_cursors(self, names: Sequence[str]) -> list[Cursor | None]:
        """The names' cursors, once no other scrape has any of them in flight."""
        while True:
            cursors = list(map(self._cursors.get, names))
            flights = {cursor.in_flight for cursor in cursors if cursor is not None}
            landed = next((each for each in flights if isinstance(each, asyncio.Event)), None)
            if landed is None:
                return cursors
            await landed.wait()

    async def load(self, names: Sequence[str], *, afresh: bool) -> tuple[set[str], list[str]]:
        """Gives cursors to those that have none or, `afresh`, to all.

        Returns the names that do not exist, and those whose states have pages and so must first be read.
        """
        cursors, unknown, absent, paged = self._cursors, [], set(), []
        for name in names if afresh else [name for name in names if name not in cursors]:
            if not afresh and (record := self._cache.idle_record(name)):
                cursors.add(name, record)
            elif not self._cache.is_changing(name):
                unknown.append(name)
        for start in range(0, len(unknown), _DECODED_PER_STEP):
            some = unknown[start : start + _DECODED_PER_STEP]
            for name, head in zip(some, await self._store.heads(some), strict=True):
                cursor = cursors.get(name)
                if not head:
                    absent.add(name)
                elif not self._cache.is_changing(name) and not (cursor and (cursor.in_flight or cursor.follow(head))):
                    try:
                        cursors.add(name, decode_checkpoint(name, head, {}))
                    except KeyError:
                        paged.append(name)
                    except ServiceError:
                        pass  # An ordinary commit explains why it cannot be read.
        return absent, paged
