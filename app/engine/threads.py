"""Shares a worker's time: long computations leave the event loop, and neither writes nor short ones wait for them."""

import asyncio
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from threading import Event
from typing import TypeVar

from app.errors import Unavailable
from estimators.pacing import abandoned

Result = TypeVar("Result")

INLINE_EFFORT = 2000.0
"""Microseconds. A trip through a thread costs more than it saves below this."""
SLIGHT_EFFORT = 500.0
"""A question that takes no more need not wait for its turn."""
_SHORT_EFFORT = 50_000.0
_MAX_WAITING = 1000

is_question: ContextVar[bool] = ContextVar("is_question", default=False)
"""Whether the current request only reads. Questions have threads of their own, and take turns on the event loop."""


def _defer_to_the_loop() -> None:
    """Lowers this thread's claim to a shared core, where each wake-up would otherwise push the event loop aside."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class _Pools:
    """Threads for short work and for long. More would not compute faster, and each takes turns with the event loop."""

    def __init__(self, name: str, long_threads: int) -> None:
        self.short = ThreadPoolExecutor(1, f"short {name}", _defer_to_the_loop)
        self.long = ThreadPoolExecutor(long_threads, f"long {name}", _defer_to_the_loop)
        self._waiting = 0

    async def run(self, effort: float, work: Callable[[], Result]) -> Result:
        if self._waiting >= _MAX_WAITING:
            raise Unavailable("too many long computations are waiting; try again shortly")
        context, is_unwanted = copy_context(), Event()
        context.run(abandoned.set, is_unwanted)
        self._waiting += 1
        try:
            pool = self.short if effort <= _SHORT_EFFORT else self.long
            return await asyncio.get_running_loop().run_in_executor(pool, context.run, work)
        finally:
            self._waiting -= 1
            is_unwanted.set()


class Threads:
    def __init__(self) -> None:
        self._writes, self._questions = _Pools("writes", 3), _Pools("questions", 2)
        self._transactions = ThreadPoolExecutor(4, "transactions", _defer_to_the_loop)
        self._turn = asyncio.Lock()

    async def run(self, effort: float, work: Callable[[], Result]) -> Result:
        """Runs `work`, which takes roughly `effort` microseconds. Cancelling this ends it at its next `checkpoint`."""
        if effort > INLINE_EFFORT:
            return await (self._questions if is_question.get() else self._writes).run(effort, work)
        if effort > SLIGHT_EFFORT and is_question.get():
            await self.take_turn()
        return work()

    async def take_turn(self) -> None:
        """Waits to do a step of a millisecond or so on the event loop.

        The loop makes one such step a round, so that a write waits for one however many requests have steps to make.
        """
        async with self._turn:
            await asyncio.sleep(0)

    def transaction(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Runs a commit's jobs. They have threads of their own, so that no upload that is being read holds them up."""
        return asyncio.get_running_loop().run_in_executor(self._transactions, work)

    def close(self) -> None:
        for pools in (self._writes, self._questions):
            for pool in (pools.short, pools.long, self._transactions):
                pool.shutdown(wait=False, cancel_futures=True)
