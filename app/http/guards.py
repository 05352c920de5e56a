"""Who may ask what: the bearers of tokens or, without any, only programs and pages of this machine.

A route needs a token unless it is listed here as open, and one that is not a GET needs the right to manage unless it is
listed as a question or as taking observations. So a new route is guarded before anyone has thought of it.
"""

import binascii
import re
from functools import lru_cache
from urllib.parse import parse_qsl, unquote_to_bytes

from starlette.types import Scope

from app.access import ANYONE, Caller, Right
from app.configuration import Configuration
from app.errors import BadInput, Forbidden, Unauthorized
from app.names import Pattern
from app.settings import is_loopback

# Looking for a number in bytes is several times quicker than looking for bytes.
_PERCENT = ord("%")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]+))(?::\d+)?")
_FORWARDING = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-proto x-forwarded-port x-forwarded-prefix "
    b"x-forwarded-server x-forwarded-scheme x-forwarded-ssl x-original-forwarded-for x-real-ip x-client-ip "
    b"true-client-ip cf-connecting-ip fastly-client-ip fly-client-ip x-envoy-external-address".split()
)
_OPEN_PATHS = frozenset(["/", "/healthz", "/readyz", "/ping", "/health", "/docs", "/openapi.json", "/favicon.ico"])
_OPEN_FOLDERS = ("/static/", "/docs-files/")
_ESTIMATORS = "/v1/estimators/"
_POSTS_BY_ACTION: dict[str, Right] = {"observations": "observe", "predict": "read"}
_POSTS_BY_PATH: dict[str, Right] = {
    "/v1/choose": "read",
    **dict.fromkeys(("/v1/observations", "/v1/rejects", "/v1/metrics", "/api/v1/write"), "observe"),
    **dict.fromkeys(("/write", "/query", "/api/v2/write", "/api/v3/write_lp"), "observe"),
}


def needs(method: str, path: str) -> tuple[Right | None, str | None]:
    """The right that a request needs, or None where there is no data, and the estimator that its path names."""
    if path.startswith(_ESTIMATORS):
        name, _, action = path[len(_ESTIMATORS) :].partition("/")
        if method == "POST":
            return _POSTS_BY_ACTION.get(action, "manage"), name
        return "read" if method in ("GET", "HEAD") else "manage", name
    if path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS):
        return None, None
    if method == "POST" or path == "/query":
        return _POSTS_BY_PATH.get(path, "manage"), None
    return "read" if method in ("GET", "HEAD") else "manage", None


@lru_cache(maxsize=64)
def _check_local(host: bytes, origin: bytes | None) -> None:
    found = _HOST.fullmatch(host.decode("latin-1").lower())
    if found is None or not is_loopback(found[1] or found[2]):
        raise Forbidden("without a token this service answers only as localhost; set BAYESD_TOKEN to use another Host")
    if origin is not None and origin.partition(b"://")[2] != host:
        raise Forbidden("without a token this service refuses requests from another Origin; set BAYESD_TOKEN")


def _check_escapes(raw_path: bytes) -> None:
    """Refuses an escaped slash, which would lead to another route, and bytes that are not UTF-8."""
    try:
        if unquote_to_bytes(raw_path).decode().count("/") == raw_path.count(b"/"):
            return
    except UnicodeDecodeError:
        pass
    raise BadInput("the name in the URL is not valid: it must be UTF-8, and hold no slash")


def _secret_in(scope: Scope, authorization: bytes) -> bytes:
    """A request's token. InfluxDB's clients send it as `Token`, as the password of `Basic`, or in version 1 as `p=`."""
    if not authorization and scope["path"] in ("/write", "/query"):
        query: str = scope["query_string"].decode(errors="replace")
        return dict(parse_qsl(query)).get("p", "").encode()
    scheme, _, credentials = authorization.partition(b" ")
    match scheme.lower():
        case b"bearer" | b"token":
            return credentials.strip()
        case b"basic":
            try:
                return binascii.a2b_base64(credentials.strip(), strict_mode=True).partition(b":")[2]
            except binascii.Error:
                pass
    return b""


class Guards:
    def __init__(self, configuration: Configuration) -> None:
        self.generation = 0
        """Rises whenever the tokens are reloaded. A remembered admission holds only while it stays the same."""
        self._by_secret: dict[bytes, Caller] = {}
        self.configure(configuration)

    def configure(self, configuration: Configuration) -> None:
        old, self._by_secret = self._by_secret, {}
        for name, token in configuration.tokens:
            pattern = Pattern(token.match) if token.match and token.match.strip("*") else None
            secret, caller = token.token.get_secret_value().encode(), Caller(name, frozenset(token.may), pattern)
            self._by_secret[secret] = old.pop(secret) if old.get(secret) == caller else caller
        for caller in old.values():
            caller.is_revoked = True
        self._by_header = {b"Bearer " + secret: caller for secret, caller in self._by_secret.items()}
        self._needs_token = configuration.needs_token
        self.generation += 1

    def identify(self, scope: Scope, headers: dict[bytes, bytes]) -> Caller | None:
        """The bearer of the request's token, if that is valid."""
        # A dict compares bytes only once their keyed hashes are equal, so its timing tells nothing of a near miss.
        authorization = headers.get(b"authorization", b"")
        return self._by_header.get(authorization) or self._by_secret.get(_secret_in(scope, authorization))

    def check(self, scope: Scope, headers: dict[bytes, bytes]) -> Caller:
        """Admits a request by its method, path and headers, or raises. `app.access` binds the rest to the caller."""
        caller = ANYONE
        if self._needs_token:
            right, name = needs(scope["method"], scope["path"])
            if right is not None:
                bearer = self.identify(scope, headers)
                if bearer is None:
                    raise Unauthorized(
                        "this service needs a valid token: send the header `Authorization: Bearer TOKEN`"
                    )
                caller = bearer
                if right not in caller.may:
                    raise Forbidden(f"this token may only {' and '.join(sorted(caller.may))}; use one that may {right}")
                if name is not None and caller.pattern is not None:
                    caller.require(name)
        else:
            # Any web page can send a request to loopback, directly or by rebinding its own host name to it.
            _check_local(headers.get(b"host", b"localhost"), headers.get(b"origin"))
            if not _FORWARDING.isdisjoint(headers):
                raise Forbidden("without a token this service refuses requests that a proxy forwards; set BAYESD_TOKEN")
        if _PERCENT in scope["raw_path"]:
            _check_escapes(scope["raw_path"])
        return caller
