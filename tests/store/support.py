"""Shorthand for operations, and a writer that counts as the engine does."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from app.errors import Unavailable
from app.store.base import ABSENT, REVISION_BYTES, Attachments, Lease, Operation, Outcome, Stale, Store

Open: TypeAlias = Callable[..., Awaitable[Store]]


def new_head(body: bytes = b"state") -> bytes:
    return os.urandom(REVISION_BYTES) + body


def write(name: str, over: bytes = ABSENT, body: bytes = b"state", lease: Lease | None = None, **attached) -> Operation:
    attachments = Attachments(**attached) if attached else None
    return Operation(name, over[:REVISION_BYTES], new_head(body), attachments=attachments, lease=lease)


def check(name: str, head: bytes = ABSENT, held_parts=()) -> Operation:
    return Operation(name, head[:REVISION_BYTES], held_parts=held_parts)


def delete(name: str, head: bytes) -> Operation:
    return Operation(name, head[:REVISION_BYTES], ABSENT)


async def run(store: Store, *operations: Operation) -> list[Outcome]:
    return await store.exchange(store.lane(operations[0].name), operations)


async def one(store: Store, operation: Operation) -> Outcome:
    [outcome] = await run(store, operation)
    return outcome


async def put(store: Store, name: str, over: bytes = ABSENT, body: bytes = b"state", **attached) -> bytes:
    """A write that must succeed. Returns the new head."""
    operation = write(name, over, body, **attached)
    assert await one(store, operation) is None
    return operation.head


async def put_all(store: Store, names: list[str]) -> list[bytes]:
    operations = [write(name) for name in names]
    assert await run(store, *operations) == [None] * len(names)
    return [operation.head for operation in operations]


async def increment(store: Store, name: str, times: int) -> None:
    """Add one again and again, starting over after each conflict. No outcome may be in doubt."""
    head = ABSENT
    while times:
        operation = write(name, head, b"%d" % (total_in(head) + 1))
        outcome = await one(store, operation)
        if isinstance(outcome, Stale):
            head = outcome.head
        else:
            assert outcome is None
            head, times = operation.head, times - 1


def total_in(head: bytes) -> int:
    return int(head[REVISION_BYTES:] or 0)


async def totals(store: Store, *names: str) -> list[int]:
    return [total_in(head) for head in await store.heads(names)]


async def eventually(condition: Callable[[], Awaitable[object]]) -> None:
    deadline = time.monotonic() + 30
    while True:
        try:
            if await condition():
                return
        except Unavailable:
            pass
        assert time.monotonic() < deadline
        await asyncio.sleep(0.02)
