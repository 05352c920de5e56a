"""One page of names, merged from the sorted sets of the shards."""

import math

from app.store.redis.layout import Keyspace
from app.store.redis.router import Call, Router
from app.store.rules import name_range


async def list_names(router: Router, layout: Keyspace, prefix: str, after: str, limit: int, tag: bytes) -> list[str]:
    """Names spread evenly, so each shard gives little more than its share, and is asked again if that falls short."""
    start, end = (tag + bound for bound in name_range(prefix, after))
    keys = [shard.tags if tag else shard.names for shard in layout.keys]
    share = limit / layout.shards
    size = min(limit, math.ceil(share + 3 * math.sqrt(share) + 2))
    starts = dict.fromkeys(range(layout.shards if limit > 0 else 0), start)
    page: list[bytes] = []
    while starts:
        bounds = (b"(" + end, b"BYLEX", b"LIMIT", b"0", b"%d" % size)
        calls = [Call(shard, [b"ZRANGE", keys[shard], b"[" + at, *bounds]) for shard, at in starts.items()]
        for names in await router.fetch(calls):
            page += names
        page = sorted(page)[:limit]
        starts = {
            call.shard: call.reply[-1] + b"\0"
            for call in calls
            if len(call.reply) == size and (len(page) < limit or call.reply[-1] < page[-1])
        }
        size = min(limit, 4 * size)
    return [name[len(tag) :].decode() for name in page]
