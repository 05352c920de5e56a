"""Appending rows to estimators' logs, with compare-and-set but without reading or writing their states.

An append that cannot be made, for whatever reason, changes nothing, and its rows take an ordinary commit. That writes
a new checkpoint, and so starts a new log.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from hashlib import blake2b
from itertools import chain, compress, count, filterfalse
from time import perf_counter, time
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from app.engine.cache import Cache, Change, Waiter
from app.engine.commits import Commits
from app.engine.cursors import NONE
from app.engine.record import decode_checkpoint, new_stamp
from app.errors import ServiceError
from app.metrics import Metrics
from app.store.base import SHARED_KEY_BYTES, Appends, SharedAppend, Store
from estimators.inputs.rows import Indices
from estimators.numeric import Array

_SCRAPES_IN_FLIGHT = 2
"""Enough to keep both the store and the worker busy. More would only keep other requests waiting."""
_DECODED_PER_STEP = 512
_FEWEST_SCRAPED = 100
_BUSY_SECONDS = 0.02
_SMALL_RECORD = 4000

Entry: TypeAlias = tuple[bytes, int, float, float, Sequence[bytes]]
"""One estimator's part of `Entries`: its entry, size, earliest and newest time, and ids."""


class Entries(Struct):
    """Encoded rows for the logs of distinct estimators, as columns."""

    slots: Indices
    entries: NDArray[Any]
    """Of bytes objects or, where all have one length, of that many raw bytes."""
    sizes: Indices
    """How many rows each entry holds."""
    earliest: Array
    """No row of the log may be later than this. NaN for an entry that cannot be appended."""
    newest: Array
    ids: Sequence[bytes] = ()
    id_entries: Indices | None = None
    """The position of each id's entry."""
    id_suffix: bytes = b""
    marks: Indices | None = None
    """For rows of a source, the offset that follows each entry's highest."""


class Appended(NamedTuple):
    counts: Indices
    """For each entry, its estimator's new `n`, or 0 if it was not appended."""
    failures: Mapping[int, Exception | None]
    """By position, those that the store did not take: None where it refused, and nothing was written."""


class Appender:
    def __init__(self, store: Store, metrics: Metrics, cache: Cache, commits: Commits) -> None:
        self._store, self._metrics, self._cache, self._commits = store, metrics, cache, commits
        self.cursors = cache.cursors
        self._queues: defaultdict[Hashable, dict[str, tuple[Any, ...]]] = defaultdict(dict)
        self._drivers: dict[Hashable, asyncio.Task[None]] = {}
        self._turnstile = asyncio.Semaphore(_SCRAPES_IN_FLIGHT)
        self._flight_numbers = count(1)
        self._landings: dict[int, asyncio.Event] = {}

    def slot(self, name: str, now: float) -> int:
        """The cursor for a request to one estimator, or `NONE` if an ordinary commit would serve it better.

        That is so for a small state which is being read, or written by many requests at once.
        """
        slot = self.cursors.slot(name)
        if not slot and (record := self._cache.idle_record(name)):
            is_in_demand = self._cache.entries[name].is_read or now - record.updated_at < _BUSY_SECONDS
            if record.footprint > _SMALL_RECORD or not is_in_demand:
                slot = self.cursors.add(name, record)
        return slot if slot and self.cursors.rooms[slot] > 0 else NONE

    def being_read(self, names: Sequence[str]) -> set[str]:
        """Of a request to only a few estimators, those with small states that ordinary commits would serve better."""
        entries = map(self._cache.entries.get, names) if len(names) < _FEWEST_SCRAPED else ()
        return {
            each.name
            for each in entries
            if each and each.is_read and each.footprint <= _SMALL_RECORD and not self.cursors.slot(each.name)
        }

    def submit(self, name: str, slot: int, entry: Entry, job: Change, waiter: Waiter) -> bool:
        """Queues one request's entry, unless the name has one. The waiter gets the new `n`, or the job's result."""
        lane, queued = self._store.lane(name), (name, self.cursors.checkpoints[slot], *entry, job, waiter)
        if self._queues[lane].setdefault(name, queued) is not queued:
            return False
        self._commits.waiting += 1
        if lane not in self._drivers:
            self._drivers[lane] = asyncio.get_running_loop().create_task(self._drive(lane))
        return True

    async def _drive(self, lane: Hashable) -> None:
        """Group commit: what arrives during one trip forms the next."""
        try:
            while queue := self._queues.pop(lane, None):
                names, checkpoints, entries, sizes, earliest, newest, ids, jobs, waiters = zip(
                    *queue.values(), strict=True
                )
                slots = self.cursors.find(names)
                # An entry is encoded, and its ids are salted, for one checkpoint.
                slots[self.cursors.checkpoints[slots] != np.array(checkpoints, object)] = NONE
                columns = np.array(entries, object), np.array(sizes), np.array(earliest), np.array(newest)
                given = Entries(slots, *columns, list(chain.from_iterable(ids)))
                if given.ids:
                    given.id_entries = np.arange(len(ids)).repeat(list(map(len, ids)))
                counts, failures = await self.write(given)
                answers = []
                for at, n in enumerate(counts.tolist()):
                    if outcome := n or failures.get(at):
                        answers.append((waiters[at], outcome))
                    else:
                        self._commits.waiting -= 1
                        self._commits.join(names[at], jobs[at], waiters[at])
                self._commits.answer_soon(answers)
        finally:
            del self._drivers[lane]

    async def write(self, given: Entries) -> Appended:
        """Appends the entries that fit their cursors."""
        cursors, now = self.cursors, time()
        fits = cursors.advance(given.slots, given.sizes, given.earliest, given.newest, now)
        counts = np.where(fits, cursors.counts[given.slots], 0)
        if not fits.any():
            return Appended(counts, {})
        alone, together = self._arrange(given, np.flatnonzero(fits))
        slots, stamp = given.slots[alone], new_stamp(now)
        columns = cursors.names[slots].tolist(), cursors.stamps[slots].tolist(), given.entries[alone].tolist()
        appends = Appends(stamp, *columns, [self._shared_append(given, positions) for positions in together])
        if given.id_entries is not None:
            is_kept = fits[given.id_entries]
            appends.ids, appends.id_suffix = list(compress(given.ids, is_kept.tolist())), given.id_suffix
            holders = given.slots[given.id_entries[is_kept]]
            appends.id_names = cursors.names[holders].tolist()
            appends.with_committed_ids = set(cursors.names[holders[cursors.have_ids[holders]]].tolist())
        if given.marks is not None:
            cursors.marks[given.slots[fits]] = given.marks[fits]
        slots, flight, started = given.slots[fits], next(self._flight_numbers), perf_counter()
        cursors.stamps[slots], cursors.flights[slots] = np.array(stamp, object), flight
        self._landings[flight] = asyncio.Event()
        refused: Mapping[int, Exception | None]
        try:
            refused = await self._store.append(appends)
        except Exception as error:
            refused = dict.fromkeys(range(appends.count), error)
        failures: dict[int, Exception | None] = {}
        for at, failure in refused.items():
            positions = alone[at : at + 1] if at < len(alone) else together[at - len(alone)]
            failures |= dict.fromkeys(positions.tolist(), failure)
        self._metrics.commit_seconds.append(perf_counter() - started)
        self._metrics.commit_sizes.append(len(slots) - len(failures))
        if failures:
            failed = given.slots[list(failures)]
            # They take no more rows until they have followed the stored heads.
            cursors.newest[failed[cursors.flights[failed] == flight]], counts[list(failures)] = math.inf, 0
            for failure in set(failures.values()):
                self._commits.note_failure(failure)
        # Meanwhile a slot may have passed to another name.
        cursors.flights[slots[cursors.flights[slots] == flight]] = 0
        self._landings.pop(flight).set()
        return Appended(counts, failures)

    def _arrange(self, given: Entries, positions: Indices) -> tuple[Indices, list[Indices]]:
        """The positions of the entries that go to logs of their own, and those for each shared log."""
        slots = given.slots[positions]
        if len(positions) < _FEWEST_SCRAPED or not self._store.shares_logs:
            self.cursors.sharing[slots] = 0
            return positions, []
        positions, is_alone = positions[self.cursors.numbers[slots].argsort(kind="stable")], np.ones(len(slots), bool)
        spans = self.cursors.shared_spans(given.slots[positions], given.sizes[positions])
        for start, end in spans:
            is_alone[start:end] = False
        return positions[is_alone], [positions[start:end] for start, end in spans]

    def _shared_append(self, given: Entries, positions: Indices) -> SharedAppend:
        slots, entries = given.slots[positions], given.entries[positions]
        names = self.cursors.names[slots].tolist()
        key = blake2b("\n".join(names).encode(), digest_size=SHARED_KEY_BYTES).digest()
        block = b"".join(entries) if entries.dtype == object else entries.tobytes()
        return SharedAppend(key, names, self.cursors.stamps[slots[0]], block)

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """Surrounds the work on one part of a scrape."""
        self._commits.waiting += 1
        try:
            async with self._turnstile:
                yield
        finally:
            self._commits.waiting -= 1

    async def idle_slots(self, names: Sequence[str]) -> Indices:
        """The names' slots, once the appends that are in flight for them have landed. Later ones may overtake."""
        slots = self.cursors.find(names)
        for _ in range(3 * _SCRAPES_IN_FLIGHT):
            if not (flight := int(self.cursors.flights[slots].max())):
                break
            await self._landings[flight].wait()
            slots = self.cursors.find(names)
        return slots

    async def load(self, names: Sequence[str], *, afresh: bool) -> tuple[list[str], list[str]]:
        """Gives the names cursors: from cached records unless `afresh`, or else from the store.

        Returns the names that do not exist, and those whose states have pages and so must first be read.
        """
        cursors, unknown, paged = self.cursors, [], []
        absent = set() if afresh else await self._store.absent(names)
        for at, name in enumerate(filterfalse(absent.__contains__, names), 1):
            if at % _DECODED_PER_STEP == 0:
                await asyncio.sleep(0)
            if afresh or not cursors.slot(name):
                if not afresh and (record := self._cache.idle_record(name)):
                    cursors.add(name, record)
                elif not self._cache.is_changing(name):
                    unknown.append(name)
        for start in range(0, len(unknown), _DECODED_PER_STEP):
            some = unknown[start : start + _DECODED_PER_STEP]
            for name, head in zip(some, await self._store.heads(some), strict=True):
                slot = cursors.slot(name)
                if head and not (
                    self._cache.is_changing(name) or (slot and (cursors.flights[slot] or cursors.follow(slot, head)))
                ):
                    try:
                        cursors.add(name, decode_checkpoint(name, head, {}))
                    except KeyError:
                        paged.append(name)
                    except ServiceError:
                        pass  # An ordinary commit explains why it cannot be read.
        return list(filter(absent.__contains__, names)), paged
