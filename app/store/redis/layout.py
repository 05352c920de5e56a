"""The keys. All that belongs to a name lies in its shard, and all keys of a shard share one hash tag."""

from itertools import count
from zlib import crc32

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from app.errors import CannotStart, UnknownFormat

LAYOUT_VERSION = 1
MAX_SHARDS = 64


def _spread_tags() -> list[bytes]:
    """For each 64th of the slots, the least number that hashes into it, so that nodes get even shares."""
    tags: dict[int, bytes] = {}
    numbers = count()
    while len(tags) < MAX_SHARDS:
        tag = b"%d" % next(numbers)
        tags.setdefault(key_slot(tag) * MAX_SHARDS // REDIS_CLUSTER_HASH_SLOTS, tag)
    return [tags[shard] for shard in range(MAX_SHARDS)]


_TAGS = _spread_tags()
SHARD_SLOTS = [key_slot(tag) for tag in _TAGS]


class ShardKeys:
    def __init__(self, prefix: str, shard: int) -> None:
        base = b"%b:{%b}:" % (prefix.encode(), _TAGS[shard])
        self.layout = base + b"layout"
        self.names = base + b"names"
        self.expiry = base + b"expiry"
        self.claims = base + b"claims"
        self.rejects = base + b"rejects"
        self.receipt_prefix = base + b"receipt:"
        self.head_prefix = base + b"h:"
        self.parts_prefix = base + b"parts:"
        self.points_prefix = base + b"points:"
        self.ids_prefix = base + b"ids:"


class Keyspace:
    def __init__(self, prefix: str, shards: int) -> None:
        if "{" in prefix or "}" in prefix:
            raise CannotStart("the key prefix cannot hold { or }, which Redis Cluster reads as a hash tag")
        self.shards = shards
        self.keys = [ShardKeys(prefix, shard) for shard in range(shards)]
        self.record = f"version {LAYOUT_VERSION}, shards {shards}"

    @classmethod
    def from_record(cls, prefix: str, record: str) -> "Keyspace":
        for layout in (cls(prefix, 1), cls(prefix, MAX_SHARDS)):
            if layout.record == record:
                return layout
        raise unknown_layout(record)

    def shard(self, name: str) -> int:
        return crc32(name.encode()) % self.shards


def unknown_layout(record: str) -> UnknownFormat:
    return UnknownFormat(
        f"Redis holds the layout {record[:60]!r}, which this process does not use: "
        "upgrade and restart bayesd, or choose another key prefix"
    )
