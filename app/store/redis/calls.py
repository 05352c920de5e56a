"""Operations as script calls, and replies as outcomes. lua/shard.lua describes the arguments."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

from msgspec import Struct, json

from app.store.base import INTERNAL_PREFIX, Attachments, Lease, Operation, Outcome, Seen, Stale, StoreOptions, Wait
from app.store.redis import scripts
from app.store.redis.layout import Keyspace, ShardKeys
from app.store.redis.node import as_mapping
from app.store.redis.receipts import Receipt, Receipts
from app.store.redis.router import Call
from app.store.redis.scripts import Script
from app.store.rules import attachments_of, store_is_full

# Redis serves nobody else during a script. An operation is never split, so one with more values goes alone.
_OPERATIONS_PER_CALL = 1000
_VALUES_PER_CALL = 5000
# JSON has no infinity, and Lua would hand Redis a much greater number in a form that fails in mid-commit.
_HUGE = 10**12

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
    claim: Lease | None = None
    held_parts: Span = None
    wipe: bool = False
    points_key: int = 0
    ids_key: int = 0
    parts: Span = None
    dropped_parts: Span = None
    points: Span = None
    dropped_points: Span = None
    ids: Span = None
    expires_at: float | None = None


class _CheckPlan(Struct):
    layout: str
    count: int
    extras: list[_Extra]
    id_milliseconds: int


class _CommitPlan(_CheckPlan):
    writer: str
    number: int
    receipt_milliseconds: int
    name_start: int
    internal_prefix: str
    room: int
    max_estimators: int
    max_ids: int


def id_milliseconds(options: StoreOptions) -> int:
    return math.ceil(min(1000 * options.id_seconds, _HUGE))


class Calls:
    def __init__(self, layout: Keyspace, options: StoreOptions, receipts: Receipts) -> None:
        self._layout = layout
        self._options = options
        self._receipts = receipts
        self._check = scripts.CHECK_FOR_REPLICAS if options.replicas else scripts.CHECK

    def split(self, operations: Sequence[Operation]) -> list[ScriptCall]:
        """Checks and deletions go apart from writes, which a Redis out of memory refuses."""
        check, write, delete = self._check, scripts.WRITE, scripts.DELETE
        shard_of, sharded = self._layout.shard, self._layout.shards > 1
        groups: defaultdict[tuple[int, Script], list[int]] = defaultdict(list)
        for position, operation in enumerate(operations):
            script = write if operation.head else check if operation.head is None else delete
            groups[shard_of(operation.name) if sharded else 0, script].append(position)
        return [
            ScriptCall(shard, script, chunk, [operations[position] for position in chunk])
            for (shard, script), positions in groups.items()
            for chunk in _bounded(positions, operations)
        ]

    def build(self, batch: ScriptCall, receipt: Receipt | None, room: int) -> Call:
        """`receipt` is None for checks. `room` is how many estimators the call may create."""
        shard, operations, options = self._layout.keys[batch.shard], batch.operations, self._options
        names = [operation.name.encode() for operation in operations]
        receipt_key = shard.receipt_prefix + (receipt.suffix if receipt else b"")
        keys = [shard.layout, shard.names, shard.expiry, shard.claims, receipt_key]
        keys += map(shard.head_prefix.__add__, names)
        keys += map(shard.parts_prefix.__add__, names)
        values = [b"", *[operation.expected for operation in operations]]
        if receipt:
            values += [operation.head or b"" for operation in operations]
        extras = [
            _extra(index, operation, shard, keys, values)
            for index, operation in enumerate(operations, 1)
            if operation.attachments or operation.held_parts or operation.claim or batch.script is scripts.DELETE
        ]
        plan = _CheckPlan(self._layout.record, len(names), extras, id_milliseconds(options))
        if receipt:
            plan = _CommitPlan(
                *(plan.layout, plan.count, plan.extras, plan.id_milliseconds),
                writer=self._receipts.writer,
                number=receipt.number,
                receipt_milliseconds=self._receipts.milliseconds,
                name_start=len(shard.head_prefix) + 1,
                internal_prefix=INTERNAL_PREFIX,
                room=room,
                max_estimators=options.max_estimators,
                max_ids=min(options.max_ids, _HUGE),
            )
        values[0] = json.encode(plan)
        return Call(batch.shard, [b"%d" % len(keys), *keys, *values], batch.script, batch.changes_data)

    def failures(self, batch: ScriptCall, call: Call) -> Iterable[tuple[int, Outcome]]:
        """By position in the exchange. The other operations succeeded."""
        if call.error:
            return [(position, call.error) for position in batch.positions]
        return [(batch.positions[index - 1], self._outcome(code, details)) for index, code, *details in call.reply[0]]

    def _outcome(self, code: bytes, details: list[Any]) -> Outcome:
        if code == b"stale":
            return Stale(details[0], as_mapping(details[2:]), details[1] or ())
        if code == b"seen":
            return Seen(details[0])
        return Wait() if code == b"wait" else store_is_full(self._options)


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
    return len(of.ids) + len(of.parts) + len(of.points) + len(of.dropped_parts) + len(of.dropped_points)


def _extra(index: int, operation: Operation, shard: ShardKeys, keys: list[bytes], values: list[bytes]) -> _Extra:
    """Appends to `keys` and `values` what the extra points to."""

    def span(more: Iterable[bytes]) -> Span:
        first = len(values) + 1
        values.extend(more)
        return (first, len(values)) if len(values) >= first else None

    extra = _Extra(index, operation.claim)
    if held := operation.held_parts:
        # Needed only after a conflict, so they travel as two strings and not as hundreds.
        extra.held_parts = span([struct.pack(f"<{len(held)}I", *map(len, held)), b"".join(held)])
    if attachments := attachments_of(operation):
        name = operation.name.encode()
        keys += (shard.points_prefix + name, shard.ids_prefix + name)
        extra.points_key, extra.ids_key = len(keys) - 1, len(keys)
        extra.wipe = attachments.wipe
        if attachments.expires_at is not None:
            extra.expires_at = float(min(attachments.expires_at, _HUGE))
        extra.parts = span(chain.from_iterable(attachments.parts.items()))
        extra.dropped_parts = span(attachments.dropped_parts)
        extra.points = span([each for key, point in attachments.points.items() for each in (b"%d" % key, point)])
        extra.dropped_points = span([b"%d" % key for key in attachments.dropped_points])
        extra.ids = span(attachments.ids)
    return extra
