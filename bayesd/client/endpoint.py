"""Where the service is, and the way there.

`httpx.Client` spends a third of a call on merging URLs and headers, on cookies and on flows of authentication. So
requests are built whole, and go straight to a transport unless there are proxies for it to choose among.
"""

import os
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import Any
from urllib.request import getproxies

import httpx

from bayesd.client.errors import BayesdError

DEFAULT_URL = "http://127.0.0.1:8000"
_CONNECT_SECONDS = 5.0
_SILENT_STREAM_SECONDS = 60.0
"""The service pings every few seconds."""
_url_of_path = lru_cache(maxsize=4096)(httpx.URL)


class Endpoint:
    def __init__(
        self,
        url: str | None,
        token: str | None,
        timeout: float,
        verify: ssl.SSLContext | bool,
        transport: httpx.BaseTransport | None,
    ) -> None:
        address = _parse_url(url or os.environ.get("BAYESD_URL") or DEFAULT_URL)
        self.url = str(address.copy_with(userinfo=b"", fragment=None)).rstrip("/")
        """Without any password."""
        self._headers = {b"host": address.netloc, b"user-agent": b"bayesd", b"accept-encoding": b"gzip"}
        if authorization := _authorization(address, token):
            self._headers[b"authorization"] = authorization
        self._timeouts = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)).as_dict()
        # Loading the trusted certificates takes longer than most requests do, and plain HTTP needs none.
        self._verify = verify if address.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._transport = transport
        self._may_need_proxy = not _is_loopback(address.host) and bool(getproxies().keys() & {address.scheme, "all"})
        self._is_closed = False
        self._open()

    def _open(self) -> None:
        make = httpx.Client if self._may_need_proxy else httpx.HTTPTransport
        self._http: httpx.Client | httpx.BaseTransport = self._transport or make(verify=self._verify)
        self._process = os.getpid()

    def close(self) -> None:
        self._is_closed = True
        self._http.close()

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: bytes | None,
        headers: Mapping[str, str],
        *,
        stream: bool,
    ) -> httpx.Response:
        """One attempt. `path` is percent-encoded. The reply is read, unless it is the stream that was asked for."""
        if self._is_closed:
            raise RuntimeError("the client is closed")
        if self._process != os.getpid():
            self._open()  # After a fork, parent and child would read each other's replies.
        given = {key: setting for key, setting in query.items() if setting is not None}
        url = httpx.URL(f"{self.url}{path}?{httpx.QueryParams(given)}") if given else _url_of_path(self.url + path)
        fields = dict(self._headers)
        if method != "GET":
            fields[b"content-length"] = b"%d" % len(body or b"")
        if body is not None:
            fields[b"content-type"] = b"application/json"
        fields.update((key.encode(), text.encode()) for key, text in headers.items())
        timeouts = self._timeouts | {"read": _SILENT_STREAM_SECONDS} if stream else self._timeouts
        content = httpx.ByteStream(body or b"")
        request = httpx.Request(method, url, headers=fields, stream=content, extensions={"timeout": timeouts})
        http = self._http
        response = http.send(request, stream=True) if isinstance(http, httpx.Client) else http.handle_request(request)
        if not (stream and response.is_success):
            try:
                response.read()
            finally:
                response.close()
        return response


def _parse_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host and not url.query and (url.port or 0) < 65536:
            return url.copy_with(query=None)
    raise BayesdError(f"the service's URL is not valid: write it as {DEFAULT_URL}")


def _authorization(url: httpx.URL, token: str | None) -> bytes | None:
    """A user and password in the URL are for a proxy before the service, and take the token's place."""
    token = (os.environ.get("BAYESD_TOKEN", "") if token is None else token).strip()
    if not token.isprintable():
        raise BayesdError("the token holds a line break or another control character")
    if url.username or url.password:
        return b"Basic " + b64encode(f"{url.username}:{url.password}".encode())
    return f"Bearer {token}".encode() if token else None


def _is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified
