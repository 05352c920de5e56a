"""The backend of `AsyncClient`."""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TypeAlias

import httpx

_MAX_IN_FLIGHT = 100
_READ_BYTES = 2**18
_Httpx: TypeAlias = httpx.AsyncClient | httpx.AsyncBaseTransport


class AsyncioSocket:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, timeout: float | None) -> None:
        self._reader = reader
        self._writer = writer
        self._timeout = timeout

    async def write(self, data: bytes) -> None:
        self._writer.write(data)  # Not drained, so that a refusal which comes before the body's end is read.

    async def read(self) -> bytes:
        async with asyncio.timeout(self._timeout):
            return await self._reader.read(_READ_BYTES)

    def is_idle(self) -> bool:
        transport = self._writer.transport
        return not (self._reader.at_eof() or transport.is_closing() or transport.get_write_buffer_size())

    def close(self) -> None:
        with suppress(RuntimeError):  # Its event loop may be closed already.
            self._writer.transport.abort()


class AsyncioBackend:
    def owner(self) -> object:
        return asyncio.get_running_loop()

    def limit(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(_MAX_IN_FLIGHT)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def connect(self, host: str, port: int, tls: ssl.SSLContext | None, timeout: httpx.Timeout) -> AsyncioSocket:
        async with asyncio.timeout(timeout.connect):
            reader, writer = await asyncio.open_connection(host, port, ssl=tls, limit=_READ_BYTES)
        return AsyncioSocket(reader, writer, timeout.read)

    def open_httpx(self, verify: ssl.SSLContext | bool, *, with_proxies: bool) -> _Httpx:
        return (httpx.AsyncClient if with_proxies else httpx.AsyncHTTPTransport)(verify=verify)

    async def send_httpx(self, http: _Httpx, request: httpx.Request) -> httpx.Response:
        if isinstance(http, httpx.AsyncClient):
            return await http.send(request, stream=True)
        return await http.handle_async_request(request)

    async def read_httpx(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        async with aclosing(response):
            async for piece in response.aiter_bytes():
                yield piece

    async def close_httpx(self, http: _Httpx) -> None:
        await http.aclose()
