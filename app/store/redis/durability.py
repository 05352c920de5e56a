"""What a primary will keep."""

from typing import NamedTuple

from app.errors import Unavailable
from app.store.base import StoreOptions
from app.store.redis.node import Misconfigured, Node, as_mapping, pack
from app.store.redis.replication import confirm_if_due, healthy_replicas, waits_for_all
from app.store.redis.topology import Topology

_SETTINGS = (b"maxmemory-policy", b"appendonly", b"appendfsync", b"no-appendfsync-on-rewrite")
_QUESTIONS = (pack(b"INFO", b"memory", b"persistence", b"replication"), pack(b"CONFIG", b"GET", *_SETTINGS))


class Unsafe(Misconfigured):
    """A primary that may lose everything."""


class Durability(NamedTuple):
    """What one primary can lose."""

    risk: int
    """Orders primaries, since the store is as safe as its weakest."""
    text: str
    unprotected: str = ""
    """Its address, if it has no healthy replica."""


_BY_FSYNC = {
    "always": Durability(0, "appendfsync always: every acknowledged write is on disk"),
    "everysec": Durability(1, "appendfsync everysec: a crash can lose the last 1 to 2 s of acknowledged writes"),
    "no": Durability(2, "appendfsync no: a crash of the machine can lose about 30 s of acknowledged writes"),
}
_UNSYNCED_REWRITES = Durability(
    2, "no-appendfsync-on-rewrite yes: a crash of the machine during a rewrite can lose 30 s of acknowledged writes"
)
_UNKNOWN_FSYNC = Durability(
    3, "appendfsync unknown, as CONFIG is forbidden: unless it is always, a crash can lose acknowledged writes"
)
_BY_PROVIDER = Durability(
    3, "provider durable: there is no append-only file, so acknowledged writes last only as the provider keeps them"
)


async def inspect(topology: Topology, node: Node, options: StoreOptions) -> Durability:
    """What a primary can lose. Raises `Unsafe`, or `Unavailable` for one that cannot commit."""
    replies = await node.send(_QUESTIONS, options.timeout)
    info_reply, config_reply = replies
    if any(getattr(reply, "status_code", None) == "BUSY" for reply in replies):
        raise Unavailable(f"Redis at {node.address} is busy with a script")
    lines = info_reply.decode().splitlines() if isinstance(info_reply, bytes) else []
    info = dict(line.split(":", 1) for line in lines if ":" in line)
    config = as_mapping(config_reply) if isinstance(config_reply, list) else {}
    settings = {key.decode(): value.decode() for key, value in config.items()}
    _require_ready(node, info, options)
    kept = _kept(node, info, settings, options)
    if not waits_for_all(topology, options.replicas):
        return kept
    if not info:
        raise Misconfigured(f"Redis at {node.address} will not name its replicas: allow INFO, or pass --replicas 0")
    healthy = healthy_replicas(info_reply)
    if doubt := await confirm_if_due(topology, node, healthy):
        raise Unavailable(doubt)
    return kept._replace(unprotected="" if healthy else str(node.address))


def _kept(node: Node, info: dict[str, str], settings: dict[str, str], options: StoreOptions) -> Durability:
    policy = settings.get("maxmemory-policy") or info.get("maxmemory_policy")
    appendonly = settings.get("appendonly") or {"1": "yes", "0": "no"}.get(info.get("aof_enabled", ""))
    dangers = {}
    if not (policy and (appendonly or options.provider_durable)):
        dangers["will not tell what it keeps"] = "allow INFO or CONFIG GET"
    if policy and policy != "noeviction":
        dangers[f"may evict estimators (maxmemory-policy {policy})"] = "set `maxmemory-policy noeviction`"
    if appendonly == "no" and not options.provider_durable:
        dangers["has no append-only file, so a restart loses data"] = (
            "set `appendonly yes` and `appendfsync always` (or `provider_durable`, with --provider-durable, where "
            "a managed service, such as MemoryDB or ElastiCache, keeps the data by other means)"
        )
    if dangers:
        danger = f"Redis at {node.address} {' and '.join(dangers)}"
        if options.throwaway:
            return Durability(4, f"throwaway: {danger}")
        raise Unsafe(f"{danger}: {', '.join(dangers.values())}, or pass --throwaway if the data may be lost")
    if appendonly != "yes":
        return _BY_PROVIDER
    if settings.get("no-appendfsync-on-rewrite") == "yes" and settings.get("appendfsync") != "no":
        return _UNSYNCED_REWRITES
    return _BY_FSYNC.get(settings.get("appendfsync", ""), _UNKNOWN_FSYNC)


def describe(primaries: list[Durability], options: StoreOptions, *, fails_over: bool) -> str:
    """What the store as a whole can lose, for people."""
    return "; ".join(filter(None, [max(primaries).text, _in_a_failover(primaries, options, fails_over)]))


def _in_a_failover(primaries: list[Durability], options: StoreOptions, fails_over: bool) -> str | None:
    if not fails_over:
        waited = f"a failover loses none unless it promotes a replica beyond the {options.replicas} waited for"
        return waited if options.replicas else None
    if options.replicas == 0:
        return "a failover can lose the latest, as no replica is waited for"
    if alone := [each.unprotected for each in primaries if each.unprotected]:
        return f"writes are unprotected, and a failover can lose them: no healthy replica follows {', '.join(alone)}"
    return "a failover loses none, as every healthy replica is waited for"


def _require_ready(node: Node, info: dict[str, str], options: StoreOptions) -> None:
    if info.get("role") == "slave":
        raise Unavailable(f"Redis at {node.address} is a replica, not the primary")
    if info.get("loading") == "1":
        raise Unavailable(f"Redis at {node.address} is loading its data")
    if info.get("aof_last_write_status") == "err":
        raise Unavailable(f"Redis at {node.address} cannot write its append-only file: look at its disk")
    wanted = options.replicas or 0
    if (replicas := int(info.get("connected_slaves", wanted))) < wanted:
        raise Unavailable(f"Redis at {node.address} has {replicas} of the {wanted} replicas to wait for")
