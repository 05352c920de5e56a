"""What dashboards read: a flat table, a stream of changes, and the refused rows."""

from collections.abc import AsyncIterator, Iterator
from time import monotonic
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.types import Receive, Scope, Send

from app import access
from app.errors import BadInput, ServiceError, Unavailable
from app.http import queries
from app.http.openapi import json_body
from app.http.replies import json_response
from app.http.routes.parameters import read_json, service_of
from app.service import Service
from app.store.base import REJECTS_KEPT
from app.views import table
from app.views.encoding import encode_in_steps
from app.views.events import watch
from app.writes.rejects import KEPT_PER_REQUEST, Reject, record_rejects
from bayesd.client import replies
from estimators.schema import Schema, validate

router = APIRouter(prefix="/v1", tags=["views"])
MAX_STREAMS = 200
_PING_SECONDS = 2
_BYTES_A_PIECE = 2**18


class TableQuery(queries.Search):
    format: Literal["json", "csv"] = "json"
    of: str | None = Field(None, examples=["mean"])
    """Only the rows of this quantity."""
    sort: str | None = Field(None, examples=["-value"])
    """A column or a tag to order the rows by. `-` before it descends. Empty cells come last."""
    limit: int | None = Field(None, ge=1, le=table.MAX_LIMIT)
    """Only the first rows."""


class EventsQuery(queries.Matching, queries.AtLevel, queries.AtMoment):
    names: str | None = None
    """With commas between, in place of `match`."""


class RejectsQuery(queries.Query):
    limit: int = Field(100, ge=1, le=REJECTS_KEPT)


class Undeliverable(Schema):
    reason: str
    source: str | None = None
    """Such as a stream or a topic."""
    name: str | None = None
    """The estimator that it was meant for. One beyond the token's pattern is left out."""


@router.get("/table", response_model=list[replies.TableRow], responses={200: {"content": {"text/csv": {}}}})
async def read_table(request: Request, query: Annotated[TableQuery, Query()]) -> Response:
    """One flat row for each quantity of each estimator, for Grafana and spreadsheets."""
    engine = service_of(request).engine
    selection = table.Selection(query.of, query.sort, query.limit)
    rows = await table.table(engine, query.search(), query.level, query.at, selection)
    if query.format == "json":
        return json_response(await engine.threads.run(2 * len(rows), lambda: encode_in_steps(rows)))
    return Response(await engine.threads.run(10 * len(rows), lambda: table.as_csv(rows)), media_type="text/csv")


class _EventStream(StreamingResponse):
    """A stream of events, which holds one of the worker's places from before it looks at the store until it ends."""

    media_type = "text/event-stream"
    open = 0

    def __init__(self, service: Service, changes: AsyncIterator[tuple[str, bytes | None] | None]) -> None:
        super().__init__(_events(service, changes), headers={"cache-control": "no-cache", "x-accel-buffering": "no"})
        self._changes = changes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if _EventStream.open >= MAX_STREAMS:
            raise Unavailable(f"a worker serves up to {MAX_STREAMS} event streams; poll instead, or try again later")
        _EventStream.open += 1
        try:
            await anext(self._changes)
            await super().__call__(scope, receive, send)
        finally:
            _EventStream.open -= 1


def _event(name: str, summary: bytes | None) -> Iterator[bytes]:
    """One event's text. A long one comes in pieces, so that a slow reader holds no copy of the whole summary."""
    if summary is None:
        yield b"event: deleted\ndata: %s\n\n" % msgspec.json.encode({"name": name})
        return
    for start in range(0, len(summary), _BYTES_A_PIECE):
        end = start + _BYTES_A_PIECE
        yield b"%b%b%b" % (b"" if start else b"data: ", summary[start:end], b"\n\n" if end >= len(summary) else b"")


async def _events(service: Service, changes: AsyncIterator[tuple[str, bytes | None] | None]) -> AsyncIterator[bytes]:
    """Pings come only between looks at the store, so each shows that the reader is up to date."""
    yield b"retry: 1000\n\n"
    next_ping = monotonic()
    try:
        async for change in changes:
            if service.is_stopping or access.caller.get().is_revoked:
                return
            if change is not None:
                name, summary = change
                for piece in _event(name, summary):
                    yield piece
            elif monotonic() >= next_ping:
                yield b": ping\n\n"
                next_ping = monotonic() + _PING_SECONDS
    except ServiceError as error:
        # The status has gone out already. Clients reconnect, and then get the proper one.
        yield b"event: error\ndata: %s\n\n" % msgspec.json.encode({"status": error.status, "detail": str(error)})


@router.get("/events", response_class=_EventStream, status_code=200)
async def stream_events(request: Request, query: Annotated[EventsQuery, Query()]) -> Response:
    """Server-sent events: each summary at first and whenever it changes, and `event: deleted` once it is gone."""
    service, wanted = service_of(request), query.filter()
    if query.names is not None and query.match is not None:
        raise BadInput("give either `names` or `match`")
    names = None if query.names is None else queries.split_names(query.names)
    access.require_all(names or ())
    return _EventStream(service, watch(service.engine, wanted, names, query.level, query.at))


@router.get("/rejects", response_model=list[replies.LoggedReject], tags=["observations"])
async def list_rejects(request: Request, query: Annotated[RejectsQuery, Query()]) -> Response:
    """The latest refused rows and requests, newest first."""
    scope = access.scope()
    entries = await service_of(request).store.rejects(REJECTS_KEPT if scope else query.limit)
    if scope:
        entries = [entry for entry in entries if (name := msgspec.json.decode(entry)["name"]) and scope.matches(name)]
    return json_response(list(map(msgspec.Raw, entries[: query.limit])))


@router.post(
    "/rejects",
    status_code=204,
    tags=["observations"],
    openapi_extra=json_body(list[Undeliverable], [{"reason": "not JSON", "source": "sensors/hall"}]),
)
async def report_rejects(request: Request) -> None:
    """Logs messages that a consumer could not even be sent as rows."""

    def read(document: object) -> list[Reject]:
        if not isinstance(document, list):
            raise BadInput('send an array such as [{"reason": "not JSON", "source": "sensors/hall"}]')
        return [Reject(**validate(Undeliverable, each).model_dump()) for each in document[:KEPT_PER_REQUEST]]

    rejects, service = await read_json(request, read), service_of(request)
    for reject in rejects:
        # A refusal would stop a consumer at its first stray message.
        reject.name = reject.name if access.reached([reject.name or ""]) else None
    service.metrics.rows["rejected"] += len(rejects)
    await record_rejects(service.store, rejects)
