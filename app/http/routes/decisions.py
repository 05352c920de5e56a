"""Questions about several estimators: which is best, and which to try next."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.engine.engine import Engine
from app.engine.record import Record
from app.engine.transaction import not_found
from app.errors import BadInput, NotFound, TooLarge
from app.http import queries
from app.http.openapi import json_body
from app.http.replies import json_response
from app.http.routes.parameters import read_schema, service_of
from app.http.routes.questions import read_cells
from app.names import Pattern, check_name
from app.views.search import Filter, find_names
from app.views.summaries import effort_of
from bayesd.client import replies
from estimators.queries import decisions
from estimators.schema import Schema

router = APIRouter(prefix="/v1", tags=["decisions"])
_MAX_ARMS = decisions.MAX_ARMS_TO_CHOOSE
_EFFORT_TO_COMPARE_AN_ARM = 2000.0


class CompareQuery(queries.Matching, queries.AtLevel):
    names: str | None = Field(None, examples=["signup,signup.b"])
    """With commas between. Give this or `match`."""
    of: str | None = None
    """An entry of `estimates`; the first by default."""
    best: Literal["highest", "lowest"] = "highest"
    baseline: str | None = None
    """The arm that lift is measured against; the first by default."""
    x: str | None = None
    """For regressions: the features at which to compare the mean response."""


class Choice(Schema):
    names: list[str] | None = None
    """Give this or `match`."""
    match: str | None = None
    of: str | None = None
    """An entry of `estimates`; the first by default."""
    best: Literal["highest", "lowest"] = "highest"
    x: Any = None
    """For regressions: the features of the case to choose for."""
    count: queries.Count = 1
    """How many independent choices to make."""


async def _read_arms(engine: Engine, names: Sequence[str] | None, wanted: Filter) -> dict[str, Record]:
    if (names is None) == (wanted.pattern is None and not wanted.tags):
        raise BadInput("give the arms either by `names` or by `match`")
    if names is None:
        records = await engine.read_each(await find_names(engine, wanted, _MAX_ARMS, "narrow the pattern"))
        if not records:
            raise NotFound("no estimator matches; create the arms first")
        return records
    if len(names) > _MAX_ARMS:
        raise TooLarge(f"names: give up to {_MAX_ARMS:,} arms")
    if len(set(map(check_name, names))) < len(names):
        raise BadInput("names: an arm is given twice")
    records = await engine.read_each(names)
    if len(records) < len(names):
        raise not_found(next(name for name in names if name not in records))
    return records


def _as_arms(records: dict[str, Record]) -> decisions.Arms:
    return {name: (record.model, record.state) for name, record in records.items()}


@router.get("/compare", response_model=replies.Comparison)
async def compare(request: Request, query: Annotated[CompareQuery, Query()]) -> Response:
    """Each arm's probability of being best, its expected loss, and its lift over the baseline."""
    engine = service_of(request).engine
    records = await _read_arms(engine, None if query.names is None else query.names.split(","), query.filter())
    asked = {"of": query.of, "best": query.best, "baseline": query.baseline, "level": query.level}
    work = partial(decisions.compare, _as_arms(records), **asked, x=read_cells(query.x))  # type: ignore[arg-type]
    effort = sum(_EFFORT_TO_COMPARE_AN_ARM + effort_of(record) for record in records.values())
    return json_response(await engine.threads.run(effort, work))


@router.post("/choose", response_model=replies.Choices, openapi_extra=json_body(Choice, {"match": "signup*"}))
async def choose(request: Request) -> Response:
    """Thompson sampling: each choice is the arm that is best in one fresh draw. Arms with no posterior yet go first."""
    engine = service_of(request).engine
    asked = await read_schema(request, Choice)
    records = await _read_arms(engine, asked.names, Filter(None if asked.match is None else Pattern(asked.match)))
    work = partial(decisions.choose, _as_arms(records), of=asked.of, best=asked.best, x=asked.x, count=asked.count)
    effort = sum(effort_of(record) + asked.count / 10 for record in records.values())
    return json_response(await engine.threads.run(effort, work))
