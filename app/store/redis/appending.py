"""Appends as script calls. lua/append.lua describes the arguments."""

from collections.abc import Iterator, Sequence

from app.store.base import Appends
from app.store.redis import scripts
from app.store.redis.calls import Calls
from app.store.redis.layout import Keyspace
from app.store.redis.receipts import Receipt
from app.store.redis.router import Call

# Redis serves nobody else during a script, and Lua unpacks fewer than 8,000 values.
_APPENDS_PER_CALL = 2500


def split_appends(layout: Keyspace, appends: Appends) -> Iterator[tuple[int, Sequence[int], Appends]]:
    """For each call, its shard, the positions of its appends among all, and those appends."""
    count = len(appends.names)
    if layout.shards == 1 and count <= _APPENDS_PER_CALL:
        yield 0, range(count), appends
        return
    for shard, positions in layout.by_shard(appends.names, _APPENDS_PER_CALL):
        yield shard, positions, appends.taken(positions)


def append_call(layout: Keyspace, calls: Calls, appends: Appends, receipt: Receipt) -> Call:
    shard, names, ids = layout.keys[receipt.shard], list(map(str.encode, appends.names)), appends.ids
    keys = [*shard.opening(receipt.suffix), *map(shard.log_prefix.__add__, names)]
    plan = calls.plan(len(names), receipt)
    values = [*names, *appends.entries, b"".join(appends.expected), appends.stamp]
    if ids and (some := next(filter(None, ids), None)):
        plan.id_bytes = len(some[0])
        keys += map(shard.ids_prefix.__add__, names)
        values += map(b"".join, ids)
    return Call(receipt.shard, [b"%d" % len(keys), *keys, plan.encoded(), *values], scripts.APPEND, True)
