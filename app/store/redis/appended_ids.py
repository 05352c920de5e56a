"""Sorting a shard's appended ids by name. lua/id_sets.lua writes them."""

from collections import defaultdict

from app.store.redis import scripts
from app.store.redis.layout import Keyspace
from app.store.redis.router import Call, Router

_SCORE_BYTES = 8


async def appended_ids(router: Router, layout: Keyspace, milliseconds: int) -> dict[str, list[bytes]]:
    held: defaultdict[str, list[bytes]] = defaultdict(list)
    for shard, keys in enumerate(layout.keys):
        end = b"0"
        while end != b"+inf":
            call = Call(shard, [b"1", keys.appended_ids, b"%d" % milliseconds, end], scripts.APPENDED_IDS)
            [(page, end)] = await router.fetch([call])
            # Of the members with one score, the suffix sorts first.
            suffixes = {}
            for member, score in zip(page[::2], page[1::2], strict=True):
                name, _, id_ = member.partition(b"\0")
                if not name:
                    suffixes[score] = id_[:-_SCORE_BYTES]
                elif not id_:
                    held.pop(name.decode(), None)
                else:
                    held[name.decode()] += (id_, id_ + suffixes[score]) if score in suffixes else (id_,)
    return held
