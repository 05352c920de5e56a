"""The few operations that wait, which are all that differs between `Client` and `AsyncClient`."""

import ssl
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

import httpx


class Socket(Protocol):
    async def write(self, data: bytes) -> None: ...

    async def read(self) -> bytes:
        """The next bytes, or none once the other side has closed."""

    def is_idle(self) -> bool:
        """Whether it is still open, with nothing left to send."""

    def close(self) -> None: ...


class Backend(Protocol):
    def owner(self) -> object:
        """The process or event loop that may use the connections opened now."""

    def limit(self) -> AbstractAsyncContextManager[Any]:
        """A new bound on the requests in flight."""

    async def sleep(self, seconds: float) -> None: ...

    async def connect(self, host: str, port: int, tls: ssl.SSLContext | None, timeout: httpx.Timeout) -> Socket: ...

    def open_httpx(self, verify: ssl.SSLContext | bool, *, with_proxies: bool) -> Any:
        """An httpx transport or, to choose among the environment's proxies, an httpx client."""

    async def send_httpx(self, http: Any, request: httpx.Request) -> httpx.Response: ...

    def read_httpx(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        """The body in pieces. The response is closed with the generator."""

    async def close_httpx(self, http: Any) -> None: ...
