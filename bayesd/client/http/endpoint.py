"""Where the service is, and the way there: straight, or through httpx for proxies, streams and given transports."""

import os
import ssl
from base64 import b64encode
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote
from urllib.request import getproxies

import httpx

from bayesd.client.errors import BayesdError
from bayesd.client.http.backend import Backend
from bayesd.client.http.pool import Pool, Reply

DEFAULT_URL = "http://127.0.0.1:8000"
_CONNECT_SECONDS = 5.0
_SILENT_STREAM_SECONDS = 60.0
"""The service pings every few seconds."""


class Endpoint:
    def __init__(
        self,
        backend: Backend,
        url: str | None,
        token: str | None,
        timeout: float,
        verify: ssl.SSLContext | bool,
        transport: httpx.BaseTransport | httpx.AsyncBaseTransport | None,
    ) -> None:
        self.backend = backend
        self._address = address = _parse_url(url or os.environ.get("BAYESD_URL") or DEFAULT_URL)
        self.url = str(address.copy_with(userinfo=b"", fragment=None)).rstrip("/")
        """Without any password."""
        self._prefix = address.raw_path.decode().rstrip("/")
        self._headers = {"host": address.netloc.decode(), "user-agent": "bayesd", "accept-encoding": "gzip"}
        if authorization := _authorization(address, token):
            self._headers["authorization"] = authorization
        self._timeout = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        # Loading the trusted certificates takes longer than most requests do, and plain HTTP needs none.
        self._tls = httpx.create_ssl_context(verify=verify) if address.scheme == "https" else None
        self._transport = transport
        self._may_need_proxy = not _is_loopback(address.host) and bool(getproxies().keys() & {address.scheme, "all"})
        self._is_closed = False
        self._owner: object = None
        self._pool = Pool(backend, address, self._tls, self._timeout)
        self._httpx: Any = transport

    async def close(self) -> None:
        self._claim()
        self._is_closed = True
        self._pool.close()
        if self._httpx:
            await self.backend.close_httpx(self._httpx)

    async def send(
        self, method: str, path: str, query: Mapping[str, Any] | None, body: bytes | None, headers: Mapping[str, str]
    ) -> Reply:
        """Makes one attempt. `path` is percent-encoded."""
        target, fields = self._prepare(method, path, query, body, headers)
        if self._transport or self._may_need_proxy:
            return await self._read(await self._send_by_httpx(method, target, fields, body, self._timeout.as_dict()))
        lines = "\r\n".join(map(": ".join, fields.items()))
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{lines}\r\n\r\n".encode()
        return await self._pool.exchange(head + body if body else head)

    async def stream(self, path: str, query: Mapping[str, Any]) -> AsyncGenerator[bytes, None] | Reply:
        """Makes one attempt at a reply without end. It gives the body in pieces, or else the refusal."""
        target, fields = self._prepare("GET", path, query, None, {})
        timeouts = self._timeout.as_dict() | {"read": _SILENT_STREAM_SECONDS}
        response = await self._send_by_httpx("GET", target, fields, None, timeouts)
        return self.backend.read_httpx(response) if response.is_success else await self._read(response)

    def _claim(self) -> None:
        """Leaves the connections of another process or event loop, which would read this one's replies."""
        owner = self.backend.owner()
        if owner != self._owner:
            if self._owner is not None:
                self._pool = Pool(self.backend, self._address, self._tls, self._timeout)
                self._httpx = self._transport
            self._owner = owner

    def _prepare(
        self, method: str, path: str, query: Mapping[str, Any] | None, body: bytes | None, headers: Mapping[str, str]
    ) -> tuple[str, dict[str, str]]:
        if self._is_closed:
            raise RuntimeError("the client is closed")
        if not all(map(str.isprintable, headers.values())):
            raise ValueError("a header holds a line break or another control character")
        self._claim()
        fields = dict(self._headers)
        if method != "GET":
            fields["content-length"] = str(len(body or b""))
        if body is not None:
            fields["content-type"] = "application/json"
        fields.update(headers)
        return path + _query_string(query) if query else path, fields

    async def _send_by_httpx(
        self, method: str, target: str, fields: dict[str, str], body: bytes | None, timeouts: dict[str, float | None]
    ) -> httpx.Response:
        if self._httpx is None:
            verify = self._tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._httpx = self.backend.open_httpx(verify, with_proxies=self._may_need_proxy)
        headers, content = httpx.Headers(fields, "utf-8"), httpx.ByteStream(body or b"")
        request = httpx.Request(
            method, self.url + target, headers=headers, stream=content, extensions={"timeout": timeouts}
        )
        return await self.backend.send_httpx(self._httpx, request)

    async def _read(self, response: httpx.Response) -> Reply:
        pieces = [piece async for piece in self.backend.read_httpx(response)]
        return Reply(response.status_code, response.headers, b"".join(pieces))


def _query_string(query: Mapping[str, Any]) -> str:
    """Leaves out what is None, and repeats a key for each entry of a list."""
    pairs = [
        f"{quote(key)}={str(each).lower() if isinstance(each, bool) else quote(str(each), safe='')}"
        for key, setting in query.items()
        if setting is not None
        for each in (setting if isinstance(setting, list | tuple) else [setting])
    ]
    return "?" + "&".join(pairs) if pairs else ""


def _parse_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host and not url.query and (url.port or 0) < 65536:
            return url.copy_with(query=None)
    raise BayesdError(f"the service's URL is not valid: write it as {DEFAULT_URL}")


def _authorization(url: httpx.URL, token: str | None) -> str | None:
    """A user and password in the URL are for a proxy before the service, and take the token's place."""
    token = (os.environ.get("BAYESD_TOKEN", "") if token is None else token).strip()
    if not token.isprintable():
        raise BayesdError("the token holds a line break or another control character")
    if url.username or url.password:
        return "Basic " + b64encode(f"{url.username}:{url.password}".encode()).decode()
    return f"Bearer {token}" if token else None


def _is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified
