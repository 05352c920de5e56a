"""Holding many shards to one limit on estimators, although a script sees only its own."""

import asyncio
import time
from contextlib import suppress

from app.errors import Unavailable
from app.store.redis.layout import Keyspace
from app.store.redis.router import Call, Router
from app.store.redis.topology import cancel

_FRESH_SECONDS = 1.0
_WAIT_SECONDS = 0.25


class Census:
    """Knows this process's creations exactly, and those of others a second late."""

    def __init__(self, layout: Keyspace, router: Router, limit: int) -> None:
        self._layout = layout
        self._router = router
        self._limit = limit
        self._counts = [0] * layout.shards
        self._total = 0
        self._promised = 0
        self._counted_at = -_FRESH_SECONDS
        self._all_answer = True
        self._counting: asyncio.Task[None] | None = None

    async def count(self) -> int:
        calls = [Call(shard, [b"ZCARD", keys.names]) for shard, keys in enumerate(self._layout.keys)]
        try:
            return sum(await self._router.fetch(calls))
        finally:
            self._all_answer = all(call.reply is not None for call in calls)
            for call in calls:
                if call.reply is not None:
                    self.record(call.shard, call.reply)

    def record(self, shard: int, count: int) -> None:
        self._total += count - self._counts[shard]
        self._counts[shard] = count

    async def freshen(self) -> None:
        """Count again if it is time to, without letting a node that is down hold up the others."""
        now = time.monotonic()
        if self._layout.shards == 1:
            return
        if not self._counting or (self._counting.done() and now > self._counted_at + _FRESH_SECONDS):
            self._counted_at, self._counting = now, asyncio.create_task(self._count_quietly())
        if self._all_answer and not self._counting.done() and now < self._counted_at + _WAIT_SECONDS:
            await asyncio.wait([self._counting], timeout=self._counted_at + _WAIT_SECONDS - now)

    def promise(self, wanted: int) -> int:
        """Room for up to `wanted` new estimators, until it is released. A lone shard judges for itself."""
        free = wanted if self._layout.shards == 1 else self._limit - self._total - self._promised
        room = max(0, min(wanted, free))
        self._promised += room
        return room

    def release(self, room: int) -> None:
        self._promised -= room

    async def close(self) -> None:
        await cancel([self._counting])

    async def _count_quietly(self) -> None:
        with suppress(Unavailable):
            await self.count()
