"""Appends as script calls. lua/append.lua describes the arguments."""

from collections.abc import Iterator, Sequence
from random import random

from msgspec import msgpack

from app.store.base import Appends, Item
from app.store.redis import scripts
from app.store.redis.calls import Calls
from app.store.redis.layout import Keyspace
from app.store.redis.receipts import Receipt
from app.store.redis.router import Call

# Redis serves nobody else during a script, and Lua unpacks fewer than 8,000 values.
_APPENDS_PER_CALL = 5000
_BYTES_PER_FLUSH = 85
"""How much a name appends, on average, between two flushes."""


def split_appends(layout: Keyspace, appends: Appends) -> Iterator[tuple[int, Sequence[int], Appends]]:
    """For each call, its shard, the positions of its appends among all, and those appends."""
    count = len(appends.names)
    if layout.shards == 1 and count <= _APPENDS_PER_CALL:
        yield 0, range(appends.count), appends
        return
    for shard, positions in layout.by_shard(appends.names, _APPENDS_PER_CALL):
        yield shard, positions, appends.taken(positions)
    if appends.shared:
        yield 0, range(count, appends.count), Appends(appends.stamp, shared=appends.shared)


def append_call(layout: Keyspace, calls: Calls, appends: Appends, receipt: Receipt) -> Call:
    shard, plan = layout.keys[receipt.shard], calls.plan(receipt)
    keys, ids = shard.opening(receipt.suffix), []
    if appends.ids and (some := next(filter(None, appends.ids), None)):
        plan.id_bytes, ids = len(some[0]), list(map(b"".join, appends.ids))
        keys += map(shard.ids_prefix.__add__, map(str.encode, appends.names))
    plan.entry_lengths, plan.id_lengths = (
        _one_if_alike(list(map(len, each))) for each in (appends.entries, ids or [b""])
    )
    # By chance, so that it holds for each name whichever calls it comes in.
    plan.flushes = random() * _BYTES_PER_FLUSH < max(plan.entry_lengths, default=0)
    if plan.flushes:
        keys += map(shard.log_prefix.__add__, map(str.encode, appends.names))
    columns = map(b"".join, (_one_if_alike(appends.expected), appends.entries, ids))
    values = [msgpack.encode(appends.names), plan.encoded(), appends.stamp, *columns]
    for each in appends.shared:
        values += (each.key, msgpack.encode(each.names), each.expected, each.block)
    return Call(receipt.shard, [b"%d" % len(keys), *keys, *values], scripts.APPEND, True)


def _one_if_alike(items: Sequence[Item]) -> list[Item]:
    return list(items[:1] if items and items.count(items[0]) == len(items) else items)
