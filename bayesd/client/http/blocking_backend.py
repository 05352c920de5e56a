"""The backend of `Client`. Its coroutines block and never suspend, so they need no event loop."""

import os
import socket
import ssl
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, closing, nullcontext, suppress
from time import sleep
from typing import TypeAlias

import httpx

_READ_BYTES = 2**16
_Httpx: TypeAlias = httpx.Client | httpx.BaseTransport


class BlockingSocket:
    def __init__(self, connected: socket.socket, timeout: float | None) -> None:
        self._socket = connected
        self._timeout = timeout
        connected.settimeout(timeout)

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        # A server may refuse a body and hang up before its end. The refusal can still be read.
        with suppress(ConnectionError, ssl.SSLEOFError):
            while rest:
                rest = rest[self._socket.send(rest) :]

    async def read(self) -> bytes:
        return self._socket.recv(_READ_BYTES)

    def is_idle(self) -> bool:
        self._socket.settimeout(0)
        try:
            self._socket.recv(1)
        except OSError as error:
            self._socket.settimeout(self._timeout)
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False

    def close(self) -> None:
        self._socket.close()

    __del__ = close


class BlockingBackend:
    def owner(self) -> object:
        return os.getpid()

    def limit(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()  # The number of threads is the bound.

    async def sleep(self, seconds: float) -> None:
        sleep(seconds)

    async def connect(self, host: str, port: int, tls: ssl.SSLContext | None, timeout: httpx.Timeout) -> BlockingSocket:
        connected = socket.create_connection((host, port), timeout.connect)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return BlockingSocket(tls.wrap_socket(connected, server_hostname=host) if tls else connected, timeout.read)

    def open_httpx(self, verify: ssl.SSLContext | bool, *, with_proxies: bool) -> _Httpx:
        return (httpx.Client if with_proxies else httpx.HTTPTransport)(verify=verify)

    async def send_httpx(self, http: _Httpx, request: httpx.Request) -> httpx.Response:
        return http.send(request, stream=True) if isinstance(http, httpx.Client) else http.handle_request(request)

    async def read_httpx(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        with closing(response):
            for piece in response.iter_bytes():
                yield piece

    async def close_httpx(self, http: _Httpx) -> None:
        http.close()
