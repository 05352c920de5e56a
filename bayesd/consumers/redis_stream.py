"""A Redis stream, counted exactly once.

Each entry's id becomes an offset, which every estimator commits together with its rows; entries read again are
skipped. A consumer group only keeps the place to start from. Entries are not shared out through it, so a second
consumer reads the same ones in the same order, and adds nothing.
"""

from itertools import takewhile
from time import time
from typing import Any
from uuid import uuid4

import redis

from bayesd.consumers.broker import BrokerError, Delivery, Message
from bayesd.consumers.redis_primary import Primary
from bayesd.targets import brief

MAX_BATCH_ENTRIES = 50_000
_BATCH_BYTES = 8 * 2**20
_WAIT_MILLISECONDS = 1000
_CLOCK_BITS, _SEQUENCE_BITS = 42, 20
_YEAR_2001 = 978_307_200

# A group is named bayesd:INCARNATION:READER. Groups go when their stream is deleted, so a stream that is made again,
# perhaps with the same ids, has a new incarnation and is a new source.
_JOIN = """
local function field(reply, name)
    for index = 1, #reply, 2 do
        if reply[index] == name then return reply[index + 1] end
    end
end
local incarnation, removed = ARGV[1], 0
if redis.call('EXISTS', KEYS[1]) == 1 then
    for _, group in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
        local found, reader = string.match(field(group, 'name'), '^bayesd:(%x+):(%x+)$')
        if reader == ARGV[2] then return field(group, 'name') end
        incarnation = found or incarnation
    end
    local stream = redis.call('XINFO', 'STREAM', KEYS[1])
    removed = (field(stream, 'entries-added') or 0) - field(stream, 'length')
end
local name = 'bayesd:' .. incarnation .. ':' .. ARGV[2]
redis.call('XGROUP', 'CREATE', KEYS[1], name, '0', 'MKSTREAM', 'ENTRIESREAD', string.format('%d', removed))
return name
"""


class RedisStream:
    level_names: tuple[str, ...] = ()

    def __init__(self, url: str, password: str | None, stream: str, payload: str | None, mapping: str, reader: str):
        # `mapping` tells apart the ways of reading entries, and `reader` the consumers that keep their own place.
        self._primary = Primary(url, password, stream)
        self.description = self._primary.description
        self._stream, self._payload = stream, payload
        self._mapping, self._reader = brief(mapping, payload), brief(mapping, payload, reader)
        self._group = b""
        self._place: tuple[bytes, int] | None = None
        """The last id that is committed, and how many entries the stream had been given by then."""
        self._reached: tuple[bytes, int] | None = None
        self._count = 16

    def receive(self) -> Delivery:
        with self._primary.reached() as server:
            batch = self._read(server)
            if not (batch.messages or batch.losses) and self._place:
                server.xread({self._stream: self._place[0]}, count=1, block=_WAIT_MILLISECONDS)
                batch = self._read(server)
            return batch

    def _read(self, server: redis.Redis) -> Delivery:
        losses: tuple[str, ...] = ()
        while (found := self._look(server)) is None:
            group = server.eval(_JOIN, 1, self._stream, uuid4().hex[:16], self._reader)
            if self._group and group != self._group:
                losses = ("the stream or its group was deleted; entries that were not yet read went with it",)
            self._group, self._place = group, None
        assert self._place is not None
        (last_id, passed), (stream, entries) = self._place, found
        is_caught_up = len(entries) < self._count
        added, first = stream["entries-added"], stream["first-entry"]
        if is_caught_up:
            lost = added - passed - len(entries)  # Below 0 if a failover took back entries that had been read.
        else:
            lost = max(added - stream["length"] - passed, 0) if first[0] == entries[0][0] else 0
        if lost > 0:
            losses += (f"{lost:,} entries after {last_id.decode()} were trimmed or deleted before they were read",)

        era = _locate(entries[0][0])[0] if entries else ""
        source = f"redis:{self._stream[:100]}:{self._group.decode().split(':')[1]}{era}#{self._mapping}"
        now = time()
        messages = list(takewhile(bool, (self._message(*entry, source, era, now) for entry in entries)))
        self._reached = entries[len(messages) - 1][0] if entries else last_id, passed + lost + len(messages)
        if entries:
            size = sum(len(cell) + 50 for _, fields in entries for cell in fields.values())
            self._count = max(1, min(MAX_BATCH_ENTRIES, 8 * self._count, _BATCH_BYTES * len(entries) // size))
        return Delivery([message for message in messages if message], losses)

    def _look(self, server: redis.Redis) -> tuple[dict[str, Any], list[tuple[bytes, dict[bytes, bytes]]]] | None:
        """The stream's state and its next entries, at one instant. None if this consumer's group is not there."""
        with server.pipeline() as transaction:
            transaction.xinfo_groups(self._stream)
            transaction.xinfo_stream(self._stream)
            if self._place:
                transaction.xread({self._stream: self._place[0]}, count=self._count)
            groups, stream, *entries = transaction.execute(raise_on_error=False)
        if isinstance(groups, Exception) and "no such key" in str(groups):
            return None
        if error := next((reply for reply in (groups, stream, *entries) if isinstance(reply, Exception)), None):
            raise error
        if "entries-added" not in stream:
            raise BrokerError("consuming a stream needs Redis 7.0 or later")
        group = next((group for group in groups if group["name"] == self._group), None)
        if group is None:
            return None
        if self._place is None:
            # Someone who moves the group with XGROUP SETID leaves its count unknown.
            passed = stream["entries-added"] if group["entries-read"] is None else group["entries-read"]
            self._place = group["last-delivered-id"], passed
            return self._look(server)
        return stream, entries[0][0][1] if entries[0] else []

    def _message(
        self, entry_id: bytes, fields: dict[bytes, bytes], source: str, era: str, now: float
    ) -> Message | None:
        """An entry as a message, or None if it is of a later era."""
        its_era, offset, seconds = _locate(entry_id)
        if its_era != era:
            return None
        # Ids that a producer chose need not be times.
        message = Message(
            f"entry {entry_id.decode()}", fields, seconds if _YEAR_2001 < seconds < now else now, source, offset
        )
        if self._payload is not None:
            message.content = fields.get(self._payload.encode(), b"")
            message.fault = None if message.content else f"it has no field {self._payload!r}, or an empty one"
        return message

    def acknowledge(self) -> None:
        if self._reached is None or self._reached == self._place:
            return
        with self._primary.reached() as server:
            try:
                server.xgroup_setid(self._stream, self._group, *self._reached)
            except redis.ResponseError as error:
                # The next look finds out what became of the stream.
                if "NOGROUP" not in str(error) and "requires the key to exist" not in str(error):
                    raise
        self._place = self._reached

    def close(self) -> None:
        self._primary.close()


def _locate(entry_id: bytes) -> tuple[str, int, float]:
    """An entry's era, offset and time. An id has 128 bits and an offset 62, so the high ones name an era."""
    milliseconds, sequence = map(int, entry_id.split(b"-"))
    high_clock, clock = divmod(milliseconds, 1 << _CLOCK_BITS)
    high_sequence, sequence = divmod(sequence, 1 << _SEQUENCE_BITS)
    era = f":{high_clock}-{high_sequence}" if high_clock or high_sequence else ""
    return era, clock << _SEQUENCE_BITS | sequence, milliseconds / 1000
