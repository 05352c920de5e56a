"""A Redis Cluster of three primaries."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations

from tests.servers.server import HOST, Disposable, RedisServer, wait_until

_SLOTS = 16384
_NODES = 3


class Cluster(Disposable):
    """The other nodes keep serving while one is down."""

    def __init__(self, config: Mapping[str, object] | None = None, *, binary: str = "redis-server") -> None:
        super().__init__()
        self._config = {"cluster-enabled": "yes", "cluster-require-full-coverage": "no", **(config or {})}
        self._binary = binary

    def _set_up(self) -> None:
        self.nodes = [self._start_node() for _ in range(_NODES)]
        for index, node in enumerate(self.nodes):
            _cluster(node, "SET-CONFIG-EPOCH", index + 1)
            _cluster(node, "ADDSLOTSRANGE", index * _SLOTS // _NODES, (index + 1) * _SLOTS // _NODES - 1)
        for node, other in combinations(self.nodes, 2):
            _cluster(node, "MEET", HOST, other.port, other.bus_port)
        self.wait_until_ready()

    def _start_node(self) -> RedisServer:
        return self._cleanup.enter_context(RedisServer(self._config, binary=self._binary))

    @property
    def url(self) -> str:
        return "redis+cluster://" + ",".join(node.address for node in self.nodes)

    def wait_until_ready(self) -> None:
        signs = (b"cluster_state:ok", b"cluster_slots_ok:%d" % _SLOTS)
        wait_until(
            lambda: all(sign in _cluster(node, "INFO") for node in self.nodes for sign in signs), "the cluster to form"
        )

    def add_replica(self, primary: RedisServer) -> RedisServer:
        """Returns once it has caught up, and every node knows it as a replica."""
        replica, primary_id = self._start_node(), _cluster(primary, "MYID")
        primary.client.config_set("repl-diskless-sync-delay", 0)
        for node in self.nodes:
            _cluster(replica, "MEET", HOST, node.port, node.bus_port)
        wait_until(lambda: primary_id in _cluster(replica, "NODES"), "the replica to meet its primary")
        _cluster(replica, "REPLICATE", primary_id)
        self.wait_until_followed(primary)
        return replica

    def wait_until_followed(self, primary: RedisServer) -> None:
        primary_id = _cluster(primary, "MYID")
        wait_until(lambda: all(b"slave " + primary_id in _cluster(node, "NODES") for node in self.nodes), "the news")
        wait_until(lambda: primary.client.info("replication").get("slave0", {}).get("offset"), "the replica")

    def fail_over(self, primary: RedisServer, replica: RedisServer, how: str) -> None:
        """`how` is "kill", or what follows CLUSTER FAILOVER. Returns once `replica` has replaced `primary`."""
        if how == "kill":
            primary.kill()
        else:
            _cluster(replica, "FAILOVER", *how.split())
        wait_until(lambda: replica.client.role()[0] == b"master", "the failover")
        self.nodes[self.nodes.index(primary)] = replica

    def flush(self) -> None:
        for node in self.nodes:
            node.client.flushall()

    def slot(self, key: bytes | str) -> int:
        return _cluster(self.nodes[0], "KEYSLOT", key)

    def owner(self, slot: int) -> RedisServer:
        port = next(node[1] for first, last, node, *_ in _cluster(self.nodes[0], "SLOTS") if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def used_slots(self) -> list[int]:
        """The slots that hold keys."""
        return sorted({self.slot(key) for node in self.nodes for key in node.client.scan_iter(count=1000)})

    def migrate_slot(self, slot: int) -> None:
        """Move a slot to the next node, one key at a time."""
        with self.migrating(slot):
            pass

    @contextmanager
    def migrating(self, slot: int) -> Iterator[None]:
        """Inside the block every key has moved to the next node, but the slot has not been handed over."""
        source = self.owner(slot)
        target = self.nodes[(self.nodes.index(source) + 1) % _NODES]
        target_id = _cluster(target, "MYID")
        _cluster(target, "SETSLOT", slot, "IMPORTING", _cluster(source, "MYID"))
        _cluster(source, "SETSLOT", slot, "MIGRATING", target_id)
        while keys := _cluster(source, "GETKEYSINSLOT", slot, 1):
            source.client.execute_command("MIGRATE", HOST, target.port, keys[0], 0, 30_000)
        try:
            yield
        finally:
            for node in dict.fromkeys([target, source, *self.nodes]):
                _cluster(node, "SETSLOT", slot, "NODE", target_id)
            # The hand-over raised the target's epoch. A later one must start from it, or gossip could undo that one.
            wait_until(self._epochs_agree, "the new epoch to spread")

    def _epochs_agree(self) -> bool:
        views = [
            sorted((line.split()[0], line.split()[6]) for line in _cluster(node, "NODES").splitlines())
            for node in self.nodes
        ]
        return all(view == views[0] for view in views)


def _cluster(node: RedisServer, *arguments: object):
    return node.client.execute_command("CLUSTER", *arguments)
