"""How the rest of the service reads and changes estimators, one or many at a time."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from app import access
from app.engine.appends import Appender
from app.engine.cache import Cache, Waiter
from app.engine.commits import BULK_LANES, ENTRIES_PER_BULK_TRIP, Commits
from app.engine.record import Record
from app.engine.tag_index import TagIndex
from app.engine.threads import Threads, is_question
from app.engine.transaction import Transaction
from app.errors import NotFound, Unavailable
from app.metrics import Metrics
from app.store.base import Store
from estimators.model import Model

Result = TypeVar("Result")

_FEW_NAMES = 100
_NAMES_PER_STEP = 3 * BULK_LANES * ENTRIES_PER_BULK_TRIP


class _Gathering:
    """Many outcomes behind one future, at a fraction of the cost of a future each."""

    def __init__(self) -> None:
        self.outcomes: dict[str, Any] = {}
        self.count = 0
        self.finished = asyncio.Event()


class _Share:
    __slots__ = ("gathering", "name")

    def __init__(self, gathering: _Gathering, name: str) -> None:
        self.gathering, self.name = gathering, name

    def done(self) -> bool:
        return False

    def set_result(self, outcome: Any) -> None:
        gathering = self.gathering
        gathering.outcomes[self.name] = outcome
        if len(gathering.outcomes) == gathering.count:
            gathering.finished.set()


class Engine:
    def __init__(self, store: Store, metrics: Metrics, cache_bytes: float, max_waiting: float = math.inf) -> None:
        self.store = store
        self.threads = Threads()
        self._cache = Cache(cache_bytes)
        self._commits = Commits(store, metrics, self.threads, self._cache)
        self.tag_index = TagIndex(store)
        self.appender = Appender(store, metrics, self._cache, self._commits)
        self._loop = asyncio.get_running_loop()
        self._max_waiting = max_waiting

    def admit(self, share: float = 1.0) -> None:
        """Raises `Unavailable` if too many requests are waiting for the store."""
        if self._commits.waiting >= share * self._max_waiting:
            raise Unavailable("the service is overloaded; try again shortly")

    def submit(self, name: str, job: Callable[[Transaction], Any] | None, waiter: Waiter) -> None:
        """`change`, or with no job `read`, without the cost of a task. A failure comes as the waiter's result."""
        self.admit()
        self._commits.join(name, job, waiter)

    def change(self, name: str, job: Callable[[Transaction], Result]) -> Coroutine[Any, Any, Result]:
        """Returns, or raises, what `job` did once that is committed. Cancelling this does not stop the commit."""
        return self.outcome(name, partial(self.submit, name, job))

    def read(self, name: str) -> Coroutine[Any, Any, Record]:
        """Reflects every change acknowledged, by any worker, before the call."""
        return self.outcome(name, partial(self.submit, name, None))

    async def outcome(self, name: str, submit: Callable[[Waiter], None]) -> Any:
        """Returns, or raises, what the waiter that `submit` is given gets."""
        access.require(name)
        future = self._loop.create_future()
        submit(future)
        outcome = await future
        if isinstance(outcome, Exception):
            try:
                raise outcome
            finally:
                # Its traceback holds this frame, and the cycle would keep the request's body until a collection.
                del outcome, future
        return outcome

    async def read_with_points(self, name: str) -> tuple[Record, dict[int, bytes]]:
        """A record and its points. They are read apart, and must not be those of another estimator of the same name."""
        access.require(name)
        # Points change only with the checkpoint, so a cached record that still has it saves a trip.
        cached = self.cached(name)
        record = cached if cached and cached.checkpoint and cached.trail else await self.read(name)
        is_old = record is cached
        while record.trail:
            points, later = await self.store.points(name), await self.read(name)
            if later.checkpoint and later.checkpoint == record.checkpoint:
                return later, points
            if later.incarnation == record.incarnation and not is_old:
                return record, points
            record, is_old = later, False
        return record, {}

    async def change_each(
        self, jobs: Mapping[str, Callable[[Transaction], Result]], *, admitted: bool = False
    ) -> dict[str, Result | Exception]:
        """Each estimator commits on its own. Failures are returned, not raised.

        A request that has begun to count is `admitted`: overload must not turn it away, or it would be sent again.
        """
        return await self._gather(jobs, admitted)

    async def read_each(self, names: Sequence[str], *, admitted: bool = False) -> dict[str, Record]:
        """Reads several estimators, in the order given. Names that do not exist are left out."""
        outcomes = await self._gather(dict.fromkeys(names), admitted)
        for outcome in outcomes.values():
            if isinstance(outcome, Exception) and not isinstance(outcome, NotFound):
                raise outcome
        return {name: outcomes[name] for name in names if not isinstance(outcomes[name], NotFound)}

    def cached(self, name: str) -> Record | None:
        """Possibly out of date: compare its revision."""
        entry = self._cache.entries.get(name)
        return None if entry is None else entry.record

    def model_of(self, name: str) -> Model | None:
        """The estimator's model as this worker last saw it, if it has."""
        known = self._cache.cursors.format_of(name) or self.cached(name)
        return None if known is None else known.model

    async def drain(self) -> None:
        """Finishes every commit that has been asked for."""
        while self._commits.waiting:
            await asyncio.sleep(0.01)
        self.threads.close()

    async def _gather(self, jobs: Mapping[str, Callable[[Transaction], Any] | None], admitted: bool) -> dict[str, Any]:
        """They join a few at a time, so that other requests get in between."""
        access.require_all(jobs)
        if not admitted:
            # Questions leave room for writes.
            self.admit(0.5 if is_question.get() else 1.0)
        gathering, names = _Gathering(), list(jobs)
        for start in range(0, len(names), _NAMES_PER_STEP):
            some = names[start : start + _NAMES_PER_STEP]
            gathering.count += len(some)
            gathering.finished.clear()
            for at, name in enumerate(some):
                bulk_lane = 1 + at // ENTRIES_PER_BULK_TRIP % BULK_LANES if len(names) > _FEW_NAMES else 0
                self._commits.join(name, jobs[name], _Share(gathering, name), bulk_lane)
            await gathering.finished.wait()
            for name in some:
                if isinstance(outcome := gathering.outcomes[name], Unavailable):
                    raise outcome
        return gathering.outcomes
