"""Questions about several estimators: which is best, and which to try next."""

from collections.abc import Sequence
from functools import partial
from hashlib import blake2b
from time import time
from typing import Annotated, Any, Literal

import msgspec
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
from app.views.memo import recall, remember
from app.views.search import Filter, find_names
from app.views.summaries import effort_of
from bayesd.client import replies
from estimators.forgetting import At
from estimators.queries import decisions
from estimators.schema import Schema

router = APIRouter(prefix="/v1", tags=["decisions"])
_MAX_ARMS = decisions.MAX_ARMS_TO_CHOOSE
_EFFORT_TO_COMPARE_AN_ARM = 1000.0


class CompareQuery(queries.Matching, queries.AtLevel):
    names: str | None = Field(None, examples=["signup,signup.b"])
    """With commas between. Give this or `match`."""
    of: str | None = None
    """An entry of `estimates`, such as `quantiles[p=0.99]` or `coefficients[price]`; the first by default."""
    best: Literal["highest", "lowest"] = "highest"
    baseline: str | None = None
    """The arm that lift and difference are measured against; the first by default."""
    x: str | None = None
    """For regressions: the features at which to compare the mean response."""
    margin: float = 0.0
    """How far an arm must beat the baseline, in the quantity's own units, for `probability_better`."""
    split: str | None = Field(None, examples=["1,1"])
    """The arms' planned shares of the trials, in their order. While the data does not fit them there is no winner."""
    at: At | None = None
    """Where a window ends, or a half-life in seconds has faded to: now, or the newest row among the arms."""

    def question(self) -> dict[str, Any]:
        try:
            split = None if self.split is None else [float(share) for share in self.split.split(",")]
        except ValueError:
            raise BadInput("split: give a number for each arm, with commas between, as in 1,1") from None
        asked = self.model_dump(include={"of", "best", "baseline", "level", "margin", "at"})
        return asked | {"x": read_cells(self.x), "split": split}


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
    at: At | None = None
    """Where a window ends, or a half-life in seconds has faded to: now, or the newest row among the arms."""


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
    """The winner, if there is one yet, and each arm's probability of being best and its difference from the baseline.

    `decision` stays valid however often it is polled: equal arms get a winner in at most 1 − `level` of experiments.
    """
    engine = service_of(request).engine
    records = await _read_arms(engine, None if query.names is None else query.names.split(","), query.filter())
    now = time()
    key, version = f"compare {request.scope['query_string'].decode('latin-1')}", _version_of(records, query.at, now)
    if not (known := recall(key)).startswith(version):
        effort = sum(_EFFORT_TO_COMPARE_AN_ARM + effort_of(record) for record in records.values())
        work = partial(decisions.compare, _as_arms(records), **query.question(), now=now)
        remember(key, known := version + msgspec.json.encode(await engine.threads.run(effort, work)))
    return json_response(known[len(version) :])


def _version_of(records: dict[str, Record], at: At | None, now: float) -> bytes:
    """Changes whenever an arm does, by a write or by the passing of time."""
    versions = {
        name: (record.revision, record.model.holds_until(record.state, record.model.moment(at, now)))
        for name, record in records.items()
    }
    return blake2b(msgspec.msgpack.encode(versions), digest_size=16).digest()


@router.post("/choose", response_model=replies.Choices, openapi_extra=json_body(Choice, {"match": "signup*"}))
async def choose(request: Request) -> Response:
    """Thompson sampling: each choice is the arm that is best in one fresh draw. Arms with no posterior yet go first."""
    engine = service_of(request).engine
    asked = await read_schema(request, Choice)
    records = await _read_arms(engine, asked.names, Filter(None if asked.match is None else Pattern(asked.match)))
    work = partial(
        decisions.choose,
        _as_arms(records),
        of=asked.of,
        best=asked.best,
        x=asked.x,
        count=asked.count,
        at=asked.at,
        now=time(),
    )
    effort = sum(effort_of(record) + asked.count / 10 for record in records.values())
    return json_response(await engine.threads.run(effort, work))
