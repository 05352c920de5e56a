"""Pipelines to one server, on connections that never resend anything by themselves."""

import asyncio
import ssl
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hiredis import pack_command
from redis import exceptions
from redis.asyncio.connection import Connection, SSLConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from app.store.redis.url import Address

_MAX_CONNECTIONS = 32
_OLDEST_VERSION = 7
_SCHEMES = {"standalone": "redis://", "cluster": "redis+cluster://", "sentinel": "redis+sentinel://"}


class Fault(Exception):
    """A pipeline that got no replies. Unless it is `Refused`, any part of it may have run."""


class Refused(Fault):
    """A pipeline of which nothing was sent."""


class Misconfigured(Refused):
    """A refusal that trying again will not cure."""


def pack(*arguments: bytes) -> bytes:
    command: bytes = pack_command(arguments)  # type: ignore[arg-type]  # Its stub allows one argument only.
    return command


def as_mapping(flat: Sequence[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


class Node:
    """One server, with a pool of connections to it."""

    def __init__(self, address: Address, mode: str, login: dict[str, Any], tls: dict[str, Any] | None) -> None:
        self.address = address
        self.replicas: frozenset[bytes] = frozenset()
        """The replicas that it was seen to have, less those whose loss was confirmed as no failover."""
        self.confirmed_at: float | None = None
        """When, on the monotonic clock, the Sentinels or the Cluster last confirmed it as a primary."""
        self._mode = mode
        self._login = login
        self._tls = tls
        self._idle: list[Connection] = []
        self._free = asyncio.Semaphore(_MAX_CONNECTIONS)
        self._retired = False

    async def send(self, commands: Sequence[bytes], seconds: float) -> list[Any]:
        """Run packed commands in order on one connection. Errors that Redis answers are among the replies."""
        try:
            async with asyncio.timeout(seconds), self._free:
                connection = await self._connection()
                try:
                    await connection.send_packed_command(b"".join(commands), check_health=False)
                    replies = [await _reply(connection) for _ in commands]
                    if self._retired:
                        raise exceptions.ConnectionError("it is no longer in use")
                except BaseException:
                    await connection.disconnect(nowait=True)
                    raise
                self._idle.append(connection)
                return replies
        except (TimeoutError, exceptions.RedisError) as error:
            await self.disconnect()
            raise Fault(self._describe("did not answer", str(error) or "timed out")) from None

    async def disconnect(self) -> None:
        """Close idle connections, so that the next one checks afresh what is at this address."""
        while self._idle:
            await self._idle.pop().disconnect(nowait=True)

    async def retire(self) -> None:
        """Stop using this server. Replies that are still to come no longer count."""
        self._retired = True
        await self.disconnect()

    async def _connection(self) -> Connection:
        while self._idle:
            connection = self._idle.pop()
            # Finding it closed before sending tells a dead server from a lost reply.
            with suppress(exceptions.ConnectionError):
                if not await connection.can_read():
                    return connection
            await connection.disconnect(nowait=True)
        try:
            return await self._connect()
        except exceptions.RedisError as error:
            kind = Misconfigured if _is_lasting(error) else Refused
            needs_login = self._mode == "sentinel" and isinstance(error, exceptions.AuthenticationError)
            remedy = " (Sentinels take ?sentinel_password= in the URL)" if needs_login else ""
            raise kind(self._describe("cannot be reached", f"{error}{remedy}")) from None

    async def _connect(self) -> Connection:
        connection = (Connection if self._tls is None else SSLConnection)(
            host=self.address.host,
            port=self.address.port,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=None,
            socket_connect_timeout=None,
            driver_info=None,
            **self._login,
            **(self._tls or {}),
        )
        try:
            await connection.connect_check_health()
            # Unlike ROLE and INFO, no ACL can forbid HELLO.
            await connection.send_command("HELLO", 2)
            self._require_fitting(as_mapping(await connection.read_response()))
        except BaseException:
            await connection.disconnect(nowait=True)
            raise
        return connection

    def _require_fitting(self, hello: dict[bytes, bytes]) -> None:
        mode, version = hello[b"mode"].decode(), hello[b"version"].decode()
        if mode != self._mode:
            raise Misconfigured(f"Redis at {self.address} is in {mode} mode: name it with {_SCHEMES.get(mode)}")
        if mode != "sentinel" and int(version.partition(".")[0]) < _OLDEST_VERSION:
            raise Misconfigured(f"Redis at {self.address} is version {version}: use {_OLDEST_VERSION}.0 or later")
        # A replica would answer checks from old data. In a Cluster it redirects them instead.
        if mode == "standalone" and hello[b"role"] != b"master":
            raise Refused(f"Redis at {self.address} is a replica, not the primary")

    def _describe(self, problem: str, cause: str) -> str:
        # A server that does not know AUTH quotes its arguments.
        if password := self._login["password"]:
            cause = cause.replace(f"'{password}'", "the password")
        return f"Redis at {self.address} {problem}: {cause}"


async def _reply(connection: Connection) -> Any:
    try:
        return await connection.read_response()
    except exceptions.ResponseError as error:
        return error


def _is_lasting(error: exceptions.RedisError) -> bool:
    refused_handshake = isinstance(error, exceptions.ResponseError) and error.status_code != "BUSY"
    untrusted = isinstance(error.__cause__, ssl.SSLCertVerificationError)
    return refused_handshake or untrusted or isinstance(error, exceptions.AuthenticationError)
