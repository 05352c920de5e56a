"""Group commit with compare-and-set.

Each lane to a store node has one trip in flight. What arrives meanwhile forms the next, so there is no timer. Nobody is
answered, not even with an error, until the store has confirmed the revision that the answer was worked out from.
"""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from time import perf_counter, time
from typing import Any, TypeAlias

from app.engine.cache import Cache, Entry, Job, Prepared, Waiter
from app.engine.preparation import prepare
from app.engine.record import decode, has_expired, unreadable
from app.engine.threads import INLINE_EFFORT, Threads
from app.engine.transaction import TooSlowForTheLoop, Transaction, not_found, revision_check
from app.errors import ServiceError, Unavailable
from app.log import outages
from app.metrics import Metrics
from app.store.base import REVISION_BYTES, Outcome, Seen, Stale, Store, Wait
from app.store.staging import exchange_in_parts, needs_parts
from estimators.packing import unpack_page

log = logging.getLogger("bayesd")
_ENTRIES_PER_TRIP = 1000
BULK_LANES = 2
"""Work on many estimators has lanes of its own to each node, so that the store and the worker are both kept busy."""
ENTRIES_PER_BULK_TRIP = 128
_SECONDS_PER_STEP = 0.004
"""Spent on a trip's entries, before the event loop gets a turn."""
_SECONDS_PER_BULK_STEP = 0.001
_LEASE_POLL_SECONDS = 0.003
_SILENT_SECONDS = 0.5

_Aboard: TypeAlias = list[tuple[Entry, Prepared, Sequence[Waiter]]]


class _Lane:
    def __init__(self, node: Hashable, is_bulk: bool) -> None:
        self.node, self.is_bulk = node, is_bulk
        self.most_entries = ENTRIES_PER_BULK_TRIP if is_bulk else _ENTRIES_PER_TRIP
        self.seconds_per_step = _SECONDS_PER_BULK_STEP if is_bulk else _SECONDS_PER_STEP
        self.queue: deque[Entry] = deque()
        self.driver: asyncio.Task[None] | None = None


def _only_checking(entry: Entry) -> Prepared:
    return Prepared(entry.record, revision_check(entry.name, entry.record), [], [], entry.record)


class Commits:
    def __init__(self, store: Store, metrics: Metrics, threads: Threads, cache: Cache) -> None:
        self._store, self._metrics, self._threads, self._cache = store, metrics, threads, cache
        self._lanes: dict[tuple[Hashable, int], _Lane] = {}
        self._loop = asyncio.get_running_loop()
        self.waiting = 0
        """Jobs and readers not yet answered."""
        self._answers: list[tuple[Waiter, Any]] = []
        self._staging: set[asyncio.Task[None]] = set()

    def join(self, name: str, job: Callable[[Transaction], Any] | None, waiter: Waiter, bulk_lane: int = 0) -> None:
        """Queues a job or, with none, a read, whose waiter gets the record. `bulk_lane` is 0, or 1 to `BULK_LANES`."""
        self.waiting += 1
        entry = self._cache.entries.get(name) or self._cache.entry(name)
        if job is None:
            entry.readers.append(waiter)
        else:
            entry.jobs.append(Job(job, waiter, time()))
        if not entry.is_queued:
            entry.bulk_lane = bulk_lane
            self._enqueue(entry)

    def _enqueue(self, entry: Entry) -> None:
        if entry.readers or entry.prepared or (entry.jobs and not entry.is_away):
            entry.is_queued = True
            key = self._store.lane(entry.name), entry.bulk_lane
            if (lane := self._lanes.get(key)) is None:
                lane = self._lanes[key] = _Lane(key[0], key[1] > 0)
            lane.queue.append(entry)
            if lane.driver is None:
                lane.driver = self._loop.create_task(self._drive(lane))

    async def _drive(self, lane: _Lane) -> None:
        try:
            while lane.queue:
                await self._trip(lane)
                # The next trip leaves first, so that the store works while the replies are written.
                self._loop.call_soon(self._hand_over)
        finally:
            lane.driver = None

    async def _trip(self, lane: _Lane) -> None:
        key, queue = lane.node, lane.queue
        aboard: _Aboard = []
        deadline = perf_counter() + lane.seconds_per_step
        while queue and len(aboard) < lane.most_entries:
            if perf_counter() > deadline:
                if not lane.is_bulk:
                    break
                # Each trip costs the store a flush to disk, so in bulk it pays to fill one.
                await self._threads.take_turn()
                deadline = perf_counter() + lane.seconds_per_step
            entry = queue.popleft()
            if prepared := self._prepare(entry):
                readers: Sequence[Waiter] = ()
                if entry.readers:
                    readers, entry.readers = entry.readers, []
                entry.is_committing = bool(prepared.jobs)
                if prepared.operation.attachments and needs_parts(prepared.operation):
                    self._staging.add(task := self._loop.create_task(self._stage(key, entry, prepared, readers)))
                    task.add_done_callback(self._staging.discard)
                else:
                    aboard.append((entry, prepared, readers))
            else:
                entry.is_queued = False
        if not aboard:
            return await asyncio.sleep(0)

        started, left_behind = perf_counter(), len(queue)
        outcomes: Sequence[Outcome | Exception]
        try:
            outcomes = await self._store.exchange(key, [prepared.operation for _, prepared, _ in aboard])
        except Exception as error:
            outcomes = [error] * len(aboard)
        self._metrics.commit_seconds.append(seconds := perf_counter() - started)
        if left_behind and seconds > _SILENT_SECONDS and all(isinstance(each, Unavailable) for each in outcomes):
            # Finding the store silent one trip at a time would keep a long queue waiting for minutes.
            for _ in range(left_behind):
                self._turn_away(queue.popleft(), Unavailable(str(outcomes[0])))

        return await self._land(aboard, outcomes)

    async def _stage(self, key: Hashable, entry: Entry, prepared: Prepared, readers: Sequence[Waiter]) -> None:
        """A trip of its own for a commit with many ids, while the lane goes on."""
        outcome: Outcome | Exception
        try:
            outcome = await exchange_in_parts(self._store, key, prepared.operation)
        except Exception as error:
            outcome = error
        await self._land([(entry, prepared, readers)], [outcome])
        self._hand_over()

    async def _land(self, aboard: _Aboard, outcomes: Sequence[Outcome | Exception]) -> None:
        answered, now, deadline = len(self._answers), time(), perf_counter() + _SECONDS_PER_BULK_STEP
        for (entry, prepared, readers), outcome in zip(aboard, outcomes, strict=True):
            # Decoding what the store sent back is the one step here that can be long.
            if outcome is not None and perf_counter() > deadline:
                await asyncio.sleep(0)
                deadline = perf_counter() + _SECONDS_PER_BULK_STEP
            self._settle(entry, prepared, readers, outcome, now)
            self._cache.used(entry)
            entry.is_queued = entry.is_committing = False
            if entry.jobs or entry.readers or entry.prepared:
                self._enqueue(entry)
        self._metrics.commit_sizes.append(max(len(self._answers) - answered, 0))
        self._cache.trim()

    def _prepare(self, entry: Entry) -> Prepared | None:
        if entry.prepared is not None:
            prepared, entry.prepared = entry.prepared, None
            return prepared
        base = entry.record
        if entry.jobs and not entry.is_away:
            # Without its cursor, no append can overtake the jobs. If one has, the record must first catch up.
            stamp = self._cache.cursors.drop(entry.name)
            if stamp and (base is None or stamp[:REVISION_BYTES] != base.revision):
                return _only_checking(entry)
            jobs, entry.jobs = entry.jobs, []
            try:
                return prepare(entry.name, base, jobs, entry.known_ids, INLINE_EFFORT)
            except TooSlowForTheLoop:
                entry.is_away = True
                work = partial(prepare, entry.name, base, jobs, entry.known_ids, math.inf)
                self._threads.transaction(work).add_done_callback(partial(self._back_from_thread, entry, jobs))
            except Exception as error:
                self._fail(jobs, error)
        return _only_checking(entry) if entry.readers else None

    def _turn_away(self, entry: Entry, error: Exception) -> None:
        self._fail(entry.jobs + (entry.prepared.jobs if entry.prepared else []), error)
        self._answer(entry.readers, error)
        entry.jobs, entry.readers, entry.prepared, entry.is_queued = [], [], None, False
        self._cache.used(entry)

    def _back_from_thread(self, entry: Entry, jobs: list[Job], finished: asyncio.Future[Prepared]) -> None:
        try:
            entry.prepared = finished.result()
        except Exception as error:
            self._fail(jobs, error)
            self._hand_over()
        self._return(entry)

    def _return(self, entry: Entry) -> None:
        entry.is_away = False
        if not entry.is_queued:
            self._enqueue(entry)

    def _settle(
        self, entry: Entry, prepared: Prepared, readers: Sequence[Waiter], outcome: Outcome | Exception, now: float
    ) -> None:
        if isinstance(outcome, Stale):
            outcome = self._refresh(entry, prepared, outcome)
        if isinstance(outcome, Exception):
            self.note_failure(outcome)
            self._fail(prepared.jobs, outcome)
            entry.known_ids = {}
            if prepared.operation.head is None or not isinstance(outcome, ServiceError):
                self._answer(readers, outcome)
            elif readers:
                # A store too full to write can still be read. They go alone, or each further write would fail them.
                entry.readers += readers
                entry.prepared = _only_checking(entry)
            return

        if outcome is None and prepared.results is not None:
            entry.record = prepared.record
            if prepared.jobs:
                entry.is_read = False
                self._deliver(entry, prepared.jobs, prepared.results)
                if entry.known_ids:
                    entry.known_ids = {}
        elif isinstance(outcome, Wait):
            entry.jobs[:0] = prepared.jobs
            entry.readers += readers
            entry.is_away = True
            self._loop.call_later(_LEASE_POLL_SECONDS, self._return, entry)
            return
        else:
            self._learn(entry, prepared, outcome)
        if readers:
            record, entry.is_read = entry.record, entry.record is not None
            self._answer(readers, not_found(entry.name) if record is None or has_expired(record, now) else record)

    def _deliver(self, entry: Entry, jobs: list[Job], results: list[Any]) -> None:
        """Jobs beyond the results go back to the head of the queue."""
        count = 0
        for result in results:
            self._answers.append((jobs[count].waiter, result))
            count += 1
        if count < len(jobs):
            entry.jobs[:0] = jobs[count:]

    def _learn(self, entry: Entry, prepared: Prepared, outcome: Stale | Seen | None) -> None:
        """After a trip that committed nothing, but told the current record and perhaps which ids it holds."""
        operation, results = prepared.operation, []
        if operation.head is None and prepared.results and prepared.base is not None:
            # What changes nothing has no turn to wait for, and would lose to a stream of writes for ever. Like a read,
            # it may rest on any record that was current while it waited.
            results = prepared.results[: sum(job.has_travelled for job in prepared.jobs)]
        for job in prepared.jobs:
            job.has_travelled = True
        self._deliver(entry, prepared.jobs, results)
        if not isinstance(outcome, Stale):
            entry.record = prepared.base
        elif operation.head is not None:
            return
        asked = operation.attachments.ids if operation.attachments else ()
        held = () if outcome is None else outcome.ids if isinstance(outcome, Seen) else outcome.seen
        entry.known_ids = entry.known_ids | dict.fromkeys(asked, False) | dict.fromkeys(held, True)

    def _refresh(self, entry: Entry, prepared: Prepared, stale: Stale) -> Stale | Exception:
        entry.known_ids = {}
        self._cache.cursors.note_read(entry.name, stale.head)
        if prepared.operation.head is not None and prepared.base is not None:
            self._metrics.conflicts.inc()
        try:
            pages = {key: unpack_page(key, part) for key, part in stale.parts.items()}
            known = pages if prepared.base is None else prepared.base.pages | pages
            entry.record = decode(entry.name, stale.head, known) if stale.head else None
        except ServiceError as error:
            return error
        except Exception as error:
            return unreadable(entry.name, repr(error))
        return stale

    def note_failure(self, failure: Exception | None) -> None:
        if isinstance(failure, Unavailable):
            self._metrics.store_errors.inc()
            outages.failed(failure)

    def answer_soon(self, answers: list[tuple[Waiter, Any]]) -> None:
        """Hands outcomes to those who were counted as waiting, once the next trip has left."""
        self._answers += answers
        self._loop.call_soon(self._hand_over)

    def _fail(self, jobs: list[Job], error: Exception) -> None:
        self._answer([job.waiter for job in jobs], error)

    def _answer(self, waiters: Sequence[Waiter], outcome: Any) -> None:
        for waiter in waiters:
            self._answers.append((waiter, outcome))

    def _hand_over(self) -> None:
        answers, self._answers = self._answers, []
        self.waiting -= len(answers)
        for waiter, outcome in answers:
            try:
                if not waiter.done():
                    waiter.set_result(outcome)
            except Exception:
                log.exception("Answering a request failed")
