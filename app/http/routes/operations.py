"""Health checks and Prometheus."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from app import access
from app.alerts.reports import AlertMetrics
from app.errors import Forbidden, Unavailable
from app.http import queries
from app.http.replies import json_response
from app.http.routes.parameters import service_of
from app.views import gauges
from bayesd.client.replies import Health

router = APIRouter(tags=["operations"])
_Timeout = Annotated[
    float | None, Header(alias="X-Prometheus-Scrape-Timeout-Seconds", ge=0, description="Prometheus sends this itself.")
]
_SHARE_OF_TIMEOUT = 0.6
"""The rest is for counting what was left out, and for sending."""


class MetricsQuery(queries.Matching, queries.AtLevel):
    """What to scrape: with `match` or `tag`, those estimators instead of the service's own counters."""

    at: Literal["now", "newest"] = "now"
    """Where a window ends, or a half-life in seconds has faded to."""


@router.get("/healthz", response_model=Health)
async def is_alive() -> Response:
    """The process answers."""
    return json_response({"status": "ok"})


@router.get("/readyz", response_model=Health)
async def is_ready(request: Request) -> Response:
    """The store is reachable, and set up to keep what it is given."""
    service = service_of(request)
    if service.not_open or service.is_stopping:
        raise Unavailable(service.not_open or "the service is stopping")
    return json_response({"status": "ok", "durability": (await service.store.check())["durability"]})


@router.get("/metrics", response_class=PlainTextResponse)
async def read_metrics(request: Request, query: Annotated[MetricsQuery, Query()], timeout: _Timeout = None) -> Response:
    """The service's counters, summed over its workers. With `match` or `tag`, those estimators' values instead."""
    service = service_of(request)
    if query.match is None and not query.tag:
        if access.scope():
            raise Forbidden("the service's own counters need a token without a pattern; add match= for estimators")
        return Response(
            service.metrics.render() + AlertMetrics(service.alerting).render(), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )
    if service.not_open:
        raise Unavailable(service.not_open)
    seconds = _SHARE_OF_TIMEOUT * (timeout or math.inf)
    pieces = await gauges.scrape(service.engine, query.filter(), query.level, query.at, seconds)
    return StreamingResponse(_in_turn(pieces), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _in_turn(pieces: Iterable[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece
        await asyncio.sleep(0)
