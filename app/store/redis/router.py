"""Getting each call to the primary of its shard, through redirections and faults, before a deadline."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

from msgspec import Struct
from redis.exceptions import AskError, MovedError, ResponseError

from app.errors import Unavailable
from app.store.redis.layout import unknown_layout
from app.store.redis.node import Fault, Node, Refused, pack
from app.store.redis.replication import ReplicaWait
from app.store.redis.scripts import Script
from app.store.redis.topology import Topology
from app.store.redis.url import Address

_ASKING = pack(b"ASKING")
_PASSING_ERRORS = {"BUSY", "TRYAGAIN"}
_FAILOVER_ERRORS = {"CLUSTERDOWN", "MASTERDOWN", "READONLY", "UNBLOCKED"}
_LONGEST_PAUSE_SECONDS = 0.1
_FIRST_WAIT_SECONDS = 0.25


class Call(Struct):
    """A command on the keys of one shard, which must be safe to send twice."""

    shard: int
    arguments: Sequence[bytes]
    """The command, or for a script what follows its digest."""
    script: Script | None = None
    changes_data: bool = False
    reply: Any = None
    error: Unavailable | None = None
    in_doubt: bool = False
    send_source: bool = False
    asked_of: Address | None = None

    def packed(self, before_wait: bool) -> bytes:
        if self.script is None:
            return pack(*self.arguments)
        script = self.script.before_wait if before_wait else self.script
        start = (b"EVAL", script.source) if self.send_source else (b"EVALSHA", script.digest)
        return pack(*start, *self.arguments)


class Router:
    def __init__(self, topology: Topology, timeout: float) -> None:
        self._topology = topology
        self._timeout = timeout

    async def fetch(self, calls: Sequence[Call]) -> list[Any]:
        """The replies to calls that wait for no replica. Raises the first error."""
        await self.run(calls)
        for call in calls:
            if call.error:
                raise call.error
        return [call.reply for call in calls]

    async def run(self, calls: Sequence[Call], replicas: int | None = 0) -> None:
        """Give every call its `reply` or its `error`. `replicas` is as in the store's options."""
        started, timeout = time.monotonic(), self._timeout
        elapsed = 0.0
        for attempt in count():
            # Giving up early on a silent connection leaves time to resend on another.
            seconds = timeout / 3 if elapsed < timeout / 3 else timeout - elapsed
            by_node: defaultdict[Address, list[Call]] = defaultdict(list)
            for call in calls:
                by_node[call.asked_of or self._topology.owners[call.shard]].append(call)
            # A short wait leaves time to learn that the replica is gone, or is the primary now.
            patience = min(_FIRST_WAIT_SECONDS * (attempt + 1), 0.8 * seconds)
            attempts = [self._attempt(*each, seconds, replicas, patience) for each in by_node.items()]
            unsettled = [await attempts[0]] if len(attempts) == 1 else await asyncio.gather(*attempts)
            calls = [call for group in unsettled for call in group]
            if not calls:
                return
            pause = min(0.002 * attempt**2, _LONGEST_PAUSE_SECONDS)
            elapsed = time.monotonic() - started + pause
            if elapsed >= 0.95 * timeout:
                return
            await asyncio.sleep(pause)

    async def _attempt(
        self, address: Address, calls: list[Call], seconds: float, replicas: int | None, patience: float
    ) -> list[Call]:
        """Send the calls once, and return those to send again. Replicas are waited for `patience` seconds."""
        node = self._topology.node(address)
        wait = ReplicaWait(self._topology, node, replicas, patience)
        try:
            replies, closing = await _send(node, calls, wait, seconds)
        except Fault as fault:
            return await self._after_fault(address, calls, fault, was_hurried=seconds < self._timeout / 3)
        any_ran = not all(isinstance(reply, ResponseError) for reply in replies)
        objection = await wait.objection(closing) if closing and any_ran else None
        again = []
        for call, reply in zip(calls, replies, strict=True):
            call.error = call.asked_of = None
            if isinstance(reply, ResponseError):
                if self._may_pass(address, call, reply):
                    again.append(call)
            elif objection:
                call.error = Unavailable(objection)
                call.in_doubt |= call.changes_data
                again.append(call)
            else:
                call.reply = reply
        if again and any(getattr(reply, "status_code", None) in _FAILOVER_ERRORS for reply in (*replies, *closing)):
            await node.disconnect()
            await self._topology.refresh()
        return again

    async def _after_fault(self, address: Address, calls: list[Call], fault: Fault, *, was_hurried: bool) -> list[Call]:
        error, refused = Unavailable(str(fault)), isinstance(fault, Refused)
        for call in calls:
            # Silence for the last moments before the deadline says less than the error before it.
            call.error, call.asked_of = (was_hurried and call.error) or error, None
            call.in_doubt |= call.changes_data and not refused
        await self._topology.refresh()
        # Only an outcome still to be learnt is worth waiting for a server that is plainly down.
        return [call for call in calls if not refused or call.in_doubt or self._topology.owners[call.shard] != address]

    def _may_pass(self, address: Address, call: Call, error: ResponseError) -> bool:
        """Note the error on the call, and prepare it to be sent again if that can help."""
        code, text = error.status_code, str(error).removeprefix(f"{error.status_code} ")
        if code == "LAYOUT":
            call.error = unknown_layout(text)
            return False
        call.error = Unavailable(f"Redis at {address} answered: {code} {text}")
        call.error.__cause__ = error
        if isinstance(error, AskError):
            target = Address(error.host or address.host, error.port)
            if isinstance(error, MovedError):
                self._topology.owners[call.shard] = target
            else:
                call.asked_of = target
            return True
        if code == "NOSCRIPT":
            call.send_source = True
            return True
        return code in _PASSING_ERRORS or code in _FAILOVER_ERRORS


async def _send(node: Node, calls: list[Call], wait: ReplicaWait, seconds: float) -> tuple[list[Any], list[Any]]:
    """The replies to the calls, and those to the commands that close their pipeline."""
    commands, positions = [], []
    for call in calls:
        if call.asked_of:
            commands.append(_ASKING)
        positions.append(len(commands))
        commands.append(call.packed(wait.replicas > 0))
    replies = await node.send(commands + wait.commands, seconds)
    return [replies[position] for position in positions], replies[len(commands) :]
