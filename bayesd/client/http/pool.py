"""A pool of HTTP/1.1 connections to one server, whose replies llhttp parses.

A small call through httpx spends nine tenths of its CPU time in httpx. Failures are still raised as httpx's, so that
they mean the same whichever way a request went.
"""

import gzip
import ssl
import zlib
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

import httpx
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from bayesd.client.http.backend import Backend, Socket

_KEEP_ALIVE_SECONDS = 4.0
"""Servers and proxies often close an idle connection after five, and a request must not cross with that."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """By names in lower case."""
    content: bytes


class _Parsing:
    """The callbacks of llhttp, and what they have gathered of one reply."""

    def __init__(self) -> None:
        self.parser = HttpResponseParser(self)
        self.headers: dict[str, str] = {}
        self.pieces: list[bytes] = []
        self.status = 0
        self.is_complete = self.may_keep_alive = False

    def on_header(self, name: bytes, text: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = text.decode("latin-1")

    def on_headers_complete(self) -> None:
        self.status = self.parser.get_status_code()

    def on_body(self, piece: bytes) -> None:
        self.pieces.append(piece)

    def on_message_complete(self) -> None:
        self.is_complete = self.status >= 200
        self.may_keep_alive = self.parser.should_keep_alive()

    async def read(self, socket: Socket) -> Reply:
        try:
            while not self.is_complete and (data := await socket.read()):
                self.parser.feed_data(data)
        finally:
            del self.parser  # It refers back to this object, which would keep the body until a collection.
        ends_at_close = self.status >= 200 and not self.headers.keys() & {"content-length", "transfer-encoding"}
        if not (self.is_complete or ends_at_close):
            raise httpx.RemoteProtocolError("the server closed the connection")
        content = b"".join(self.pieces)
        is_gzipped = self.headers.get("content-encoding") == "gzip"
        return Reply(self.status, self.headers, gzip.decompress(content) if is_gzipped else content)


class Pool:
    """The connections to one server. Threads share it without a lock, since a deque's ends are atomic."""

    def __init__(self, backend: Backend, url: httpx.URL, tls: ssl.SSLContext | None, timeout: httpx.Timeout) -> None:
        self._backend = backend
        self._address = url.raw_host.decode(), url.port or (443 if tls else 80), tls, timeout
        self._limit = backend.limit()
        self._idle: deque[tuple[Socket, float]] = deque()
        self._is_closed = False

    async def exchange(self, request: bytes) -> Reply:
        async with self._limit:
            socket = self._take_idle() or await self._connect()
            parsing, is_kept = _Parsing(), False
            try:
                await socket.write(request)
                reply = await parsing.read(socket)
                # A request that was too large may have been refused before all of it was sent.
                is_kept = parsing.may_keep_alive and reply.status != 413 and not self._is_closed
                return reply
            except (OSError, EOFError, zlib.error, HttpParserError, HttpParserUpgrade) as error:
                raise httpx.ReadError(str(error) or "timed out") from error
            finally:
                if is_kept:
                    self._idle.append((socket, monotonic() + _KEEP_ALIVE_SECONDS))
                else:
                    socket.close()

    def close(self) -> None:
        self._is_closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def _take_idle(self) -> Socket | None:
        while True:
            try:
                socket, expiry = self._idle.pop()
            except IndexError:
                return None
            if monotonic() < expiry and socket.is_idle():
                return socket
            socket.close()

    async def _connect(self) -> Socket:
        try:
            return await self._backend.connect(*self._address)
        except OSError as error:
            raise httpx.ConnectError(str(error) or "timed out") from error
