"""Keeps long computations off the event loop, and short ones from queueing behind long ones."""

import asyncio
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from app.errors import Unavailable

Result = TypeVar("Result")

INLINE_EFFORT = 2000.0
"""Microseconds. A trip through a thread costs more than it saves below this."""
_SHORT_EFFORT = 50_000.0
_MAX_WAITING = 1000


def _defer_to_the_loop() -> None:
    """On a shared core, a thread woken by the interpreter's lock would otherwise push the event loop aside at once."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Threads:
    """More threads would not compute faster, and each takes turns with the event loop."""

    def __init__(self) -> None:
        self._short = ThreadPoolExecutor(1, "short", _defer_to_the_loop)
        self._long = ThreadPoolExecutor(3, "long", _defer_to_the_loop)
        self._transactions = ThreadPoolExecutor(4, "transactions", _defer_to_the_loop)
        self._waiting = 0

    async def run(self, effort: float, work: Callable[[], Result]) -> Result:
        """`effort` is roughly the microseconds that `work` takes."""
        if effort <= INLINE_EFFORT:
            return work()
        if self._waiting >= _MAX_WAITING:
            raise Unavailable("too many long computations are waiting; try again shortly")
        self._waiting += 1
        try:
            pool = self._short if effort <= _SHORT_EFFORT else self._long
            return await asyncio.get_running_loop().run_in_executor(pool, work)
        finally:
            self._waiting -= 1

    def transaction(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Commits have threads of their own, so that no question holds them up."""
        return asyncio.get_running_loop().run_in_executor(self._transactions, work)

    def close(self) -> None:
        for pool in (self._short, self._long, self._transactions):
            pool.shutdown(wait=False, cancel_futures=True)
