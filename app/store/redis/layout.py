"""The keys. All that belongs to a name lies in its shard, and all keys of a shard share one hash tag."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from zlib import crc32

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from app.errors import CannotStart, UnknownFormat

LAYOUT_VERSION = 2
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
        self.leases = base + b"leases"
        self.stamps = base + b"stamps"
        self.shared_logs = base + b"shared-logs"
        self.tags = base + b"tags"
        self.large_ids = base + b"large-ids"
        self.rejects = base + b"rejects"
        self.receipt_prefix = base + b"receipt:"
        self.head_prefix = base + b"h:"
        self.parts_prefix = base + b"parts:"
        self.points_prefix = base + b"points:"
        self.short_points_prefix = base + b"short-points:"
        self.log_prefix = base + b"log:"
        self.ids_prefix = base + b"ids:"
        self.appended_ids = self.ids_prefix
        """The set of the empty name, so that it is freed like any other."""
        self.staged_prefix = base + b"staged:"

    def opening(self, receipt: bytes) -> list[bytes]:
        """The keys that lua/stamps.lua and lua/opening.lua take."""
        receipt_key = self.receipt_prefix + receipt
        return [self.stamps, self.shared_logs, self.layout, self.leases, receipt_key, self.appended_ids, self.large_ids]


class Keyspace:
    def __init__(self, prefix: str, shards: int) -> None:
        if "{" in prefix or "}" in prefix:
            raise CannotStart("the key prefix cannot hold { or }, which Redis Cluster reads as a hash tag")
        self.shards = shards
        self.keys = [ShardKeys(prefix, shard) for shard in range(shards)]
        self.record = f"version {LAYOUT_VERSION}, shards {shards}"
        self.earlier_record = f"version 1, shards {shards}"
        """Version 2 only adds keys. Replacing this record shuts out the workers that would not keep them up."""

    @classmethod
    def from_record(cls, prefix: str, record: str) -> "Keyspace":
        for layout in (cls(prefix, 1), cls(prefix, MAX_SHARDS)):
            if record in (layout.record, layout.earlier_record):
                return layout
        raise unknown_layout(record)

    def shard(self, name: str) -> int:
        return crc32(name.encode()) % self.shards

    def by_shard(self, names: Sequence[str], most: int) -> Iterator[tuple[int, Sequence[int]]]:
        """Each shard with the positions of its names, up to `most` at a time."""
        groups: defaultdict[int, list[int]] = defaultdict(list)
        if self.shards == 1:
            groups[0] = list(range(len(names)))
        else:
            for position, name in enumerate(names):
                groups[self.shard(name)].append(position)
        for shard, positions in groups.items():
            for start in range(0, len(positions), most):
                yield shard, positions[start : start + most]


def unknown_layout(record: str) -> UnknownFormat:
    return UnknownFormat(
        f"Redis holds the layout {record[:60]!r}, which this process does not use: "
        "upgrade and restart bayesd, or choose another key prefix"
    )
