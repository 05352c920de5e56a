"""Refusals as each agent expects them. Its protocol says which statuses it retries, and where the reason is."""

import msgspec

from app.http.replies import Reply
from app.protocols.otlp_formats import JSON, PROTOBUF

INFLUX_VERSION = "1.8.10"
"""The release of InfluxDB that has the write calls of both 1 and 2."""
_INFLUX_CODES = {
    400: "invalid",
    401: "unauthorized",
    403: "forbidden",
    405: "method not allowed",
    413: "request too large",
    415: "unsupported media type",
    503: "unavailable",
}
_GRPC_CODES = {400: 3, 401: 16, 403: 7, 405: 12, 413: 8, 415: 3, 503: 14}
_INFLUX_1 = ("/write", "/query", "/ping", "/api/v3/write_lp")
_INFLUX_2 = ("/api/v2/write", "/health")
_OTLP, _REMOTE_WRITE = "/v1/metrics", "/api/v1/write"
AGENTS_PATHS = frozenset([*_INFLUX_1, *_INFLUX_2, _OTLP, _REMOTE_WRITE])


def in_dialect(path: str, content_type: bytes, problem: Reply) -> Reply:
    """The problem for an agent's path, or as it is for any other."""
    if path not in AGENTS_PATHS:
        return problem
    status, headers, body = problem
    detail, media_type = msgspec.json.decode(body)["detail"], "application/json"
    status = 400 if status == 422 else status
    if path == _REMOTE_WRITE:
        media_type, body = "text/plain; charset=utf-8", f"{detail}\n".encode()
    elif path == _OTLP:
        # OpenTelemetry drops its data on a 500.
        status = 503 if status == 500 else status
        form = JSON if content_type.lower().startswith(JSON.media_type.encode()) else PROTOBUF
        media_type, body = form.media_type, form.status(_GRPC_CODES.get(status, 2), detail)
    elif path in _INFLUX_1:
        body = msgspec.json.encode({"error": detail})
    else:
        body = msgspec.json.encode({"code": _INFLUX_CODES.get(status, "internal error"), "message": detail})
    described = [(b"content-type", media_type.encode()), (b"content-length", b"%d" % len(body))]
    return status, described + [header for header in headers if not header[0].startswith(b"content-")], body
