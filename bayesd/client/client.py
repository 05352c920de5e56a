"""The two clients: their settings, their lives and their writers."""

import ssl
from contextlib import ExitStack
from typing import Literal, Self
from weakref import WeakSet

import httpx

from bayesd.client.blocking import Blocking, run
from bayesd.client.calls.alerts import AlertCalls
from bayesd.client.calls.estimators import EstimatorCalls
from bayesd.client.calls.groups import GroupCalls
from bayesd.client.calls.observations import ObservationCalls
from bayesd.client.calls.operations import OperationCalls
from bayesd.client.calls.questions import QuestionCalls
from bayesd.client.calls.series import SeriesCalls
from bayesd.client.connection import Connection
from bayesd.client.http.blocking_backend import BlockingBackend
from bayesd.client.http.endpoint import Endpoint
from bayesd.client.writer import Writer

_TIMEOUT = 60.0
_RETRY_SECONDS = 15.0


class _AllCalls(EstimatorCalls, ObservationCalls, QuestionCalls, SeriesCalls, GroupCalls, AlertCalls, OperationCalls):
    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.connection.url!r})"


class Client(_AllCalls, Blocking):
    """A bayesd service. `url` and `token` default to BAYESD_URL and BAYESD_TOKEN. Safe across threads and forks.

    `timeout` is for each attempt. A call that is safe to repeat is tried for `retry_seconds` after it first fails.
    A `transport` carries every request, in place of `verify` and the environment's proxies.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = _TIMEOUT,
        retry_seconds: float = _RETRY_SECONDS,
        verify: ssl.SSLContext | bool = True,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        super().__init__(Connection(Endpoint(BlockingBackend(), url, token, timeout, verify, transport), retry_seconds))
        self._writers: WeakSet[Writer] = WeakSet()

    def close(self) -> None:
        """Closes its writers, and then its connections."""
        with ExitStack() as stack:
            stack.callback(lambda: run(self.connection.endpoint.close()))
            for writer in self._writers:
                stack.callback(writer.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def writer(
        self,
        *,
        interval: float = 1.0,
        max_bytes: int = 32 * 2**20,
        when_full: Literal["wait", "drop"] = "wait",
        dedupe: Literal["time"] | None = None,
        dry_run: bool = False,
    ) -> Writer:
        """Sends single observations in the background, every `interval` seconds, and holds up to `max_bytes`.

        With `when_full="drop"`, `write` never waits: a row that does not fit only adds to the writer's `dropped`.
        """
        if when_full not in ("wait", "drop"):
            raise ValueError(f"when_full is 'wait' or 'drop', not {when_full!r}")
        options = {"dedupe": dedupe, "dry_run": dry_run or None}
        writer = Writer(self, interval, max_bytes, options, drops=when_full == "drop")
        self._writers.add(writer)
        return writer


class AsyncClient(_AllCalls):
    """`Client` for asyncio, with the same arguments and calls. It has up to 100 requests in flight, and others wait."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = _TIMEOUT,
        retry_seconds: float = _RETRY_SECONDS,
        verify: ssl.SSLContext | bool = True,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        # Importing asyncio would slow the start of every program that only blocks.
        from bayesd.client.http.asyncio_backend import AsyncioBackend

        super().__init__(Connection(Endpoint(AsyncioBackend(), url, token, timeout, verify, transport), retry_seconds))

    async def aclose(self) -> None:
        await self.connection.endpoint.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
