"""A primary and its replicas, watched by Sentinels."""

from urllib.parse import quote

import redis

from tests.servers.server import HOST, Disposable, RedisServer, wait_until

SERVICE = "main"


class Sentinel(RedisServer):
    _ready_line = b"+monitor"

    def __init__(self, primary: RedisServer, *, password: str | None = None, quorum: int = 1) -> None:
        config = {
            "sentinel monitor": f"{SERVICE} {HOST} {primary.port} {quorum}",
            "sentinel down-after-milliseconds": f"{SERVICE} 2000",
            "sentinel failover-timeout": f"{SERVICE} 5000",
        }
        if primary.password:
            config["sentinel auth-pass"] = f'{SERVICE} "{primary.password}"'
        super().__init__(config, binary=primary.binary, password=password)

    def _command(self) -> list[str]:
        return [*super()._command(), "--sentinel"]

    def _settings(self) -> dict[str, object]:
        unknown_to_sentinel = ("appendonly", "appendfsync", "save", "masterauth")
        return {key: value for key, value in super()._settings().items() if key not in unknown_to_sentinel}


class SentinelGroup(Disposable):
    """The URL names only the first Sentinel, and the last one runs planned failovers."""

    def __init__(
        self,
        *,
        binary: str = "redis-server",
        password: str | None = None,
        sentinel_password: str | None = None,
        replicas: int = 1,
        sentinels: int = 1,
    ) -> None:
        super().__init__()
        self._binary = binary
        self._password = password
        self._sentinel_password = sentinel_password
        self._counts = replicas, sentinels

    def _set_up(self) -> None:
        replicas, sentinels = self._counts
        self.primary = self._start_server({})
        self.replicas = [self._start_server({"replicaof": f"{HOST} {self.primary.port}"}) for _ in range(replicas)]
        wait_until(self.replicates, "the replicas to catch up")
        self.sentinels = [
            self._cleanup.enter_context(
                Sentinel(self.primary, password=self._sentinel_password, quorum=sentinels // 2 + 1)
            )
            for _ in range(sentinels)
        ]
        self.sentinel = self.sentinels[0]
        wait_until(lambda: all(map(self._knows_everyone, self.sentinels)), "the Sentinels to find every server")

    @property
    def replica(self) -> RedisServer:
        return self.replicas[0]

    def _start_server(self, config: dict[str, str]) -> RedisServer:
        config = {"repl-diskless-sync-delay": "0", **config}
        return self._cleanup.enter_context(RedisServer(config, binary=self._binary, password=self._password))

    @property
    def url(self) -> str:
        login = f":{quote(self._password, safe='')}@" if self._password else ""
        query = f"?sentinel_password={quote(self._sentinel_password, safe='')}" if self._sentinel_password else ""
        return f"redis+sentinel://{login}{self.sentinel.address}/{SERVICE}{query}"

    def failover(self, *, kill: bool = False) -> None:
        """Returns once the Sentinel names a replica as primary; `primary` and `replica` then swap.

        With `kill` the primary dies first. Without, it lives on and takes writes for some seconds more.
        """
        if kill:
            self.primary.kill()
        else:
            wait_until(self._begin_failover, "the Sentinel to begin a failover")
        wait_until(lambda: self._named_port() != self.primary.port, "the failover")
        [promoted] = [each for each in self.replicas if each.port == self._named_port()]
        self.replicas.remove(promoted)
        self.primary, self.replicas = promoted, [self.primary, *self.replicas]

    def cut_off_replica(self) -> None:
        """It gets no further writes from this primary, and can still be promoted."""
        self.primary.client.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
        self.primary.client.client_kill_filter(_type="replica")

    def rejoin(self) -> None:
        """Starts the primary that a failover killed, as the replica."""
        self.replica.start()
        self.replica.client.replicaof(HOST, self.primary.port)
        wait_until(self.replicates, "the replica to catch up")

    def _named_port(self) -> int:
        return int(_ask(self.sentinel, "GET-MASTER-ADDR-BY-NAME")[1])

    def _begin_failover(self) -> bool:
        try:
            return bool(_ask(self.sentinels[-1], "FAILOVER"))
        except redis.ResponseError:
            return False

    def replicates(self) -> bool:
        return self.primary.is_followed_by(len(self.replicas))

    def _knows_everyone(self, sentinel: Sentinel) -> bool:
        replicas = [dict(zip(fields[::2], fields[1::2], strict=True)) for fields in _ask(sentinel, "REPLICAS")]
        linked = sum(replica[b"flags"] == b"slave" and replica[b"master-link-status"] == b"ok" for replica in replicas)
        return (linked, 1 + len(_ask(sentinel, "SENTINELS"))) == self._counts


def _ask(sentinel: Sentinel, subcommand: str):
    return sentinel.client.execute_command("SENTINEL", subcommand, SERVICE)
