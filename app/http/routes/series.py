"""Questions to a time series."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.http import queries
from app.http.replies import json_response
from app.http.routes.parameters import Name, service_of
from app.views.encoding import encode_in_steps
from bayesd.client import replies
from estimators.queries import forecasting

router = APIRouter(prefix="/v1/estimators/{name}", tags=["time series"])


class Ahead(queries.Query):
    horizon: float | None = Field(None, examples=[86400])
    """Seconds after the newest row. By default a day, or less of a young series, and at least 12 intervals."""


class ForecastQuery(Ahead, queries.AtLevel):
    step: float | None = Field(None, examples=[3600])
    """Seconds between points. By default a 48th of the horizon, and at least the usual interval."""


class CrossingQuery(Ahead):
    above: float | None = Field(None, examples=[90])
    below: float | None = None


async def _ask(request: Request, name: str, question: Callable[..., Any], query: queries.Query) -> Response:
    engine = service_of(request).engine
    record = await engine.read(name)

    def answer() -> bytes:
        return encode_in_steps(question(record.model, record.state, **query.model_dump()))

    return json_response(await engine.threads.run(forecasting.EFFORT, answer))


@router.get("/forecast", response_model=list[replies.SeriesPoint])
async def forecast(request: Request, name: Name, query: Annotated[ForecastQuery, Query()]) -> Response:
    """The readings to come. Empty until there are five rows, at different times."""
    return await _ask(request, name, forecasting.forecast, query)


@router.get("/recent", response_model=list[replies.SeriesPoint])
async def recent(request: Request, name: Name, query: Annotated[queries.Query, Query()]) -> Response:
    """The last 256 readings, each with the 95% interval made before it."""
    return await _ask(request, name, forecasting.recent, query)


@router.get("/crossing", response_model=replies.Crossing)
async def crossing(request: Request, name: Name, query: Annotated[CrossingQuery, Query()]) -> Response:
    """The chance that a reading passes a bound within the horizon, and when it first does."""
    return await _ask(request, name, forecasting.crossing, query)


@router.get("/seasons", response_model=list[replies.Season])
async def seasons(request: Request, name: Name, query: Annotated[queries.Query, Query()]) -> Response:
    """The usual day and week, or whichever seasons have come round, at today's level."""
    return await _ask(request, name, forecasting.seasons, query)
