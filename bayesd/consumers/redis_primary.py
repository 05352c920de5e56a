"""The Redis server that holds a key, found as the store finds its own, and what its errors mean."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

from app.errors import CannotStart
from app.store.redis.node import Fault, Misconfigured
from app.store.redis.topology import topology_of
from app.store.redis.url import Address, parse
from bayesd.consumers.broker import BrokerDown, BrokerError

_SECONDS_TO_FIND, _SECONDS_TO_REPLY = 5, 30
_PASSING_CODES = ("BUSY", "MASTERDOWN", "MISCONF", "NOREPLICAS", "UNBLOCKED")
_PASSING = (
    *(redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError, redis.OutOfMemoryError),
    *(exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError),
)


class Primary:
    def __init__(self, url: str, password: str | None, key: str) -> None:
        try:
            location = self._location = parse(url)
        except CannotStart as error:
            raise BrokerError(str(error).replace("store URL", "broker URL")) from None
        location.login["password"] = location.login["password"] or password
        self.description = f"the stream {key} at {location.public_url}"
        self._topology = topology_of(location, [key_slot(key.encode())])
        self._redis: redis.Redis | None = None

    @contextmanager
    def reached(self) -> Iterator[redis.Redis]:
        """A client of the server. After any error the server is sought anew, since the key may have moved."""
        try:
            self._redis = self._redis or self._connect(asyncio.run(self._find()))
            yield self._redis
        except (redis.RedisError, Fault) as error:
            self.close()
            raise self._meaning_of(error) from None

    def close(self) -> None:
        if self._redis is not None:
            self._redis.close()
        self._redis = None

    async def _find(self) -> Address:
        try:
            await self._topology.discover(_SECONDS_TO_FIND)
        finally:
            await self._topology.close()
        return self._topology.owners[0]

    def _connect(self, address: Address) -> redis.Redis:
        return redis.Redis(
            host=address.host,
            port=address.port,
            **self._location.login,
            **(self._location.tls or {}),
            ssl=self._location.tls is not None,
            protocol=2,
            socket_timeout=_SECONDS_TO_REPLY,
            socket_connect_timeout=_SECONDS_TO_FIND,
            retry=Retry(NoBackoff(), 0),
        )

    def _meaning_of(self, error: Exception) -> BrokerError | BrokerDown:
        text, name = str(error), self.description
        if isinstance(error, redis.AuthenticationError):
            return BrokerError("Redis refuses the user or password: set them in the URL, or in BAYESD_BROKER_PASSWORD")
        if isinstance(error, exceptions.MovedError) and self._location.mode != "cluster":
            return BrokerError(f"{name} is on another node of a Cluster: start the URL with redis+cluster://")
        is_lasting = isinstance(error, Misconfigured) or "CERTIFICATE_VERIFY_FAILED" in text
        if not is_lasting and (isinstance(error, (Fault, *_PASSING)) or any(code in text for code in _PASSING_CODES)):
            return BrokerDown(f"{name}: {text}")
        return BrokerError(f"{name} cannot be read: {text}")
