"""When a commit is safe from a failover, and so may be acknowledged.

It is safe once every healthy replica holds it, since any of them may be promoted. A primary that has lost a replica
may have been deposed by it, so it goes on without that replica only once the Sentinels or the Cluster confirm it.
"""

import re
import time
from typing import Any

from redis.exceptions import ResponseError

from app.store.redis.node import Node, pack
from app.store.redis.topology import SILENT_SECONDS, Topology

_INFO = pack(b"INFO", b"replication")
_ONLINE_REPLICA = re.compile(rb"^slave\d+:(ip=[^,]*,port=\d+),state=online,offset=\d+,lag=(\d+)", re.MULTILINE)
# How long a confirmation serves a primary with no replica. One cannot join, catch up and be promoted in that time.
_CONFIRMED_SECONDS = 0.1


def healthy_replicas(info: bytes) -> frozenset[bytes]:
    """The replicas in a primary's INFO that follow it and have answered lately."""
    return frozenset(replica for replica, lag in _ONLINE_REPLICA.findall(info) if int(lag) < SILENT_SECONDS)


def waits_for_all(topology: Topology, replicas: int | None) -> bool:
    """Whether every healthy replica is waited for. `replicas` is as in the store's options."""
    return topology.fails_over and replicas != 0


class ReplicaWait:
    """The commands that end one pipeline, and the verdict on their replies. WAIT covers only its own connection."""

    def __init__(self, topology: Topology, node: Node, replicas: int | None, seconds: float) -> None:
        self._topology, self._node = topology, node
        self._at_least = replicas or 0
        self._needs_all = waits_for_all(topology, replicas)
        self.replicas = max(self._at_least, len(node.replicas) if self._needs_all else 0)
        """How many are waited for."""
        self.commands = [_INFO] if self._needs_all else []
        if self.replicas:
            self.commands.append(pack(b"WAIT", b"%d" % self.replicas, b"%d" % max(1, 1000 * seconds)))

    async def objection(self, replies: list[Any]) -> str | None:
        """Why the pipeline may not be acknowledged yet, if anything."""
        node = self._node
        if error := next((reply for reply in replies if isinstance(reply, ResponseError)), None):
            return f"Redis at {node.address} cannot wait for replicas: {error}"
        healthy = healthy_replicas(replies[0]) if self._needs_all else frozenset()
        node.replicas |= healthy
        holding, needed = replies[-1] if self.replicas else 0, max(self._at_least, len(healthy))
        if holding < needed:
            return f"only {holding} of {needed} replicas of {node.address} confirmed in time"
        return await confirm_if_due(self._topology, node, healthy) if self._needs_all else None


async def confirm_if_due(topology: Topology, node: Node, healthy: frozenset[bytes]) -> str | None:
    """Why a primary with these healthy replicas may have been deposed, if it may."""
    node.replicas |= healthy
    lost, now = node.replicas - healthy, time.monotonic()
    if not lost and node.confirmed_at is not None and (healthy or now < node.confirmed_at + _CONFIRMED_SECONDS):
        return None
    # A primary met for the first time may have lost a replica unseen. If it has others, only an objection stops it.
    if doubt := await topology.doubt(node.address, needs_majority=bool(lost or not healthy)):
        return f"Redis at {node.address} is not confirmed as the primary, and may lack a replica: {doubt}"
    node.replicas, node.confirmed_at = node.replicas - lost, now
    return None
