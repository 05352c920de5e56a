"""Appends as script calls. lua/append.lua describes the arguments."""

from collections.abc import Iterable, Sequence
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


def split_appends(layout: Keyspace, appends: Appends) -> list[tuple[int, Sequence[int], Appends]]:
    """For each call, its shard, the positions of its appends among all, and those appends."""
    if layout.shards == 1 and len(appends.names) <= _APPENDS_PER_CALL:
        return [(0, range(appends.count), appends)]
    groups = list(layout.by_shard(appends.names, _APPENDS_PER_CALL))
    parts = divided(appends, [positions for _, positions in groups])
    return [(groups[at][0] if at < len(groups) else 0, *part) for at, part in enumerate(parts)]


def divided(appends: Appends, groups: Iterable[Sequence[int]]) -> list[tuple[Sequence[int], Appends]]:
    """The appends at each group of positions, with their ids. Any shared ones follow as one more group."""
    parts = [(positions, appends.taken(positions)) for positions in groups]
    if appends.shared:
        parts.append((range(len(appends.names), appends.count), Appends(appends.stamp, shared=appends.shared)))
    if appends.ids:
        part_of = {name: part for _, part in parts for name in part.names}
        for name, id_ in zip(appends.id_names, appends.ids, strict=True):
            part = part_of.get(name, parts[-1][1])
            part.id_names.append(name)
            part.ids.append(id_)
            part.id_suffix, part.with_committed_ids = appends.id_suffix, appends.with_committed_ids
    return parts


def append_call(layout: Keyspace, calls: Calls, appends: Appends, receipt: Receipt) -> Call:
    shard, plan = layout.keys[receipt.shard], calls.plan(receipt)
    keys, id_names = shard.opening(receipt.suffix), list(map(str.encode, appends.id_names))
    if committed := appends.with_committed_ids:
        plan.ids_to_check = [at for at, name in enumerate(appends.id_names, 1) if name in committed]
        keys += [shard.ids_prefix + id_names[at - 1] for at in plan.ids_to_check]
    members = list(map(b"\0".join, zip(id_names, appends.ids, strict=True)))
    plan.entry_lengths, plan.id_lengths = _one_if_alike(list(map(len, appends.entries))), list(map(len, members))
    # By chance, so that it holds for each name whichever calls it comes in.
    plan.flushes = random() * _BYTES_PER_FLUSH < max(plan.entry_lengths, default=0)
    if plan.flushes:
        keys += map(shard.log_prefix.__add__, map(str.encode, appends.names))
    columns = map(b"".join, (_one_if_alike(appends.expected), appends.entries, members))
    values = [msgpack.encode(appends.names), plan.encoded(), appends.stamp, *columns, appends.id_suffix]
    for each in appends.shared:
        values += (each.key, msgpack.encode(each.names), each.expected, each.block)
    return Call(receipt.shard, [b"%d" % len(keys), *keys, *values], scripts.APPEND, True)


def _one_if_alike(items: Sequence[Item]) -> list[Item]:
    return list(items[:1] if items and items.count(items[0]) == len(items) else items)
