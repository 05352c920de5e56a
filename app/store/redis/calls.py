"""Operations as script calls, and replies as outcomes. lua/operations.lua describes the arguments."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

from msgspec import Struct, json, msgpack

from app.store.base import (
    ABSENT,
    INTERNAL_PREFIX,
    Attachments,
    Lease,
    Operation,
    Outcome,
    Seen,
    Stale,
    StoreOptions,
    Wait,
)
from app.store.redis import scripts
from app.store.redis.layout import Keyspace, ShardKeys
from app.store.redis.node import as_mapping
from app.store.redis.receipts import Receipt, Receipts
from app.store.redis.router import Call
from app.store.redis.scripts import Script
from app.store.redis.stamps import Stamps
from app.store.rules import attachments_of, joined, store_is_full, too_many_ids

# Redis serves nobody else during a script. An operation is never split, so one with more values goes alone.
_OPERATIONS_PER_CALL = 1000
_VALUES_PER_CALL = 5000
# JSON has no infinity, and Lua would hand Redis a much greater number in a form that fails in mid-commit.
_HUGE = 10**12
# A hash stays compact while none of its values is longer, so longer points go in a hash of their own.
_SHORT_POINT_BYTES = 64
# A large set of ids is freed in the background during this time, before its key expires.
_ID_KEY_GRACE_MILLISECONDS = 60_000

Span: TypeAlias = tuple[int, int] | None
"""The first and last position in ARGV."""


class ScriptCall(Struct):
    """The operations of one script call, with their positions in the exchange."""

    shard: int
    script: Script
    positions: list[int]
    operations: list[Operation]

    @property
    def changes_data(self) -> bool:
        return self.script is scripts.WRITE or self.script is scripts.DELETE


class _Extra(Struct, omit_defaults=True):
    """What only some operations have."""

    index: int
    lease: Lease | None = None
    held_parts: Span = None
    wipe: bool = False
    points_key: int = 0
    ids_key: int = 0
    parts: Span = None
    dropped_parts: Span = None
    long_points: Span = None
    short_points: Span = None
    dropped_points: Span = None
    ids: Span = None
    expires_at: float | None = None
    tags: Span = None
    dropped_tags: Span = None
    staging: str = ""
    staged: int = 0


class Plan(Struct):
    """A script's second argument."""

    layout: str
    id_milliseconds: int
    id_key_milliseconds: int
    writer: str
    number: int
    receipt_milliseconds: int
    max_estimators: int
    max_ids: int
    internal_prefix: str = INTERNAL_PREFIX
    extras: list[_Extra] = []
    room: int = 0
    """How many estimators the call may create."""
    entry_lengths: list[int] = []
    id_lengths: list[int] = []
    ids_to_check: list[int] = []
    """The positions of those to look for in their names' own sets."""
    flushes: bool = False

    def encoded(self) -> bytes:
        return json.encode(self)


def id_milliseconds(options: StoreOptions) -> int:
    return math.ceil(min(1000 * options.id_seconds, _HUGE))


class Calls:
    def __init__(self, layout: Keyspace, options: StoreOptions, receipts: Receipts) -> None:
        self._layout = layout
        self._options = options
        self._receipts = receipts

    def split(self, operations: Sequence[Operation]) -> list[ScriptCall]:
        """Checks and deletions go apart from writes, which a Redis out of memory refuses."""
        check, write, delete = scripts.CHECK, scripts.WRITE, scripts.DELETE
        shard_of, sharded = self._layout.shard, self._layout.shards > 1
        groups: defaultdict[tuple[int, Script], list[int]] = defaultdict(list)
        for position, operation in enumerate(operations):
            script = (
                write
                if operation.head
                else check
                if not operation.writes
                else delete
                if operation.head == ABSENT
                else write
            )
            groups[shard_of(operation.name) if sharded else 0, script].append(position)
        return [
            ScriptCall(shard, script, chunk, [operations[position] for position in chunk])
            for (shard, script), positions in groups.items()
            for chunk in _bounded(positions, operations)
        ]

    def plan(self, receipt: Receipt | None) -> Plan:
        options, receipts, milliseconds = self._options, self._receipts, id_milliseconds(self._options)
        return Plan(
            layout=self._layout.record,
            id_milliseconds=milliseconds,
            id_key_milliseconds=milliseconds + _ID_KEY_GRACE_MILLISECONDS,
            writer=receipts.writer,
            number=receipt.number if receipt else 0,
            receipt_milliseconds=receipts.milliseconds,
            max_estimators=options.max_estimators,
            max_ids=min(options.max_ids, _HUGE),
        )

    def build(self, batch: ScriptCall, receipt: Receipt | None, room: int) -> Call:
        """`receipt` is None for checks. `room` is how many estimators the call may create."""
        shard, operations = self._layout.keys[batch.shard], batch.operations
        names = [operation.name.encode() for operation in operations]
        keys = [*shard.opening(receipt.suffix if receipt else b""), shard.names, shard.expiry, shard.tags]
        for prefix in (shard.head_prefix, shard.log_prefix, shard.parts_prefix):
            keys += map(prefix.__add__, names)
        values = [
            msgpack.encode([operation.name for operation in operations]),
            b"",
            *[operation.expected for operation in operations],
        ]
        if receipt:
            values += [operation.head or b"" for operation in operations]
        plan = self.plan(receipt)
        plan.room = room
        plan.extras = [
            _extra(index, operation, shard, keys, values)
            for index, operation in enumerate(operations, 1)
            if operation.attachments or operation.held_parts or operation.lease or batch.script is scripts.DELETE
        ]
        values[1] = plan.encoded()
        return Call(batch.shard, [b"%d" % len(keys), *keys, *values], batch.script, batch.changes_data)

    def failures(self, batch: ScriptCall, call: Call) -> Iterable[tuple[int, Outcome]]:
        """By position in the exchange. The other operations succeeded."""
        if call.error:
            return [(position, call.error) for position in batch.positions]
        stamps = Stamps()
        return [(batch.positions[at - 1], self._outcome(code, details, stamps)) for at, code, *details in call.reply[0]]

    def _outcome(self, code: bytes, details: list[Any], stamps: Stamps) -> Outcome:
        if code == b"stale":
            head, stamp, log, seen, *parts = details
            return Stale(joined(head, stamps.read(stamp), log), as_mapping(parts) if parts else {}, seen or ())
        if code == b"seen":
            return Seen(details[0])
        if code == b"wait":
            return Wait()
        return store_is_full(self._options) if code == b"full" else too_many_ids(self._options)


def _bounded(positions: list[int], operations: Sequence[Operation]) -> Iterator[list[int]]:
    chunk: list[int] = []
    values = 0
    for position in positions:
        size = _size(attachments) if (attachments := operations[position].attachments) else 0
        values += size
        if len(chunk) == _OPERATIONS_PER_CALL or (values > _VALUES_PER_CALL and chunk):
            yield chunk
            chunk, values = [], size
        chunk.append(position)
    yield chunk


def _size(of: Attachments) -> int:
    return len(of.ids) + len(of.parts) + len(of.points) + len(of.dropped_parts) + len(of.dropped_points) + len(of.tags)


def _extra(index: int, operation: Operation, shard: ShardKeys, keys: list[bytes], values: list[bytes]) -> _Extra:
    """Appends to `keys` and `values` what the extra points to."""

    def span(more: Iterable[bytes]) -> Span:
        first = len(values) + 1
        values.extend(more)
        return (first, len(values)) if len(values) >= first else None

    extra = _Extra(index, operation.lease)
    if held := operation.held_parts:
        # Needed only after a conflict, so they travel as two strings and not as hundreds.
        extra.held_parts = span([struct.pack(f"<{len(held)}I", *map(len, held)), b"".join(held)])
    if attachments := attachments_of(operation):
        name = operation.name.encode()
        extra.points_key, extra.ids_key = len(keys) + 1, len(keys) + 3
        keys += (shard.points_prefix + name, shard.short_points_prefix + name)
        if attachments.ids or attachments.staging or attachments.wipe:
            keys += (shard.ids_prefix + name, shard.staged_prefix + name)
            extra.wipe, extra.staging, extra.staged = attachments.wipe, attachments.staging, attachments.staged
            extra.ids = span(attachments.ids)
        if attachments.expires_at is not None:
            extra.expires_at = float(min(attachments.expires_at, _HUGE))
        if attachments.parts or attachments.dropped_parts:
            extra.parts = span(chain.from_iterable(attachments.parts.items()))
            extra.dropped_parts = span(attachments.dropped_parts)
        if attachments.tags or attachments.dropped_tags:
            extra.tags = span([tag + name for tag in attachments.tags])
            extra.dropped_tags = span([tag + name for tag in attachments.dropped_tags])
        short: list[bytes] = []
        long: list[bytes] = []
        for number, point in attachments.points.items():
            # Only a negative number is ever written twice, so it must always go in the same hash.
            (short if number >= 0 and len(point) <= _SHORT_POINT_BYTES else long).extend((b"%d" % number, point))
        extra.short_points, extra.long_points = span(short), span(long)
        extra.dropped_points = span([b"%d" % number for number in attachments.dropped_points])
    return extra
