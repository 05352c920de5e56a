"""Questions to one estimator."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.errors import BadInput
from app.http import queries
from app.http.openapi import json_body
from app.http.replies import json_response
from app.http.routes.parameters import Name, read_json, service_of
from app.ingest import ReadOptions, parse_json
from app.ingest.times import read_time
from app.views import predictions
from app.views.encoding import encode_in_steps
from app.views.history import read_history
from app.views.summaries import effort_of
from bayesd.client import replies
from estimators.errors import Unanswerable
from estimators.model import AnyState, Model
from estimators.queries import questions
from estimators.queries.prediction import MAX_NUMBERS, Question
from estimators.schema import validate

router = APIRouter(prefix="/v1/estimators/{name}", tags=["questions"])


def read_cells(text: str | None) -> Any:
    """Numbers in a query: JSON, or one, or several with commas between and nothing where one is unknown."""
    if text is None or text.startswith(("[", "{")):
        return text and parse_json(text.encode())
    return text if "," not in text else [None if cell == "null" else cell for cell in text.split(",")]


class Given(queries.AtMoment):
    x: str | None = Field(None, examples=["1.5,20"])
    """Features: numbers with commas between, or JSON."""
    trials: float | None = None
    exposure: float | None = None
    time: str | None = None
    """For `time_series`: Unix seconds or ISO 8601."""

    def given(self) -> dict[str, Any]:
        cells = {"x": read_cells(self.x), "trials": self.trials, "exposure": self.exposure, "time": self.time}
        return {name: cell for name, cell in cells.items() if cell is not None}


class PredictQuery(Given, queries.AtLevel):
    value: str | None = None
    """A number, a label, or a vector with commas between its entries."""
    quantiles: list[str] = Field([], examples=[["0.5,0.9"]])
    """Probabilities, with commas between or as repeated parameters."""


class About(Given):
    of: str | None = None
    """An entry of `estimates` (the first by default), one part of it such as `coefficients[1]`, or `predictive`."""
    prior: bool = False
    """Ask about the prior instead of the posterior."""


class ProbabilityQuery(About):
    above: float | None = Field(None, examples=[0.5])
    below: float | None = None


class CurveQuery(About):
    points: queries.Count = 200


class SampleQuery(About):
    count: queries.Count = 1
    seed: int | None = Field(None, ge=0)
    """Draws are fresh without it."""


class HistoryQuery(queries.Query):
    start: str | None = Field(None, alias="from")
    """ISO 8601 or Unix seconds."""
    end: str | None = Field(None, alias="to")
    time_unit: str | None = Field(None, pattern="^(s|ms|us|ns)$")
    """Of Unix times. Grafana's `${__from}` is in ms."""


async def _ask(
    request: Request, name: str, query: queries.AtMoment, times: float, ask: Callable[[Model, AnyState], Any]
) -> Response:
    """Answers a question about one estimator. `ask` takes about `times` the effort of a summary."""
    engine = service_of(request).engine
    record = await engine.read(name)
    model, state = record.model, record.model.start() if isinstance(query, About) and query.prior else record.state
    moment = model.moment(query.at, time())
    return json_response(
        await engine.threads.run(
            times * effort_of(record), lambda: encode_in_steps(ask(model, model.as_of(state, moment)))
        )
    )


@router.post(
    "/predict",
    response_model=replies.Prediction | list[replies.Prediction],
    openapi_extra=json_body(Question | list[Question], {"trials": 100}, [{"value": 0}, {"value": 1}], required=False),
)
async def predict_from_body(request: Request, name: Name, query: Annotated[queries.AtMoment, Query()]) -> Response:
    """The next observation. An array of questions gives an array of answers."""
    asked = await read_json(request, predictions.read_questions, empty={}, max_items=MAX_NUMBERS)
    return await _ask(request, name, query, predictions.weight(asked), partial(predictions.answer, asked))


@router.get("/predict", response_model=replies.Prediction)
async def predict_from_query(request: Request, name: Name, query: Annotated[PredictQuery, Query()]) -> Response:
    """The next observation."""
    try:
        quantiles = [float(each) for listed in query.quantiles for each in listed.strip("[]").split(",")] or None
    except ValueError:
        raise BadInput("quantiles: give probabilities with commas between, such as 0.5,0.9") from None
    asked = validate(Question, {**query.given(), "quantiles": quantiles, "level": query.level}, error=Unanswerable)

    def ask(model: Model, state: AnyState) -> Any:
        value = read_cells(query.value) if model.kind.value.numeric else query.value
        return predictions.answer(asked.model_copy(update={"value": value}), model, state)

    return await _ask(request, name, query, predictions.weight(asked), ask)


@router.get("/probability", response_model=replies.Probability)
async def probability(request: Request, name: Name, query: Annotated[ProbabilityQuery, Query()]) -> Response:
    """The probability that a quantity lies above one bound, below another, or between."""
    asked = {"of": query.of, "above": query.above, "below": query.below, **query.given()}
    return await _ask(request, name, query, 2, lambda model, state: questions.probability(model, state, **asked))


@router.get("/curve", response_model=list[replies.CurvePoint])
async def curve(request: Request, name: Name, query: Annotated[CurveQuery, Query()]) -> Response:
    """A density, ready to plot. Empty while the quantity is undefined."""
    asked = {"of": query.of, "points": query.points, **query.given()}
    return await _ask(
        request, name, query, 50 + query.points / 10, lambda model, state: questions.curve(model, state, **asked)
    )


@router.get("/sample", response_model=replies.Samples)
async def sample(request: Request, name: Name, query: Annotated[SampleQuery, Query()]) -> Response:
    """Draws of a quantity."""
    asked = {"of": query.of, "count": query.count, "seed": query.seed, **query.given()}
    return await _ask(
        request, name, query, 1 + query.count / 50, lambda model, state: questions.sample(model, state, **asked)
    )


def _bound(parameter: str, text: str | None, unit: Any, default: float) -> float:
    if not text:
        return default
    cell: Any = text
    with suppress(ValueError):
        cell = float(text)
    try:
        return read_time(cell, ReadOptions.model_validate({"time_unit": unit}), math.inf, None)
    except (ValueError, BadInput) as bad:
        raise BadInput(f"{parameter}: {bad}") from None


@router.get("/history", response_model=list[replies.HistoryPoint])
async def history(request: Request, name: Name, query: Annotated[HistoryQuery, Query()]) -> Response:
    """Estimates and the predictive over the estimator's life, denser toward now."""
    start, end = (
        _bound("from", query.start, query.time_unit, -math.inf),
        _bound("to", query.end, query.time_unit, math.inf),
    )
    return json_response(await read_history(service_of(request).engine, name, start, end))
