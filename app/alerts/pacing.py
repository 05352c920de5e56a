"""Keeps the judging of rules out of the way of requests."""

import asyncio
from time import monotonic, process_time

_SLICE = 0.004
_REST_PER_SECOND_OF_WORK = 14
_GLANCE, _LOOK = 0.001, 0.025
_BUSY_SHARE = 0.4


class Pacer:
    """Lets background work run freely in an idle process, and for a fifteenth of the time in a busy one."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._worked = 0.0
        self._is_busy = False

    async def rest_after(self, seconds: float) -> None:
        """Called after each step, with what it cost. Callers take turns, so a large job holds up no small one."""
        async with self._turn:
            self._worked += seconds
            if self._worked < _SLICE:
                await asyncio.sleep(0)
                return
            until, self._worked = monotonic() + _REST_PER_SECOND_OF_WORK * self._worked, 0.0
            # The background work is all waiting here, so whatever the process uses meanwhile goes to requests.
            while (started := monotonic()) < until:
                used = process_time()
                await asyncio.sleep(_LOOK if self._is_busy else _GLANCE)
                self._is_busy = process_time() - used > _BUSY_SHARE * max(monotonic() - started, _GLANCE)
                if not self._is_busy:
                    break
