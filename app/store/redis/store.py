"""The store interface on Redis."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress
from operator import not_
from typing import Any

from msgspec import msgpack
from redis.exceptions import NoPermissionError

from app.errors import CannotStart, ServiceError, Unavailable, UnknownFormat
from app.log import log
from app.store.base import (
    REJECTS_KEPT,
    REVISION_BYTES,
    Appends,
    Operation,
    Outcome,
    Store,
    StoreOptions,
)
from app.store.redis import durability, scripts
from app.store.redis.appended_ids import appended_ids
from app.store.redis.appending import append_call, divided, split_appends
from app.store.redis.calls import Calls, ScriptCall, id_milliseconds
from app.store.redis.census import Census
from app.store.redis.layout import MAX_SHARDS, Keyspace, unknown_layout
from app.store.redis.listing import list_names
from app.store.redis.node import Fault, Misconfigured, as_mapping
from app.store.redis.receipts import Receipts
from app.store.redis.router import Call, Router
from app.store.redis.splitting import in_turn, parts_of
from app.store.redis.stamps import joined_heads
from app.store.redis.topology import topology_of
from app.store.redis.url import Address, parse
from app.store.rules import creates_estimator, no_store, not_open

_HEADS_PER_CALL = 1000
_IDS_FREED_AT_ONCE = 5000


class RedisStore(Store):
    def __init__(self, url: str, options: StoreOptions) -> None:
        location = parse(url)
        self.description = f"Redis at {location.public_url}"
        self._options = options
        self._is_cluster = location.mode == "cluster"
        self._topology = topology_of(location)
        self._router = Router(self._topology, options.timeout)
        self._receipts = Receipts(options.timeout)
        self._is_open = False
        self._dangers: dict[Address, str] = {}
        """The primaries that were unsafe to write to when they last answered, and why."""
        self._use(Keyspace(options.prefix, MAX_SHARDS if self._is_cluster else 1))

    async def open(self) -> None:
        await self.close()
        try:
            await self._topology.open(self._options.timeout)
            await self._inspect_primaries()
            if self._options.must_exist:
                await self._require_layout()
            record = await self._record_layout()
            self._use(Keyspace.from_record(self._options.prefix, record))
            if self._options.must_exist:
                # It is only read, so the workers of an earlier release may go on.
                self._layout.record = record
            elif record == self._layout.earlier_record:
                await self._upgrade_layout()
        except BaseException as error:
            await self.close()
            if isinstance(error, Misconfigured | UnknownFormat) or isinstance(error.__cause__, NoPermissionError):
                raise CannotStart(str(error)) from None
            if isinstance(error, Fault):
                raise Unavailable(str(error)) from None
            raise
        self._is_open = True

    async def close(self) -> None:
        self._is_open = False
        await self._census.close()
        await self._topology.close()

    async def check(self) -> dict[str, str]:
        self._require_open()
        await self._topology.refresh()
        try:
            primaries = await self._inspect_primaries()
        except Fault as fault:
            raise Unavailable(str(fault)) from None
        if (record := await self._record_layout()) != self._layout.record:
            raise unknown_layout(record)
        text = durability.describe(primaries, self._options, fails_over=self._topology.fails_over)
        return {"store": self.description, "durability": text}

    def lane(self, name: str) -> Hashable:
        return self._topology.owners[self._layout.shard(name)] if self._is_cluster else 0

    async def exchange(self, lane: Hashable, operations: Sequence[Operation]) -> list[Outcome]:
        if not self._is_open:
            return [not_open()] * len(operations)
        census, batches = self._census, self._calls.split(operations)
        creations = [sum([creates_estimator(op) for op in batch.operations if not op.expected]) for batch in batches]
        if any(creations):
            await census.freshen()
        rooms = [wanted and census.promise(wanted) for wanted in creations]
        receipts = [self._receipts.take(batch.shard) if batch.changes_data else None for batch in batches]
        try:
            calls = list(map(self._calls.build, batches, receipts, rooms))
            await self._router.run(self._refuse_writes(calls) if self._dangers else calls, self._options.replicas)
        finally:
            census.release(sum(rooms))
            for receipt in filter(None, receipts):
                self._receipts.give_back(receipt)
        outcomes: list[Outcome] = [None] * len(operations)
        for call in calls:
            if call.changes_data and not call.error:
                census.record(call.shard, call.reply[1])
        for batch, call in zip(batches, calls, strict=True):
            if not call.error and (parts := parts_of(call.reply[0])):
                failures = await self._exchange_in_turn(lane, batch, parts)
            else:
                failures = self._calls.failures(batch, call)
            for position, failure in failures:
                outcomes[position] = failure
        return outcomes

    async def _exchange_in_turn(
        self, lane: Hashable, batch: ScriptCall, parts: list[list[int]]
    ) -> Iterable[tuple[int, Outcome]]:
        async def exchange(part: list[int]) -> dict[int, Outcome]:
            return dict(enumerate(await self.exchange(lane, [batch.operations[at] for at in part])))

        return (await in_turn([([batch.positions[at] for at in part], part) for part in parts], exchange)).items()

    async def append(self, appends: Appends) -> dict[int, ServiceError | None]:
        if not self._is_open:
            return dict.fromkeys(range(appends.count), not_open())
        parts = split_appends(self._layout, appends)
        receipts = [self._receipts.take(shard) for shard, _, _ in parts]
        try:
            calls = [
                append_call(self._layout, self._calls, part[2], receipt)
                for part, receipt in zip(parts, receipts, strict=True)
            ]
            await self._router.run(self._refuse_writes(calls) if self._dangers else calls, self._options.replicas)
        finally:
            for receipt in receipts:
                self._receipts.give_back(receipt)
        failures: dict[int, ServiceError | None] = {}
        for (_, positions, part), call in zip(parts, calls, strict=True):
            if call.error:
                failures |= dict.fromkeys(positions, call.error)
            elif smaller := parts_of(call.reply):
                failed = await in_turn(divided(part, smaller), self.append)
                failures |= {positions[at]: failure for at, failure in failed.items()}
            else:
                failures |= dict.fromkeys(positions[at - 1] for at in call.reply)
        return failures

    async def names(self, prefix: str, after: str, limit: int, tag: bytes | None = None) -> list[str]:
        self._require_open()
        return await list_names(self._router, self._layout, prefix, after, limit, tag or b"")

    async def count(self) -> int:
        self._require_open()
        return await self._census.count()

    async def heads(self, names: Sequence[str]) -> list[bytes]:
        return await self._of_each(scripts.HEADS, [names], ("head_prefix", "log_prefix"), joined_heads)

    async def revisions(self, names: Sequence[str]) -> list[bytes]:
        stamps = await self._of_each(scripts.REVISIONS, [names])
        # A head of format 1 has no stamp.
        if unstamped := [at for at, stamp in enumerate(stamps) if stamp is None]:
            for at, head in zip(unstamped, await self.heads([names[at] for at in unstamped]), strict=True):
                stamps[at] = head
        return [stamp[:REVISION_BYTES] for stamp in stamps]

    async def absent(self, names: Sequence[str]) -> set[str]:
        groups = [(shard, [names[at] for at in some]) for shard, some in self._layout.by_shard(names, _HEADS_PER_CALL)]
        calls = [
            Call(shard, [b"ZMSCORE", self._layout.keys[shard].names, *map(str.encode, some)]) for shard, some in groups
        ]
        found = zip(groups, await self._fetch(*calls), strict=True)
        return {name for (_, some), scores in found for name in compress(some, map(not_, scores))}

    async def logs(self, names: Sequence[str], starts: Sequence[int]) -> list[bytes]:
        return await self._of_each(scripts.LOGS, [names, starts], ("log_prefix",))

    async def _of_each(
        self,
        script: scripts.Script,
        columns: Sequence[Sequence[Any]],
        prefixes: Sequence[str] = (),
        read: Callable[[list[Any]], list[Any]] = list,
    ) -> list[Any]:
        """A reading script's reply for each name of the first column. It gets their keys with these prefixes."""
        groups, calls = list(self._layout.by_shard(columns[0], _HEADS_PER_CALL)), []
        for shard, positions in groups:
            of_shard = self._layout.keys[shard]
            cells = [[column[at] for at in positions] for column in columns]
            keys = [of_shard.stamps, of_shard.shared_logs]
            for prefix in prefixes:
                keys += map(getattr(of_shard, prefix).__add__, map(str.encode, cells[0]))
            calls.append(Call(shard, [b"%d" % len(keys), *keys, *map(msgpack.encode, cells)], script))
        replies: dict[int, Any] = {}
        for (_, positions), found in zip(groups, await self._fetch(*calls), strict=True):
            if not (parts := parts_of(found)):
                replies.update(zip(positions, read(found), strict=True))
            for part in parts:
                some = [positions[at] for at in part]
                cells = [[column[at] for at in some] for column in columns]
                replies.update(zip(some, await self._of_each(script, cells, prefixes, read), strict=True))
        return list(map(replies.__getitem__, range(len(replies))))

    async def points(self, name: str) -> dict[int, bytes]:
        shard = self._layout.shard(name)
        prefixes = self._layout.keys[shard].points_prefix, self._layout.keys[shard].short_points_prefix
        long, short = await self._fetch(*[Call(shard, [b"HGETALL", prefix + name.encode()]) for prefix in prefixes])
        return {int(key): point for key, point in as_mapping(long + short).items()}

    async def ids(self, name: str) -> list[bytes]:
        shard = self._layout.shard(name)
        keys = [
            prefix + name.encode()
            for prefix in (self._layout.keys[shard].ids_prefix, self._layout.keys[shard].staged_prefix)
        ]
        [spans] = await self._fetch(Call(shard, [b"2", *keys, b"%d" % id_milliseconds(self._options)], scripts.IDS))
        return [id_ for span in spans for id_ in span]

    async def appended_ids(self) -> dict[str, list[bytes]]:
        self._require_open()
        return await appended_ids(self._router, self._layout, id_milliseconds(self._options))

    async def tidy(self) -> None:
        milliseconds, shards = id_milliseconds(self._options), self._layout.keys
        expired, calls = (b"-inf", b"%d" % (1e6 * time.time() - 1000 * milliseconds)), []
        for shard, keys in enumerate(shards):
            calls.append(Call(shard, [b"ZRANGE", keys.large_ids, *expired, b"BYSCORE", b"LIMIT", b"0", b"100"]))
            calls.append(Call(shard, [b"ZCOUNT", keys.appended_ids, *expired]))
        found, limits = await self._fetch(*calls), (b"%d" % milliseconds, b"%d" % _IDS_FREED_AT_ONCE)
        # Any one sender keeps the shard's set alive, and may write too seldom to free what a fleet has left there.
        due = [
            {*names, b""} if backlog > _IDS_FREED_AT_ONCE else names
            for names, backlog in zip(found[::2], found[1::2], strict=True)
        ]
        await self._fetch(
            *[
                Call(shard, [b"2", keys.large_ids, keys.ids_prefix + name, name, *limits], scripts.FREE_IDS)
                for shard, keys in enumerate(shards)
                for name in due[shard]
            ]
        )

    async def expired(self, now: float, limit: int) -> list[str]:
        bounds = (b"-inf", repr(float(now)).encode(), b"BYSCORE", b"LIMIT", b"0", b"%d" % limit)
        calls = [Call(shard, [b"ZRANGE", keys.expiry, *bounds]) for shard, keys in enumerate(self._layout.keys)]
        return [name.decode() for name in [name for names in await self._fetch(*calls) for name in names][:limit]]

    async def add_rejects(self, rejects: Sequence[bytes]) -> None:
        if not rejects:
            return
        keys, receipt = self._layout.keys[0], self._receipts.take(0)
        numbers = [b"%d" % number for number in (receipt.number, self._receipts.milliseconds, REJECTS_KEPT)]
        arguments = [b"2", keys.rejects, keys.receipt_prefix + receipt.suffix, *numbers, *rejects[-REJECTS_KEPT:]]
        try:
            await self._fetch(Call(0, arguments, scripts.ADD_REJECTS))
        finally:
            self._receipts.give_back(receipt)

    async def rejects(self, limit: int) -> list[bytes]:
        [rejects] = await self._fetch(Call(0, [b"LRANGE", self._layout.keys[0].rejects, b"0", b"%d" % (limit - 1)]))
        return list(rejects[:limit])

    def _use(self, layout: Keyspace) -> None:
        self._layout, self.shares_logs = layout, layout.shards == 1
        self._calls = Calls(layout, self._options, self._receipts)
        self._census = Census(layout, self._router, self._options.max_estimators)

    def _refuse_writes(self, calls: list[Call]) -> list[Call]:
        """Returns the other calls."""
        for call in calls:
            if call.script in (scripts.WRITE, scripts.APPEND) and (
                danger := self._dangers.get(self._topology.owners[call.shard])
            ):
                call.error = Unavailable(danger)
        return [call for call in calls if not call.error]

    def _require_open(self) -> None:
        if not self._is_open:
            raise not_open()

    async def _fetch(self, *calls: Call) -> list[Any]:
        self._require_open()
        return await self._router.fetch(calls)

    async def _inspect_primaries(self) -> list[durability.Durability]:
        nodes = [self._topology.node(address) for address in dict.fromkeys(self._topology.owners)]
        results = await asyncio.gather(
            *[durability.inspect(self._topology, node, self._options) for node in nodes], return_exceptions=True
        )
        for node, result in zip(nodes, results, strict=True):
            if isinstance(result, durability.Durability):
                self._dangers.pop(node.address, None)
            elif isinstance(result, durability.Unsafe) and self._is_open:
                if self._dangers.get(node.address) != str(result):
                    log.warning("Refusing writes for now: %s", result)
                self._dangers[node.address] = str(result)
        primaries = []
        for result in results:
            if isinstance(result, BaseException):
                raise result
            primaries.append(result)
        return primaries

    async def _require_layout(self) -> None:
        if not any(await self._router.fetch([Call(0, [b"EXISTS", self._layout.keys[0].layout])])):
            raise no_store(f"{self.description} under the key prefix {self._options.prefix!r}")

    async def _record_layout(self) -> str:
        """The layout in force: ours if Redis has none, as when it is new or has come back empty."""
        [record] = await self._router.fetch([self._recording(0, "")])
        return str(record.decode(errors="replace"))

    async def _upgrade_layout(self) -> None:
        """The first shard goes last, so that an upgrade which is cut short starts again."""
        for shards in (range(1, self._layout.shards), [0]):
            await self._router.fetch([self._recording(shard, self._layout.earlier_record) for shard in shards])

    def _recording(self, shard: int, replaced: str) -> Call:
        arguments = [b"1", self._layout.keys[shard].layout, self._layout.record.encode(), replaced.encode()]
        return Call(shard, arguments, scripts.RECORD_LAYOUT)
