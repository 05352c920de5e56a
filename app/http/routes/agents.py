"""The routes that monitoring agents send to, and the list of what was left out."""

import re
from collections.abc import Callable
from functools import partial
from time import time
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Query, Request, Response

from app.errors import BadInput
from app.http.dialects import INFLUX_VERSION, in_dialect
from app.http.replies import as_response, json_response, problem
from app.http.routes.operations import is_ready
from app.http.routes.parameters import service_of
from app.ingest import inflate
from app.protocols import line_protocol, otlp, remote_write
from app.protocols.otlp_formats import format_of
from app.protocols.points import Points
from app.protocols.receiver import Receiver
from bayesd.client import replies

router = APIRouter(tags=["agents"])
_BYTES_DECODED_A_MICROSECOND = 15
_PROTOBUF = "application/x-protobuf"
_INFLUX_HEADERS = {"x-influxdb-version": INFLUX_VERSION, "x-influxdb-build": "bayesd"}
_SETTING_UP = re.compile(r"\s*((create|alter|show|use)\s.*)?", re.IGNORECASE | re.DOTALL)
_LINES = {"text/plain": "air,room=hall celsius=21.5\n"}


def _body(examples: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra`, from an example for each media type, or None for a binary one."""
    content = {
        media_type: {"schema": {"type": "string", "format": "binary"}}
        if example is None
        else {"schema": {"type": "string" if isinstance(example, str) else "object"}, "example": example}
        for media_type, example in examples.items()
    }
    return {"requestBody": {"required": True, "content": content}}


def _receiver(request: Request) -> Receiver:
    receiver: Receiver = request.app.state.receiver
    return receiver


async def _count(request: Request, decode: Callable[[bytes], Points], expansion: int = 1) -> Points:
    body = request.scope["body"]
    effort = expansion * len(body) / _BYTES_DECODED_A_MICROSECOND
    points = await service_of(request).engine.threads.run(effort, partial(decode, body))
    await _receiver(request).count(points)
    return points


def _written(request: Request, points: Points, headers: dict[str, str]) -> Response:
    """204, or the 400 by which InfluxDB and Prometheus say that the rest is kept and nothing is to be sent again."""
    if not (invalid := points.drops.total(only_invalid=True)):
        return Response(status_code=204, headers=headers)
    detail = f"partial write: the rest was taken, but not {invalid:,}: {points.drops.describe(only_invalid=True)}"
    response = as_response(in_dialect(request.scope["path"], b"", problem(400, detail)))
    response.headers.update(headers)
    return response


@router.post("/api/v1/write", status_code=204, openapi_extra=_body({_PROTOBUF: None}))
async def prometheus_remote_write(request: Request) -> Response:
    """Prometheus remote write 1.0 or 2.0, compressed with Snappy."""
    version = remote_write.version_of(request.headers.get("content-type", ""))
    # Snappy is the only coding that the protocol has, so some senders do not name it.
    coding, limit = "" if "content-encoding" in request.headers else "snappy", request.app.state.bodies.max_bytes
    points = await _count(
        request, lambda body: remote_write.decode(inflate(body, coding, limit), version), 20 if coding else 1
    )
    # A sender takes zeros for a receiver that lacks 2.0, so repeats and samples that are not wanted count as written.
    written = {"samples": max(len(points.samples[0].series) - points.drops.total(only_invalid=True), 0)}
    counts = written | {"histograms": 0, "exemplars": 0}
    return _written(
        request, points, {f"x-prometheus-remote-write-{sort}-written": str(counts[sort]) for sort in counts}
    )


@router.post(
    "/v1/metrics",
    responses={200: {"content": {_PROTOBUF: {}}}},
    openapi_extra=_body({_PROTOBUF: None, "application/json": {"resourceMetrics": []}}),
)
async def opentelemetry_metrics(request: Request) -> Response:
    """OTLP over HTTP, in protobuf or JSON. What is left out is reported as a partial success."""
    form = format_of(request.headers.get("content-type", ""))
    drops = (await _count(request, lambda body: otlp.decode(body, form))).drops
    return Response(form.response(drops.total(), drops.describe()), media_type=form.media_type)


async def _write_lines(request: Request, precision: str) -> Response:
    points = await _count(request, lambda body: line_protocol.decode(body, precision, time()))
    return _written(request, points, _INFLUX_HEADERS)


@router.post("/write", status_code=204, openapi_extra=_body(_LINES))
async def influx_write(request: Request, precision: Annotated[str, Query(examples=["s"])] = "n") -> Response:
    """InfluxDB 1's line protocol. The database and retention policy are ignored."""
    return await _write_lines(request, precision)


@router.post("/api/v2/write", status_code=204, openapi_extra=_body(_LINES))
async def influx_write_v2(request: Request, precision: Annotated[str, Query(examples=["s"])] = "ns") -> Response:
    """InfluxDB 2's line protocol. The organisation and bucket are ignored."""
    return await _write_lines(request, precision)


@router.post("/api/v3/write_lp", status_code=204, openapi_extra=_body(_LINES))
async def influx_write_v3(request: Request, precision: Annotated[str, Query(examples=["second"])] = "auto") -> Response:
    """InfluxDB 3's line protocol. The database is ignored."""
    return await _write_lines(request, precision)


@router.get("/query", operation_id="influx_query")
@router.post("/query", operation_id="influx_query_by_post")
async def influx_query(
    request: Request, q: Annotated[str, Query(examples=["CREATE DATABASE telegraf"])] = ""
) -> Response:
    """Lets an InfluxDB client create or list its databases, which bayesd does not have. It changes nothing."""
    form = dict(parse_qsl(request.scope["body"][:1000].decode(errors="replace")))
    if not _SETTING_UP.fullmatch(q or form.get("q", "")):
        raise BadInput("bayesd takes InfluxDB's writes and answers no InfluxQL: read /v1/estimators instead")
    return Response(b'{"results":[]}', headers=_INFLUX_HEADERS, media_type="application/json")


@router.get("/ping", status_code=204)
@router.head("/ping", status_code=204, include_in_schema=False)
async def influx_ping() -> Response:
    """InfluxDB's check that the process answers."""
    return Response(status_code=204, headers=_INFLUX_HEADERS)


@router.get("/health")
async def influx_health(request: Request) -> Response:
    """InfluxDB's check that writes can be taken."""
    await is_ready(request)
    health = {"name": "bayesd", "message": "ready for writes", "status": "pass", "checks": []}
    return json_response(health | {"version": INFLUX_VERSION})


@router.get("/v1/dropped", response_model=replies.DroppedList)
async def list_dropped(request: Request) -> Response:
    """What agents sent and was left out, by metric and reason, the most numerous first."""
    return json_response({"items": await _receiver(request).dropped.listed()})
