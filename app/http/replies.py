"""Replies as bytes, and the one place where errors become RFC 9457 problems."""

from http import HTTPStatus
from typing import Any, TypeAlias

import msgspec
from starlette.responses import Response

from app.errors import ServiceError, without_frames
from app.log import log
from app.writes.observing import RowsRefused, describe_rejected
from estimators.errors import EstimatorError, TooMuchWork

Headers: TypeAlias = list[tuple[bytes, bytes]]
Reply: TypeAlias = tuple[int, Headers, bytes]

JSON_TYPE = (b"content-type", b"application/json")
PROBLEM_TYPE = "application/problem+json"
_FURTHER_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}


def json_reply(body: bytes) -> Reply:
    return 200, [JSON_TYPE, (b"content-length", b"%d" % len(body))], body


def json_response(data: Any, status: int = 200) -> Response:
    """A JSON response for FastAPI's routes, from JSON's types or from bytes that are JSON already."""
    body = data if isinstance(data, bytes) else msgspec.json.encode(data)
    return Response(body, status, media_type="application/json")


def as_response(reply: Reply) -> Response:
    status, headers, body = reply
    return Response(body, status, {name.decode(): text.decode() for name, text in headers})


def problem(status: int, detail: str, headers: Headers | None = None, **more: Any) -> Reply:
    # A message may quote input that is not valid Unicode.
    detail = detail.encode(errors="replace").decode()
    fields = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    body = msgspec.json.encode(fields | more)
    described = [(b"content-type", PROBLEM_TYPE.encode()), (b"content-length", b"%d" % len(body))]
    return status, described + (headers or _FURTHER_HEADERS.get(status, [])), body


def problem_of(error: Exception) -> Reply:
    if not isinstance(error, ServiceError | EstimatorError):
        log.error("A request failed unexpectedly", exc_info=error)
    without_frames(error)
    if isinstance(error, RowsRefused):
        return problem(error.status, str(error), **describe_rejected(error.rejected))
    if isinstance(error, ServiceError):
        return problem(error.status, str(error))
    if isinstance(error, EstimatorError):
        return problem(413 if isinstance(error, TooMuchWork) else 422, str(error))
    return problem(500, "the service failed unexpectedly; its log has the cause")
